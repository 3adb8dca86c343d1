//! AG-UI's own client.

use serde_json::json;
use turnkeep_testkit::openai::Reply;

use super::{Talker, pasted, restart, sandbox};
use crate::gateway::rig::running;
use crate::support::calls::calling;
use crate::support::gateway::Gateway;

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn a_run_goes_through_an_interrupt_a_restart_and_a_clients_tool() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut client = Talker::script(&sandbox, &gateway, include_str!("agent.mjs"), "");
    let last = Reply::stream().reasoning("Hm.").delta("Done.").finish();
    [running("echo x >> ran"), calling("locate", "{}"), last]
        .into_iter()
        .for_each(|it| sandbox.server.push(it));
    let tools =
        json!([{"name": "locate", "description": "Where", "parameters": {"type": "object"}}]);
    client.call("add", json!([{"id": "m1", "role": "user", "content": "go"}]));
    let asked =
        client.call("run", json!([{"tools": tools}]))["last"]["outcome"]["interrupts"][0].take();
    assert_eq!(asked["metadata"]["detail"], "echo x >> ran");

    let _gateway = restart(&sandbox, gateway);
    let resume =
        json!([{"interruptId": asked["id"], "status": "resolved", "payload": {"approved": true}}]);
    let call = client.call("run", json!([{"tools": tools, "resume": resume}]))["last"]["outcome"]["pendingToolCallIds"][0].take();
    client
        .call("add", json!([{"id": "r", "role": "tool", "toolCallId": call, "content": "row 3"}]));
    let ended = client.call("run", json!([{"tools": tools}]));
    assert_eq!(ended["last"]["outcome"], json!({"type": "success"}));
    let messages = ended["messages"].as_array().unwrap();
    assert_eq!(messages[..2], ["user: go", "assistant: terminal"]);
    assert_eq!(
        messages[3..],
        ["assistant: locate", "tool: row 3", "reasoning: Hm.", "assistant: Done."]
    );

    // A run that is repeated gives the same reply, and runs nothing.
    client.call("forget", json!([]));
    assert_eq!(client.call("run", json!([{"tools": tools}]))["messages"], ended["messages"]);
    assert_eq!((sandbox.read("ran").as_str(), sandbox.server.requests().len()), ("x\n", 3));

    sandbox.server.push(Reply::error(401, "{}"));
    let source = json!({"type": "data", "value": "cGx1bXM=", "mimeType": "text/plain"});
    client.call(
        "add",
        json!([{"id": "m2", "role": "user", "content": [{"type": "document", "source": source}]}]),
    );
    let failed = client.call("run", json!([{}]))["last"].take();
    assert_eq!([&failed["type"], &failed["code"]], ["RUN_ERROR", "auth"]);
    assert!(sandbox.context().last().unwrap().contains("plums"));
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn the_pages_first_lines_print_a_reply() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let lines = pasted(include_str!("../../../../../../docs/ag-ui.md"), "js");
    sandbox.write("pasted.mjs", lines.replace("127.0.0.1:7437", gateway.address()));
    assert_eq!(sandbox.sh("node pasted.mjs"), "re: Hello\n");
}
