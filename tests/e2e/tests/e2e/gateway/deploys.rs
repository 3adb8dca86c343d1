//! A turn through a gateway's end, and `/ready`.

use rustix::process::Signal;
use serde_json::json;
use turnkeep_testkit::openai::{Gate, Reply};

use super::rig::sandbox;
use crate::support::gateway::Gateway;
use crate::support::session::Session;

fn begin(gateway: &Gateway<'_>) -> Session {
    let mut session = gateway.session();
    session.submit("Tell", "queue");
    session.until("message.delta");
    session
}

#[test]
fn a_client_that_resumes_sees_a_notice_the_rest_and_one_end() {
    for (signal, drain) in [(Signal::KILL, "9"), (Signal::TERM, "0")] {
        let sandbox = sandbox();
        let serve = || Gateway::with(&sandbox, &["--on-restart", "continue", "--drain", drain]);
        sandbox.server.push(Reply::stream().delta("Once upon").wait(&Gate::new()));
        sandbox.server.push(Reply::text([" a time."]));
        let gateway = serve();
        let mut before = begin(&gateway);
        gateway.signal(signal);
        before.until_closed();
        assert!(before.seen("turn.complete").is_empty());

        let gateway = serve();
        // Nobody has asked for it yet.
        sandbox.server.wait_for_requests(2);
        let mut after = gateway.resume(&before.id, &before.stored().pop().unwrap()["cursor"]);
        assert_eq!(after.until("turn.complete")["status"], "complete");
        let kinds: Vec<_> =
            after.events.iter().map(|event| event["type"].as_str().unwrap()).collect();
        assert_eq!(kinds, ["turn.notice", "message.delta", "row.put", "turn.complete"]);
        assert_eq!(after.rows(), ["user: Tell", "assistant: Once upon a time."]);
    }
}

#[test]
fn a_drain_finishes_the_reply_while_the_gateway_is_not_ready() {
    let (sandbox, gate) = (sandbox(), Gate::new());
    sandbox.server.push(Reply::stream().delta("Once upon").wait(&gate).delta(" a time.").finish());
    let gateway = Gateway::with(&sandbox, &["--drain", "600"]);
    let (mut session, mut idle) = (begin(&gateway), gateway.session());
    session.submit("Later", "queue");
    assert!(gateway.get("/ready").starts_with("HTTP/1.1 200"));

    gateway.send_signal(Signal::TERM);
    assert_eq!(idle.until("session.detached")["reason"], "closed");
    assert!(gateway.get("/ready").starts_with("HTTP/1.1 503"));
    assert!(gateway.get("/health").starts_with("HTTP/1.1 200"));
    assert_eq!(idle.refusal("prompt.submit", json!({"text": "New"})), "session_locked");
    assert_eq!(gateway.connect().error("session.create", json!({}))["message"], "session_locked");
    gate.open();
    assert_eq!(session.until("turn.complete")["status"], "complete");
    gateway.finish().ok();
    assert_eq!(sandbox.server.requests().len(), 1);

    let _next = Gateway::start(&sandbox);
    sandbox.server.wait_for_requests(2);
    assert_eq!(sandbox.context().pop().unwrap(), "user: Later");
}

#[test]
fn a_stopped_turn_is_continued_on_request() {
    let sandbox = sandbox();
    sandbox.server.push(Reply::stream().delta("Once upon").wait(&Gate::new()));
    let gateway = Gateway::start(&sandbox);
    let mut session = begin(&gateway);
    assert_eq!(session.refusal("session.continue", json!({})), "session_busy");
    session.call("session.interrupt", json!({}));
    session.until("turn.complete");
    assert_eq!(session.refusal("session.continue", json!({"turn_id": "other"})), "not_found");
    let receipt = session.call("session.continue", json!({}));
    assert_eq!(
        session.until("turn.start"),
        json!({"turn_id": receipt["input_id"], "continues": "Tell"})
    );
    assert_eq!(session.until("turn.complete")["status"], "complete");
}
