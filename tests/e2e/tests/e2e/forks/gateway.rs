//! `session.fork`, and `session.create` with a history.

use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use crate::gateway::rig::{each, hold_next_reply, running, sandbox};
use crate::support::files::{base64, png};
use crate::support::gateway::Gateway;
use crate::support::session::Session;

fn fork(gateway: &Gateway, original: &Session, params: Value) -> Session {
    let mut peer = gateway.connect();
    let snapshot = peer.call("session.fork", original.about(params));
    Session::new(peer, snapshot)
}

#[test]
fn a_fork_of_a_running_session_takes_nothing_along_and_outlives_it() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut original = gateway.session();
    sandbox.server.push(running("echo plums"));
    original
        .call("prompt.submit", json!({"text": "Look", "attachments": [{"data": base64(&png(1))}]}));
    let approval = original.until("approval.request")["approval_id"].take();
    original.call("approval.respond", json!({"approval_id": approval, "choice": "session"}));
    original.until("turn.complete");
    let gate = hold_next_reply(&sandbox);
    original.submit("Held", "queue");
    original.until("message.delta");
    original.submit("Waiting", "queue");
    let (before, used) = (original.snapshot(), original.peer.call("usage.get", json!({})));

    let mut fork = fork(&gateway, &original, json!({}));
    assert_eq!((original.snapshot(), original.peer.call("usage.get", json!({}))), (before, used));
    assert!(fork.first["forked_from"] == *original.id && fork.first["running"] == false);
    assert_eq!(each(&fork.first["submissions"], "text"), ["Look", "Held"]);
    assert_eq!(each(&fork.first["turns"], "status"), ["complete", "interrupted"]);
    gate.open();
    (0..2).for_each(|_| _ = original.until("turn.complete"));
    original.call("session.delete", json!({}));

    let command = fork.call("execution.list", json!({}))["executions"][0]["execution_id"].take();
    assert_eq!(fork.call("execution.read", json!({"execution_id": command}))["text"], "plums\n");
    sandbox.server.push(running("echo plums"));
    fork.submit("Again", "queue");
    fork.until("approval.request");
    assert_eq!(sandbox.times_sent(&png(1)), 1);
    assert!(sandbox.context().ends_with(&["assistant: Working".into(), "user: Again".into()]));
}

#[test]
fn a_request_id_gives_one_fork_and_a_wrong_turn_or_profile_none() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut original = gateway.session();
    original.ask("One");
    let asked = json!({"request_id": "r", "model": "large"});
    let first = fork(&gateway, &original, asked.clone());
    original.ask("Two");
    let mut again = fork(&gateway, &original, asked);
    assert!(again.id == first.id && again.first["model"] == "large" && again.rows().len() == 2);
    for (params, word) in [
        (json!({"request_id": "r", "before_turn": "One"}), "operation_conflict"),
        (json!({"before_turn": "absent"}), "not_found"),
        (json!({"profile": "absent"}), "profile_mismatch"),
    ] {
        assert_eq!(original.refusal("session.fork", params), word);
    }
    assert_eq!(sandbox.sessions().len(), 2);
    assert!(fork(&gateway, &original, json!({"before_turn": "One"})).rows().is_empty());
}

#[test]
fn a_session_begins_with_a_history_that_sends_nothing() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let history = json!([
        {"role": "assistant", "text": "Welcome"},
        {"role": "user", "content": "I like plums"},
        {"role": "assistant", "text": "Noted"},
    ]);
    let asked = json!({"request_id": "moved", "history": history});
    let mut session = gateway.create(asked.clone());
    assert!(session.first["title"] == "I like plums" && sandbox.server.requests().is_empty());
    sandbox.server.push(Reply::text(["Plums"]));
    session.ask("What");
    assert_eq!(
        sandbox.context(),
        ["assistant: Welcome", "user: I like plums", "assistant: Noted", "user: What"]
    );
    assert_eq!(gateway.create(asked).id, session.id);

    let many = |count| Value::from(vec![json!({"role": "user", "text": "a"}); count]);
    gateway.create(json!({"history": many(10_000)}));
    for (params, word) in [
        (json!({"request_id": "moved", "history": many(3)}), "operation_conflict"),
        (json!({"history": [{"role": "system", "text": "a"}]}), "invalid_params"),
        (json!({"history": [{"role": "user", "text": " "}]}), "invalid_params"),
        (json!({"history": many(10_001)}), "too_large"),
    ] {
        assert_eq!(session.peer.error("session.create", params)["message"], word);
    }
}
