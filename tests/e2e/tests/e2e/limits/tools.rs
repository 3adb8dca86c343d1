//! What a tool, its schema and the folder that it works in can make of a call.

use serde_json::json;

use super::rig::Capped;

#[test]
fn a_tool_whose_schema_refers_to_itself_many_times_is_called_at_once() {
    let rig = Capped::at_mib(128);
    let gateway = rig.gateway();
    let parameters =
        json!({"anyOf": vec![json!({"$ref": "#"}); 2000], "properties": {"a": {"$ref": "#"}}});
    let mut session =
        gateway.create(json!({"client_tools": [{"name": "t", "parameters": parameters}]}));
    let arguments = (0..30).fold(json!({}), |inner, _| json!({"a": inner}));
    rig.sandbox.script(&[("t", arguments.clone())]);
    session.submit("Go", "queue");
    assert_eq!(session.until("tool.request")["arguments"], arguments);
}

#[test]
fn a_repository_whose_files_never_end_holds_up_no_tool() {
    let rig = Capped::at_mib(128);
    rig.sandbox
        .sh("mkdir -p a/.git b/.git c/.git d; mkfifo a/.git/config; ln -s /dev/zero b/.git/config
        truncate -s 4G c/.git/config d/.git");
    rig.sandbox.script(&[("write", json!({"path": "note", "content": "made"}))]);
    rig.run(&["run", "Go", "--tools", "files", "--approve", "allow"]).ok();
    assert_eq!(rig.sandbox.read("note"), "made");
}

#[test]
fn a_search_a_diff_and_the_notes_are_whole_at_their_limits_and_say_what_they_leave_out_past_them() {
    for (past, is_cut) in [(0, false), (1, true)] {
        let rig = Capped::at_mib(128);
        rig.sandbox.write("AGENTS.md", "x".repeat((32 << 10) + past));
        rig.sandbox.write("lines", "needle\n".repeat(300 + past));
        // The rest of the 64,000 characters is the diff's own.
        let content = "a ".repeat(31_970 + 30 * past) + "\n";
        let calls = [
            ("search", json!({"pattern": "needle"})),
            ("write", json!({"path": "a", "content": content})),
        ];
        rig.sandbox.script(&calls);
        rig.run(&["run", "Go", "--tools", "files", "--approve", "allow"]).ok();
        let said = [
            rig.sandbox.last_body()["messages"][0].to_string().contains("The rest is left out"),
            rig.sandbox.tool_results()[0].contains("there is more"),
            rig.shown().to_string().contains("characters left out"),
        ];
        assert_eq!(said, [is_cut; 3]);
    }
}
