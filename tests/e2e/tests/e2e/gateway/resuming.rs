//! A client that comes back misses nothing and sees nothing twice.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};
use turnkeep_testkit::openai::{Reply, Request};

use super::rig::{each, last_message, sandbox, seeded};
use crate::support::gateway::Gateway;
use crate::support::session::Session;

const LAST_TITLE: &str = "The end";

#[test]
fn a_client_that_drops_at_random_ends_with_the_events_and_rows_of_one_that_stayed() {
    let (sandbox, mut rng) = (sandbox(), seeded());
    sandbox.server.set_fallback(varied_reply);
    let gateway = Gateway::with(&sandbox, &["--approve", "allow"]);
    let mut stayer = gateway.session();
    let (id, first) = (stayer.id.clone(), stayer.first.clone());

    let (events, snapshots) = std::thread::scope(|scope| {
        let (gateway, id, first, mut own_rng) = (&gateway, &id, &first, rng.fork());
        let dropper = scope.spawn(move || drop_and_resume(gateway, id, first, &mut own_rng));
        let snapshots = drive(&mut stayer, &mut rng);
        (dropper.join().unwrap(), snapshots)
    });

    assert_eq!(events, stayer.stored());
    let fresh = gateway.join(&id).first;
    assert!(fresh["next_page"].is_null() && each(&fresh["messages"], "kind").len() > 20);
    assert_eq!(reduce(&first, &events), fresh["messages"]);
    for snapshot in snapshots {
        let mut later = gateway.resume(&id, &snapshot["cursor"]);
        while !is_last(&later.next_event()) {}
        assert_eq!(reduce(&snapshot, &later.events), fresh["messages"]);
    }
}

#[test]
fn a_cursor_that_the_journal_cannot_honour_gets_a_snapshot_and_the_events_after_it() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    session.ask("Kept");
    let journal = sandbox.journal(&session.id);
    let before_the_power_cut = fs::read(&journal).unwrap();
    session.ask("Lost");
    drop(gateway);
    fs::write(&journal, before_the_power_cut).unwrap();

    let gateway = Gateway::start(&sandbox);
    let mut driver = gateway.join(&session.id);
    driver.ask("Other");
    let (mut peer, cursor) = (gateway.connect(), &session.events.last().unwrap()["cursor"]);
    let snapshot = peer.call("session.resume", session.about(json!({"cursor": cursor})));
    assert_eq!(snapshot["resumed"], false);
    assert_eq!(each(&snapshot["messages"], "text"), ["Kept", "re: Kept", "Other", "re: Other"]);
    driver.ask("Next");
    assert_eq!(peer.until("turn.complete")["turn_id"], "Next");
    assert_eq!(reduce(&snapshot, &peer.events), driver.snapshot()["messages"]);
}

/// The rows after `events`, worked out from the protocol alone.
fn reduce(snapshot: &Value, events: &[Value]) -> Value {
    let mut rows = snapshot["messages"].as_array().unwrap().clone();
    for event in events {
        let payload = &event["payload"];
        let place = |id: &Value| rows.iter().position(|row| row["id"] == *id);
        match event["type"].as_str().unwrap() {
            "row.put" => match (place(&payload["row"]["id"]), &payload["after"]) {
                (Some(known), _) => {
                    let fields = payload["row"].as_object().unwrap().clone();
                    rows[known].as_object_mut().unwrap().extend(fields);
                }
                (None, Value::Null) => rows.insert(0, payload["row"].clone()),
                (None, after) => rows.insert(place(after).unwrap() + 1, payload["row"].clone()),
            },
            "message.delta" | "reasoning.delta" => {
                let known = place(&payload["row_id"]).unwrap();
                let texts = [&rows[known], payload].map(|part| part["text"].as_str().unwrap());
                rows[known]["text"] = texts.concat().into();
            }
            _ => {}
        }
    }
    rows.into()
}

fn is_last(event: &Value) -> bool {
    event["payload"]["title"] == LAST_TITLE
}

/// Long enough to arrive in several reads, so that rows are seen while they stream.
fn varied_reply(request: &Request) -> Reply {
    let thought = (0..200).fold(Reply::stream(), |reply, n| reply.reasoning(format!("{n}? ")));
    let said = (0..400).fold(thought, |reply, n| reply.delta(format!("{n}é ")));
    match last_message(request).ends_with("run") {
        true => said.function_call("terminal", json!({"command": "seq 3"})).finish(),
        false => said.finish(),
    }
}

/// Sends, steers and stops at random, and gives snapshots from along the way.
fn drive(session: &mut Session, rng: &mut Rng) -> Vec<Value> {
    let mut snapshots = Vec::new();
    for round in 0..8 {
        for number in 0..rng.usize(1..=3) {
            let text = format!("{round}.{number} {}", if rng.bool() { "run" } else { "talk" });
            session.submit(&text, rng.choice(["steer", "steer", "queue", "interrupt"]).unwrap());
            let wait = rng.choice(["input.queued", "input.accepted"]).unwrap();
            while session.until(wait)["input_id"] != text {}
        }
        snapshots.push(session.snapshot());
        if rng.u8(..4) == 0 {
            session.call("session.interrupt", json!({}));
        }
        let last = format!("{round} last");
        session.submit(&last, "queue");
        while session.until("turn.complete")["turn_id"] != last {}
    }
    session.call("session.update", json!({"title": LAST_TITLE}));
    while !is_last(&session.next_event()) {}
    snapshots
}

/// Reads a few events at a time, and hangs up on whatever else is on its way.
fn drop_and_resume(gateway: &Gateway<'_>, id: &str, first: &Value, rng: &mut Rng) -> Vec<Value> {
    let mut events: Vec<Value> = Vec::new();
    loop {
        let mut session = gateway.resume(id, &events.last().unwrap_or(first)["cursor"]);
        for _ in 0..rng.usize(0..16) {
            let event = session.next_event();
            events.extend(event["cursor"].is_string().then_some(event));
            if events.last().is_some_and(is_last) {
                return events;
            }
        }
    }
}
