//! Sending, cancelling and stopping.

use serde_json::json;
use turnkeep_testkit::openai::Reply;

use super::rig::{assert_has, hold_next_reply, sandbox};
use crate::support::gateway::Gateway;

#[test]
fn a_message_is_acknowledged_and_its_events_tell_the_rest() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.create(json!({"title": "Plums"}));
    sandbox.server.push(Reply::stream().reasoning("Hm.").delta("Hi").finish());
    let receipt = session.call("prompt.submit", json!({"text": "Hello"}));
    assert_has(&receipt, json!({"text": "Hello", "mode": "steer"}));
    let id = &receipt["input_id"];
    assert_has(&session.until("input.queued"), json!({"input_id": id, "state": "queued"}));
    assert_has(&session.until("input.sent"), json!({"input_id": id, "state": "sent"}));
    assert_has(&session.until("input.accepted"), json!({"input_id": id, "state": "accepted"}));
    let turn = session.until("turn.complete");
    assert!(turn["status"] == "complete" && turn["usage"].is_object(), "{turn}");
    assert_eq!(session.seen("turn.start"), [&json!({"turn_id": id})]);
    assert_eq!(session.rows(), ["user: Hello", "reasoning: Hm.", "assistant: Hi"]);
}

#[test]
fn a_repeated_id_gives_the_current_receipt_and_another_text_is_a_conflict() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    session.ask("Hello");
    assert_eq!(gateway.join(&session.id).submit("Hello", "queue")["state"], "accepted");
    let other = json!({"text": "Bye", "input_id": "Hello", "mode": "queue"});
    assert_eq!(session.refusal("prompt.submit", other), "operation_conflict");
    assert_eq!(sandbox.server.requests().len(), 1);
}

#[test]
fn a_steer_joins_the_turn_a_queued_message_waits_and_a_cancelled_one_never_goes() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (mut session, gate) = (gateway.session(), hold_next_reply(&sandbox));
    session.submit("First", "steer");
    session.until("input.accepted");
    assert_eq!(session.submit("Later", "queue")["waiting_for"], "turn_end");
    assert_eq!(session.submit("Also", "steer")["waiting_for"], "next_request");
    session.submit("Never", "queue");
    assert_has(
        &session.call("prompt.cancel", json!({"input_id": "Never"})),
        json!({"state": "rejected", "category": "withdrawn", "retry": "now", "text": "Never"}),
    );
    assert_eq!(session.call("prompt.cancel", json!({"input_id": "First"}))["state"], "accepted");
    assert_eq!(session.refusal("prompt.cancel", json!({"input_id": "Unsent"})), "not_found");

    gate.open();
    assert_eq!(session.until("turn.complete")["turn_id"], "First");
    assert_eq!(session.until("turn.complete")["turn_id"], "Later");
    assert_eq!(
        sandbox.context(),
        [
            "user: First",
            "assistant: Working done",
            "user: Also",
            "assistant: re: Also",
            "user: Later"
        ]
    );
}

#[test]
fn a_message_in_mode_interrupt_ends_the_turn_and_goes_before_the_queue() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (mut session, _gate) = (gateway.session(), hold_next_reply(&sandbox));
    session.submit("First", "steer");
    session.until("input.accepted");
    session.submit("Later", "queue");
    session.submit("Now", "interrupt");
    for (turn, status) in [("First", "interrupted"), ("Now", "complete"), ("Later", "complete")] {
        assert_has(&session.until("turn.complete"), json!({"turn_id": turn, "status": status}));
    }
}

#[test]
fn stop_ends_only_the_turn_that_was_meant_and_withdraws_the_queue() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    session.ask("Earlier");
    let _gate = hold_next_reply(&sandbox);
    session.submit("First", "steer");
    session.until("input.accepted");
    let missed = session.call("session.interrupt", json!({"turn_id": "Earlier"}));
    assert_eq!(missed, json!({"outcome": "idle"}));
    assert_eq!(session.refusal("session.interrupt", json!({"fence": 9})), "stale_fence");
    assert_eq!(session.snapshot()["live_turn_id"], "First");

    session.submit("Later", "queue");
    let stopped = session.call("session.interrupt", json!({"turn_id": "First", "fence": 1}));
    assert_eq!(stopped, json!({"outcome": "ended"}));
    assert_eq!(session.until("input.rejected")["category"], "withdrawn");
    assert_eq!(session.until("turn.complete")["status"], "interrupted");
    assert_eq!(sandbox.server.requests().len(), 2);
}

#[test]
fn past_a_limit_a_message_is_refused_by_name_and_the_others_stay() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (mut session, _gate) = (gateway.session(), hold_next_reply(&sandbox));
    session.submit("First", "steer");
    session.until("input.accepted");
    let long = json!({"text": "é".repeat((1 << 20) + 1)});
    assert_eq!(session.refusal("prompt.submit", long), "too_large");
    for number in 0..256 {
        session.submit(&format!("No. {number}"), "queue");
    }
    assert_eq!(session.refusal("prompt.submit", json!({"text": "More"})), "queue_full");
    assert_eq!(session.snapshot()["submissions"].as_array().unwrap().len(), 257);
}

#[test]
fn a_failure_is_kept_for_a_client_that_comes_later() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    sandbox.server.push(Reply::error(401, json!({"error": {"message": "No such key"}})));
    session.submit("Hello", "steer");
    let receipt = session.until("input.rejected");
    assert_has(
        &receipt,
        json!({"category": "account", "retry": "after_change", "failure_reason": "auth"}),
    );
    let failure = json!({"failure_reason": "auth", "cause": receipt["cause"]});
    assert_has(&gateway.join(&session.id).first["last_failure"], failure);
}
