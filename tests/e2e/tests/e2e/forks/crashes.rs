//! A fork is there whole, or not at all.

use std::fs;

use super::fork;
use crate::gateway::rig::sandbox;
use crate::support::gateway::Gateway;

#[test]
fn wherever_its_writing_stops_a_fork_is_whole_or_is_not_there() {
    let sandbox = sandbox();
    sandbox.run(&["run", "One"]).ok();
    sandbox.run(&["run", "-c", "Two"]).ok();
    let original = sandbox.sessions().remove(0);
    let id = fork(&sandbox, &original, &[]);
    let (journal, whole) = (sandbox.journal(&id), sandbox.run(&["show", &id]).ok().stdout);
    let text = fs::read_to_string(&journal).unwrap();
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let draft = r#"{"title":null,"cwd":"/","source":"run","updated_ms":1,"has_queued_work":false,"is_draft":true}"#;
    let summary =
        format!(r#"{{"crc":"{:08x}","summary":{draft}}}"#, crc32fast::hash(draft.as_bytes()));
    fs::write(journal.with_file_name("summary.json"), summary + "\n").unwrap();
    for kept in (2..=lines.len()).rev() {
        fs::write(&journal, lines[..kept].concat()).unwrap();
        let (is_whole, shown) = (kept + 1 >= lines.len(), sandbox.run(&["show", &id]));
        assert_eq!(sandbox.sessions().contains(&id), is_whole, "{kept}");
        assert!(if is_whole { shown.stdout == whole } else { shown.status != Some(0) }, "{shown}");
    }
    sandbox.run(&["run", "--session", &id, "Three"]).assert_fails(2, "no session");
    assert!(sandbox.run(&["doctor"]).stdout.contains("a crash left part of a fork"));
    sandbox.run(&["doctor", "--repair"]).ok();
    assert!(!journal.exists() && sandbox.sessions() == [original]);
}

#[test]
fn a_repeat_of_the_request_replaces_what_a_crash_left() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut original = gateway.session();
    original.ask("One");
    let asked = original.about(serde_json::json!({"request_id": "r"}));
    let first = gateway.connect().call("session.fork", asked.clone());
    drop((original, gateway));
    let journal = sandbox.journal(first["session_id"].as_str().unwrap());
    let text = fs::read_to_string(&journal).unwrap();
    fs::write(&journal, text.split_inclusive('\n').take(5).collect::<String>()).unwrap();

    let second = Gateway::start(&sandbox).connect().call("session.fork", asked);
    assert!(second["session_id"] == first["session_id"] && second["messages"] == first["messages"]);
}
