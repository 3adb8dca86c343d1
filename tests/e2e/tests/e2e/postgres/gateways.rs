//! Two gateways on one database, each with a home of its own, through kills, pauses and restarts.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::rig::Schema;
use super::server::Server;
use crate::gateway::rig::{each, hold_next_reply, said, sandbox};
use crate::support::gateway::Gateway;
use crate::support::lifeline::Lifeline;
use crate::support::peer::PATIENCE;
use crate::support::sandbox::Sandbox;
use crate::support::session::Session;

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
fn when_a_gateway_is_killed_mid_turn_another_takes_over() {
    let (url, homes) = (Schema::new().url(), homes());
    let [old, new] = homes.each_ref().map(|home| serve(home, &url));
    let mut session = old.session();
    session.ask("One");
    let _gate = hold_next_reply(&homes[0]);
    begin_held_turn(&mut session, "Two");
    session.submit("Three", "queue");
    let locked = new.connect().error("session.resume", session.about(json!({})));
    assert_eq!(locked["message"], "session_locked");
    assert!(locked["data"]["detail"].as_str().unwrap().contains(old.address()), "{locked}");

    old.signal(Signal::KILL);
    let mut taken = take_over(&new, &session.id);
    assert_eq!(taken.first["fence"], 2);
    wait_until_complete(&mut taken, "Three");
    for repeated in ["Two", "Three"] {
        assert_eq!(taken.submit(repeated, "queue")["state"], "accepted");
    }
    taken.ask("Four");
    assert_eq!(inputs(&mut taken), ["One", "Two", "Three", "Four"]);
    assert_eq!(
        texts(&mut taken),
        ["One", "re: One", "Two", "Working", "Three", "re: Three", "Four", "re: Four"]
    );
    assert_eq!(homes[0].server.requests().len(), 4);
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
fn a_gateway_that_wakes_after_a_takeover_writes_and_sends_nothing_more() {
    let (url, homes) = (Schema::new().url(), homes());
    let [old, new] = homes.each_ref().map(|home| serve(home, &url));
    let (mut busy, mut idle, mut with_command) = (old.session(), old.session(), old.session());
    let mut lifeline = Lifeline::new(&homes[0].folder);
    with_command.call("shell.run", json!({"command": lifeline.command()}));
    lifeline.wait_for_start();
    let gate = hold_next_reply(&homes[0]);
    begin_held_turn(&mut busy, "One");
    busy.submit("Queued", "queue");

    old.send_signal(Signal::STOP);
    let mut taken = [&busy, &idle, &with_command].map(|session| take_over(&new, &session.id));
    wait_until_complete(&mut taken[0], "Queued");
    let commands = taken[2].call("execution.list", json!({}));
    assert!(commands.to_string().contains(r#""status":"unknown""#), "{commands}");
    // On waking it finds the end of its turn, a message to hand over, and a new one.
    gate.open();
    let stale = busy.send("prompt.submit", json!({"text": "Stale", "input_id": "Stale"}));
    old.send_signal(Signal::CONT);

    assert_eq!(busy.answer(&stale).unwrap()["error"]["message"], "session_locked");
    for session in [&mut busy, &mut idle, &mut with_command] {
        session.until("session.detached");
    }
    lifeline.wait_for_end();
    let locked = old.connect().error("session.resume", idle.about(json!({})));
    assert!(locked["data"]["detail"].as_str().unwrap().contains(new.address()), "{locked}");
    old.signal(Signal::TERM).ok();

    taken[0].ask("Two");
    assert_eq!(inputs(&mut taken[0]), ["One", "Queued", "Two"]);
    assert_eq!(texts(&mut taken[0]), ["One", "Working", "Queued", "re: Queued", "Two", "re: Two"]);
    assert_eq!(taken[2].call("execution.list", json!({})), commands);
    let requests: Vec<String> = homes[0].server.requests().iter().map(said).collect();
    assert_eq!(requests.len(), 3, "{requests:?}");
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
fn service_returns_by_itself_after_the_database_crashes_mid_turn() {
    let (server, homes) = (Server::new(), homes());
    let [first, second] = homes.each_ref().map(|home| serve(home, &server.url("")));
    let (mut session, other) = (first.session(), second.session());
    let gate = hold_next_reply(&homes[0]);
    begin_held_turn(&mut session, "One");
    session.submit("Two", "queue");

    server.control(&["stop", "-m", "immediate"]).unwrap();
    gate.open();
    assert_eq!(session.until("session.detached")["reason"], "storage_unavailable");
    let three = json!({"text": "Three", "input_id": "Three"});
    assert_eq!(session.refusal("prompt.submit", three), "storage_unavailable");
    server.control(&["start"]).unwrap();

    let mut session = first.join(&session.id);
    wait_until_complete(&mut session, "Two");
    session.ask("Three");
    assert_eq!(inputs(&mut session), ["One", "Two", "Three"]);
    assert_eq!(texts(&mut session), ["One", "Working", "Two", "re: Two", "Three", "re: Three"]);
    second.session().ask("New");
    assert_eq!(second.connect().call("session.snapshot", other.about(json!({})))["fence"], 1);
    assert_eq!(homes[0].server.requests().len(), 4);
    for (path, content) in homes.iter().flat_map(Sandbox::files) {
        assert!(!content.contains(&server.password), "{path}");
    }
}

/// Both use the first one's model and workspace.
pub(super) fn homes() -> [Sandbox; 2] {
    let (first, mut second) = (sandbox(), sandbox());
    second.set("OPENAI_BASE_URL", &first.server.base_url());
    second.folder = first.folder.clone();
    [first, second]
}

fn serve<'a>(home: &'a Sandbox, url: &str) -> Gateway<'a> {
    Gateway::with(home, &["--model", "small", "--store", url])
}

pub(super) fn begin_held_turn(session: &mut Session, text: &str) {
    session.submit(text, "queue");
    while !session.next_event().to_string().contains("Working") {}
}

/// Asks until the lease has run out, as a client must.
fn take_over(gateway: &Gateway<'_>, session: &str) -> Session {
    let (mut peer, start) = (gateway.connect(), Instant::now());
    loop {
        let request = peer.send("session.resume", json!({"session_id": session}));
        let mut answer = peer.answer(&request).unwrap();
        if answer["result"].is_object() {
            return Session::new(peer, answer["result"].take());
        }
        let is_locked = answer["error"]["message"] == "session_locked";
        assert!(is_locked && start.elapsed() < PATIENCE, "{answer}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// A gateway picks queued messages up unasked, so the turn may be over before its client is back.
fn wait_until_complete(session: &mut Session, turn: &str) {
    let is_complete = |it: &Value| it["turn_id"] == turn && it["status"] == "complete";
    if !session.first["turns"].as_array().unwrap().iter().any(is_complete) {
        let ended = session.until("turn.complete");
        assert!(is_complete(&ended), "{ended}");
    }
}

fn inputs(session: &mut Session) -> Vec<String> {
    each(&session.snapshot()["submissions"], "input_id")
}

fn texts(session: &mut Session) -> Vec<String> {
    each(&session.snapshot()["messages"], "text")
}
