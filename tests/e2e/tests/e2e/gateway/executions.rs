//! A client's own commands, and the history of their output.

use std::fs;

use serde_json::{Value, json};

use super::rig::{assert_has, each, last_message, sandbox};
use crate::support::gateway::Gateway;
use crate::support::lifeline::Lifeline;
use crate::support::session::Session;

fn run(session: &mut Session, params: Value) -> Value {
    let id = session.call("shell.run", params)["execution_id"].take();
    assert_eq!(session.until("execution.exit")["execution_id"], id);
    id
}

#[test]
fn a_command_streams_runs_once_per_request_id_and_joins_the_next_message() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    let params = json!({"command": "echo $((6 * 7)) | tee -a runs; exit 3", "request_id": "once"});
    let id = run(&mut session, params.clone());
    assert_eq!(session.seen("execution.start")[0]["execution_id"], id);
    assert_eq!(session.seen("execution.exit")[0]["exit_code"], 3);
    let output = session.events.iter().find(|event| event["type"] == "execution.output").unwrap();
    assert_eq!(output["payload"], json!({"execution_id": id, "text": "42\n", "offset": 0}));
    assert_eq!(output.get("cursor"), None);
    assert_eq!(session.call("shell.run", params), json!({"execution_id": id}));
    assert!(sandbox.server.requests().is_empty());

    session.ask("What was that?");
    let message = last_message(&sandbox.server.requests()[0]);
    assert!(message.contains("I ran a shell command") && message.contains("42\n"), "{message}");
    assert_eq!(fs::read_to_string(sandbox.folder.join("runs")).unwrap(), "42\n");
}

#[test]
fn output_is_listed_paged_and_observed_in_its_own_session_only() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    let id = run(&mut session, json!({"command": "printf 'oñ🦀k'"}));
    let on_pty =
        run(&mut session, json!({"command": "test -t 1 && printf 'no\\ryes'", "pty": true}));
    let listed = session.call("execution.list", json!({}))["executions"].take();
    assert_eq!(each(&listed, "status"), ["exited", "exited"]);
    assert_has(&listed[0], json!({"execution_id": id, "exit_code": 0}));

    let mut params = json!({"execution_id": id, "page_bytes": 4});
    for (text, has_more) in [("oñ", true), ("🦀", true), ("k", false)] {
        let page = session.call("execution.read", params.clone());
        assert_has(&page, json!({"source": "output", "text": text, "has_more": has_more}));
        params["cursor"] = page["next_cursor"].clone();
    }

    let items = json!([
        {"execution_id": on_pty, "source": "screen"},
        {"execution_id": "missing"},
        {"execution_id": on_pty, "cursor": params["cursor"]},
        {"execution_id": id},
    ]);
    let items = session.call("execution.observe", json!({"items": items}))["items"].take();
    assert_eq!(items[0]["page"]["text"].as_str().unwrap().trim_end(), "yes");
    assert_eq!(items[1]["error"]["message"], "not_found");
    assert_eq!(items[2]["error"]["message"], "invalid_cursor");
    assert!(items[3]["page"]["text"] == "oñ🦀k" && items[3]["record"]["status"] == "exited");

    assert_eq!(session.refusal("execution.observe", json!({"items": []})), "invalid_params");
    let mut stranger = gateway.session();
    assert_eq!(stranger.refusal("execution.read", json!({"execution_id": id})), "not_found");
    assert_eq!(stranger.call("execution.list", json!({})), json!({"executions": []}));
}

#[test]
fn a_background_command_outlives_its_client_and_its_kill_shows_as_a_change() {
    let sandbox = sandbox();
    let (gateway, mut lifeline) = (Gateway::start(&sandbox), Lifeline::new(&sandbox.folder));
    let mut starter = gateway.session();
    let finished = run(&mut starter, json!({"command": "true"}));
    let params = json!({"command": lifeline.command(), "background": true});
    let id = starter.call("shell.run", params)["execution_id"].take();
    lifeline.wait_for_start();
    starter.call("session.detach", json!({}));

    let mut session = gateway.join(&starter.id);
    assert_eq!(session.first["executions"][0]["execution_id"], id);
    let before = session.call("execution.observe", json!({"items": [{"execution_id": id}]}));
    assert_eq!(before["items"][0]["record"]["status"], "running");
    assert_eq!(session.call("execution.kill", json!({"execution_id": id})), json!({}));
    assert_eq!(session.until("execution.exit")["execution_id"], id);
    lifeline.wait_for_end();

    let watched = json!({"cursor": before["cursor"], "execution_ids": [finished, id, "missing"]});
    let changes = session.call("execution.changes", watched);
    assert_eq!(each(&changes["records"], "execution_id"), [id.as_str().unwrap()]);
    assert_has(&changes, json!({"missing_ids": ["missing"], "resync_required": true}));
    assert_eq!(session.refusal("execution.kill", json!({"execution_id": "missing"})), "not_found");
}
