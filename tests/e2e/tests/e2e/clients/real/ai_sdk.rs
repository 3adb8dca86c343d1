//! The AI SDK's own chat, in both of its versions.

use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use super::{Talker, pasted, restart, sandbox};
use crate::gateway::rig::{hold_next_reply, running, said};
use crate::support::calls::calling;
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

fn with_each(tools: Value, test: impl Fn(&Sandbox, Gateway, &mut Talker)) {
    for package in ["ai6", "ai"] {
        println!("with {package}");
        let sandbox = sandbox();
        let gateway = Gateway::start(&sandbox);
        let mut page = Talker::script(&sandbox, &gateway, include_str!("chat.mjs"), package);
        page.call("load", json!(["c", tools]));
        test(&sandbox, gateway, &mut page);
    }
}

#[track_caller]
fn assert_shows(view: Value, messages: &[&str]) {
    assert_eq!((&view["error"], &view["messages"]), (&Value::Null, &json!(messages)));
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn a_reply_that_a_kill_cut_ends_as_one_message_with_every_word_once() {
    with_each(Value::Null, |sandbox, gateway, page| {
        let _gate = hold_next_reply(sandbox);
        sandbox.server.push(Reply::text([" on", " and on"]));
        page.call("begin", json!(["go", "Working"]));
        let _gateway = restart(sandbox, gateway);
        assert!(page.call("end", json!([]))["error"].is_string());
        let whole = ["user: text go", "assistant: text Working on and on"];
        assert_shows(page.call("resume", json!([])), &whole);
        assert_shows(page.call("load", json!(["c"])), &whole);
        assert_shows(page.call("resume", json!([])), &whole);
    });
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn an_approval_is_answered_after_a_restart_and_a_reload() {
    with_each(Value::Null, |sandbox, gateway, page| {
        let asking = Reply::stream()
            .delta("First.")
            .function_call("terminal", json!({"command": "echo x >> ran"}));
        [asking.finish(), running("touch never"), Reply::text(["Done."])]
            .into_iter()
            .for_each(|it| sandbox.server.push(it));
        let asked = ["user: text go", r#"assistant: text First. | terminal approval-requested """#];
        assert_shows(page.call("send", json!(["go"])), &asked);
        let _gateway = restart(sandbox, gateway);
        assert_eq!(page.call("approve", json!([true]))["error"], Value::Null);
        page.call("load", json!(["c"]));
        let view = page.call("approve", json!([false]));
        let parts: Vec<&str> = view["messages"][1].as_str().unwrap().split(" | ").collect();
        assert!(parts[1].starts_with("terminal output-available"), "{view}");
        assert_eq!(
            [parts[0], parts[2], parts[3]],
            ["assistant: text First.", r#"terminal output-denied """#, "text Done."]
        );
        assert_eq!((parts.len(), view["messages"].as_array().unwrap().len()), (4, 2));
        assert!(sandbox.read("ran") == "x\n" && !sandbox.folder.join("never").exists());
    });
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn the_page_runs_its_tool_once() {
    with_each(
        json!({"locate": {"description": "Where", "inputSchema": {"type": "object"}}}),
        |sandbox, _gateway, page| {
            sandbox.server.push(calling("locate", "{}"));
            sandbox.server.push(Reply::stream().reasoning("Hm.").delta("Row three.").finish());
            let whole = [
                "user: text where",
                r#"assistant: tool-locate output-available {"row":3} | reasoning Hm. | text Row three."#,
            ];
            let view = page.call("send", json!(["where"]));
            assert_eq!(view["ran"], 1);
            assert_shows(view, &whole);
            assert_eq!(sandbox.tool_results(), [r#"{"row":3}"#]);
            assert_shows(page.call("load", json!(["c"])), &whole);
        },
    );
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn calls_of_one_reply_are_answered_in_turn_and_through_a_reload() {
    with_each(json!({"locate": {}}), |sandbox, _gateway, page| {
        let command = |word: &str| json!({"command": format!("echo {word} >> ran")});
        let calls = Reply::stream().function_call("locate", "{}");
        sandbox.server.push(
            calls
                .function_call("terminal", command("a"))
                .function_call("terminal", command("b"))
                .finish(),
        );
        sandbox.server.push(Reply::text(["Done."]));
        assert_eq!(page.call("send", json!(["go"]))["ran"], 1);
        page.call("load", json!(["c", {"locate": {}}]));
        page.call("approve", json!([true]));
        assert!(
            page.call("approve", json!([true]))["messages"][1]
                .as_str()
                .unwrap()
                .ends_with("text Done.")
        );
        assert_eq!(sandbox.read("ran"), "a\nb\n");
    });
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn regenerating_and_editing_go_on_in_forks() {
    with_each(Value::Null, |sandbox, _gateway, page| {
        let file = json!({"type": "file", "mediaType": "text/plain", "url": "data:text/plain;base64,cGx1bXM="});
        sandbox.server.push(Reply::text(["A"]));
        page.call("send", json!(["one", [file]]));
        page.call("send", json!(["two"]));
        sandbox.server.push(Reply::text(["Anew"]));
        let first = ["user: file text/plain | text one", "assistant: text A"];
        assert_shows(
            page.call("regenerate", json!([])),
            &[first, ["user: text two", "assistant: text Anew"]].concat(),
        );
        let edited = [first, ["user: text 2", "assistant: text re: 2"]].concat();
        assert_shows(page.call("edit", json!([2, "2"])), &edited);
        assert_shows(page.call("load", json!(["c"])), &edited);
        assert!(page.call("edit", json!([0, " "]))["error"].is_string());
        assert_shows(page.call("load", json!(["c"])), &edited);
        let context = said(&sandbox.server.requests()[3]);
        assert!(context.contains("plums") && !context.contains("two"), "{context}");
        assert_eq!(sandbox.sessions().len(), 3);
    });
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn a_failure_has_its_reason_and_a_stop_ends_the_reply() {
    with_each(Value::Null, |sandbox, _gateway, page| {
        sandbox.server.push(Reply::error(401, "{}"));
        assert!(page.call("send", json!(["one"]))["error"].as_str().unwrap().starts_with("auth"));
        assert_shows(
            page.call("regenerate", json!([])),
            &["user: text one", "assistant: text re: one"],
        );
        let _gate = hold_next_reply(sandbox);
        page.call("begin", json!(["two", "Working"]));
        assert_eq!(page.call("stop", json!([])), 204);
        assert_eq!(page.call("end", json!([]))["messages"][3], "assistant: text Working");
        // Writing on declines what was asked.
        sandbox.server.push(running("touch never"));
        page.call("send", json!(["three"]));
        assert_eq!(page.call("send", json!(["four"]))["messages"][7], "assistant: text re: four");
    });
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn the_pages_first_lines_chat_in_react() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let lines = pasted(include_str!("../../../../../../docs/ai-sdk.md"), "js");
    sandbox.write("pasted.mjs", lines.replace("127.0.0.1:7437", gateway.address()));
    let mut page = Talker::script(&sandbox, &gateway, include_str!("react.mjs"), "");
    assert_eq!(page.call("send", json!(["hi"])), json!(["hi", "re: hi"]));
}
