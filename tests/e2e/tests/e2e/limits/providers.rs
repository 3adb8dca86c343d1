//! What a model or an agent sends.

use serde_json::json;
use turnkeep_testkit::openai::Reply;

use super::rig::{Capped, chunk, endless};

fn letters(_: u64) -> String {
    "x".repeat(64 << 10)
}

#[test]
fn an_endless_event_or_document_fails_its_turn() {
    for start in ["data: ", "{\"choices\":\""] {
        Capped::at_mib(128).assert_server_is_refused(&endless(200, start, letters), "32 MiB");
    }
}

#[test]
fn an_endless_line_from_an_agent_fails_its_turn() {
    Capped::at_mib(128).assert_agent_is_refused("cat /dev/zero", "32 MiB");
}

#[test]
fn an_endless_error_is_cut_short() {
    Capped::at_mib(64).assert_server_is_refused(&endless(400, "", letters), "HTTP 400");
}

#[test]
fn an_endless_list_of_models_is_refused() {
    for (base_url, words) in [
        (endless(200, "[\"", letters), "32 MiB"),
        (endless(200, "", |_| chunk(json!({}))), "not a list of models"),
    ] {
        let ran = Capped::at_mib(128).run(&["run", "Hello", "--base-url", &base_url]);
        assert!(ran.status.is_some() && ran.stderr.contains(words), "{ran}");
    }
}

#[test]
fn an_endless_summary_fails_its_compaction_and_the_conversation_stays() {
    let rig = Capped::at_mib(128);
    rig.run(&["run", "First"]).ok();
    let base_url = endless(200, "", |n| chunk(json!({"content": letters(n)})));
    let repl = rig.feed(
        &["--session", &rig.sandbox.sessions()[0], "--base-url", &base_url],
        &b"/compact\n"[..],
    );
    let cause = &rig.shown()["last_failure"]["cause"];
    assert_eq!(cause, "the model's summary is over the limit of 1 MiB", "{repl}");
    rig.run(&["run", "-c", "Second", "--base-url", &rig.sandbox.server.base_url()]).ok();
    assert_eq!(rig.sandbox.context(), ["user: First", "assistant: Fine.", "user: Second"]);
}

#[test]
fn a_reply_makes_up_to_256_calls() {
    let rig = Capped::at_mib(64);
    let list = |reply: Reply, _| reply.function_call("executions", json!({"action": "list"}));
    rig.sandbox.server.push((0..256).fold(Reply::stream(), list).finish());
    rig.run(&["run", "Hello"]).ok();
    assert_eq!(rig.sandbox.server.requests()[1].tool_results().len(), 256);

    let call = |n| json!({"index": n, "id": format!("c{n}"), "function": {"name": "executions"}});
    let base_url = endless(200, "", move |n| chunk(json!({"tool_calls": [call(n)]})));
    rig.assert_server_is_refused(&base_url, "256 tool calls");
}
