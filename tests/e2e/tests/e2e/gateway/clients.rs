//! Many requests on one connection, and many connections on one session.

use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply};

use super::rig::{assert_has, each, hold_next_reply, running, sandbox};
use crate::support::gateway::Gateway;

#[test]
fn sends_that_do_not_wait_for_their_answers_keep_their_order() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    // Nobody owns the session, so the first send has more to do than the others.
    session.call("session.detach", json!({}));
    let texts: Vec<String> = (0..40).map(|number| format!("No. {number}")).collect();
    let send = |text: &String| session.send("prompt.submit", json!({"text": text}));
    let ids: Vec<Value> = texts.iter().map(send).collect();
    for (id, text) in ids.iter().zip(&texts) {
        assert_eq!(session.result(id)["text"], *text);
    }
    let mut watcher = gateway.resume(&session.id, &session.first["cursor"]);
    for text in &texts {
        assert_eq!(watcher.until("input.accepted")["text"], *text);
    }
    let context = sandbox.server.requests().pop().unwrap().messages();
    let sent = context.iter().filter(|(role, _)| role == "user");
    assert_eq!(sent.flat_map(|(_, text)| text.split("\n\n")).collect::<Vec<_>>(), texts);
}

#[test]
fn a_stop_that_follows_a_send_at_once_does_not_overtake_it() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (mut session, _gate) = (gateway.session(), hold_next_reply(&sandbox));
    session.send("prompt.submit", json!({"text": "Hello"}));
    session.call("session.interrupt", json!({}));
    let snapshot = session.snapshot();
    assert_eq!(snapshot["running"], false);
    let state = each(&snapshot["submissions"], "state").concat();
    assert!(state == "rejected" || state == "accepted", "{state}");
}

#[test]
fn a_slow_request_holds_up_no_other_on_its_connection() {
    let (sandbox, gate) = (sandbox(), Gate::new());
    let gateway = Gateway::with(&sandbox, &["--model", "small"]);
    let models = json!({"data": [{"id": "small"}]}).to_string();
    sandbox.server.set_models_reply(Reply::raw(200, [models]).wait(&gate));
    let mut peer = gateway.connect();
    let slow = peer.send("model.list", json!({}));
    gate.wait_reached();
    let session = peer.call("session.create", json!({}))["session_id"].take();
    peer.call("prompt.submit", json!({"session_id": session, "text": "Hello"}));
    assert_eq!(peer.until("turn.complete")["status"], "complete");
    assert!(peer.unclaimed().is_empty());
    gate.open();
    assert_eq!(peer.result(&slow), json!({"models": ["small"]}));
}

#[test]
fn several_clients_drive_one_session_and_see_the_same_events() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (mut one, gate) = (gateway.session(), hold_next_reply(&sandbox));
    let mut two = gateway.join(&one.id);
    one.submit("From one", "steer");
    two.until("input.accepted");
    two.submit("From two", "steer");
    let mut late = gateway.join(&one.id);
    assert_has(&late.first, json!({"running": true, "live_turn_id": "From one"}));
    gate.open();
    for client in [&mut one, &mut two, &mut late] {
        client.until("turn.complete");
    }
    assert!(one.events == two.events && one.events.ends_with(&late.events));
    assert_eq!(
        late.rows(),
        ["user: From one", "assistant: Working done", "user: From two", "assistant: re: From two"]
    );
}

#[test]
fn a_turn_outlives_its_client() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (mut session, gate) = (gateway.session(), hold_next_reply(&sandbox));
    session.submit("First", "steer");
    session.submit("Second", "queue");
    let (id, cursor) = (session.id.clone(), session.first["cursor"].take());
    session.socket.close(None).unwrap();
    session.until_closed();
    gate.open();
    sandbox.server.wait_for_requests(2);

    let mut session = gateway.resume(&id, &cursor);
    for turn in ["First", "Second"] {
        assert_has(&session.until("turn.complete"), json!({"turn_id": turn, "status": "complete"}));
    }
}

#[test]
fn every_client_is_asked_and_the_first_answer_wins() {
    for (first, second, is_run) in [("once", "deny", true), ("deny", "session", false)] {
        let sandbox = sandbox();
        let gateway = Gateway::start(&sandbox);
        let mut one = gateway.session();
        sandbox.server.push(running("touch made"));
        one.submit("Go", "steer");
        let approval = one.until("approval.request");
        assert_has(&approval, json!({"kind": "command", "choices": ["once", "session", "deny"]}));
        let mut two = gateway.join(&one.id);
        assert_eq!(two.first["approvals"], json!([approval]));

        let answer =
            |choice: &str| json!({"approval_id": approval["approval_id"], "choice": choice});
        let mut both = answer(first);
        both["answers"] = json!({});
        let neither = json!({"approval_id": approval["approval_id"]});
        for unfit in [answer("maybe"), both, neither] {
            assert_eq!(two.refusal("approval.respond", unfit), "invalid_params");
        }
        let winner = two.call("approval.respond", answer(first));
        assert_eq!(winner["choice"], first);
        assert_eq!(one.call("approval.respond", answer(second)), winner);
        assert_eq!(one.until("approval.settled")["answer"], winner);
        one.until("turn.complete");
        assert_eq!(sandbox.folder.join("made").exists(), is_run);
    }
}
