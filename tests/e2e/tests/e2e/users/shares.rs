//! One user past a limit waits, and nobody else does.

use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply};

use super::rig::{USUAL, create, sandbox, token, user};
use crate::support::gateway::Gateway;

#[track_caller]
fn assert_limited(error: &Value, limit: &str) {
    assert_eq!(error["message"], "rate_limited", "{error}");
    assert!(error["data"]["retry_after_ms"].as_u64() > Some(0), "{error}");
    assert!(error["data"]["detail"].as_str().unwrap().contains(limit), "{error}");
}

#[test]
fn a_user_has_eight_running_turns_however_they_are_asked_for() {
    let (sandbox, gate) = (sandbox(), Gate::new());
    let held = gate.clone();
    sandbox.server.set_fallback(move |_| Reply::stream().delta("Working").wait(&held).finish());
    let gateway = Gateway::start(&sandbox);
    let mut peer = user(&gateway, "a", USUAL);
    let sessions = [(); 12].map(|()| peer.call("session.create", json!({}))["session_id"].take());
    let send = |session: &Value, id: &str| json!({"session_id": session, "text": id, "input_id": id, "mode": "queue"});
    let task = peer.call("prompt.background", json!({"session_id": sessions[0], "text": "Hi"}));
    let requests =
        sessions.each_ref().map(|session| peer.send("prompt.submit", send(session, "m")));
    let answers = requests.map(|request| peer.answer(&request).unwrap());
    let (running, refused): (Vec<_>, Vec<_>) =
        sessions.iter().zip(&answers).partition(|(_, answer)| answer["result"].is_object());
    assert_eq!(running.len(), 7);
    refused.iter().for_each(|(_, answer)| assert_limited(&answer["error"], "8 running turns"));
    let (running, idle) = (running[0].0, refused[0].0);
    assert_limited(&peer.error("prompt.btw", json!({"session_id": running, "text": "Hi"})), "8");
    peer.call("prompt.submit", send(running, "later"));

    create(user(&gateway, "b", USUAL), json!({})).submit("Hi", "queue");
    peer.call("task.cancel", json!({"session_id": sessions[0], "task_id": task["task_id"]}));
    peer.until("background.complete");
    peer.call("prompt.submit", send(idle, "m"));
    gateway.connect().call("prompt.submit", send(refused[1].0, "the admin's"));
    gate.open();
}

#[test]
fn connections_and_subscriptions_are_counted_for_each_user() {
    let sandbox = sandbox();
    let gateway =
        Gateway::with(&sandbox, &["--max-user-connections", "2", "--max-user-subscriptions", "2"]);
    let [mut first, mut second] = [(); 2].map(|()| create(user(&gateway, "a", USUAL), json!({})));
    let bearer = format!("Bearer {}", token("a", USUAL));
    let third = gateway.handshake(&[("authorization", &bearer)]).unwrap_err();
    assert_eq!(third, crate::support::peer::Refused::Status(429));
    assert_limited(&first.peer.error("session.create", json!({})), "2 sessions");
    assert_eq!(first.peer.call("session.list", json!({}))["sessions"].as_array().unwrap().len(), 2);
    create(user(&gateway, "b", USUAL), json!({})).ask("Hello");
    second.call("session.detach", json!({}));
    second.peer.call("session.create", json!({}));
}

#[test]
fn a_user_past_their_requests_can_still_stop_and_a_new_connection_is_no_way_round() {
    let sandbox = sandbox();
    let gateway = Gateway::with(&sandbox, &["--max-user-requests-per-minute", "3"]);
    let mut session = create(user(&gateway, "a", USUAL), json!({}));
    session.peer.call("gateway.info", json!({}));
    assert_limited(&session.peer.error("gateway.info", json!({})), "3 requests a minute");
    assert_limited(&user(&gateway, "a", USUAL).error("gateway.info", json!({})), "3 requests");
    session.call("session.interrupt", json!({}));
    user(&gateway, "b", USUAL).call("gateway.info", json!({}));
}
