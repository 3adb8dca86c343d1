//! `kill -9` at random moments, while clients retry under the same ids.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use turnkeep_testkit::openai::{Reply, Request};

use super::rig::{each, sandbox, seeded};
use crate::support::gateway::Gateway;
use crate::support::peer::Peer;

const KILLS: usize = 100;

/// Short sessions keep each restart quick, and make their creation a part of the test.
const MESSAGES_PER_SESSION: usize = 12;

#[test]
fn every_acknowledged_message_is_there_once_and_none_reaches_the_model_twice() {
    let (sandbox, mut rng) = (sandbox(), seeded());
    sandbox.server.set_fallback(|_| Reply::text(["Noted", "."]));
    let mut clients = ["steer", "queue"].map(|mode| Client { mode, acknowledged: Vec::new() });
    for _ in 0..std::env::var("TURNKEEP_SOAK_KILLS").map_or(KILLS, |it| it.parse().unwrap()) {
        let gateway = Gateway::with(&sandbox, &["--model", "small"]);
        let (progress, steps) = mpsc::channel();
        std::thread::scope(|scope| {
            for client in &mut clients {
                let (mut peer, progress) = (gateway.connect(), progress.clone());
                scope.spawn(move || while client.send_next(&mut peer, &progress).is_some() {});
            }
            drop(progress);
            // Counting steps finds the same moments on a slow machine as on a fast one.
            steps.iter().take(rng.usize(0..=14)).for_each(drop);
            std::thread::sleep(Duration::from_micros(rng.u64(0..2_000)));
            gateway.send_signal(Signal::KILL);
        });
    }

    let gateway = Gateway::with(&sandbox, &["--model", "small"]);
    let mut sessions: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for mut client in clients {
        client.send_next(&mut gateway.connect(), &mpsc::channel().0).unwrap();
        for (session, input) in client.acknowledged {
            sessions.entry(session).or_default().push(input);
        }
    }
    assert_eq!(sessions.len(), sandbox.sessions().len());
    let mut accepted_in_all = 0;
    for (id, acknowledged) in sessions {
        let mut session = gateway.join(&id);
        session.submit("Last", "queue");
        while session.until("turn.complete")["turn_id"] != "Last" {}
        let snapshot = session.snapshot();
        let receipts = snapshot["submissions"].as_array().unwrap().split_last().unwrap().1;
        assert_eq!(each(&receipts.into(), "input_id"), acknowledged);

        // A kill between the request and the reply's first word leaves a message undelivered.
        let (accepted, others): (Vec<Value>, Vec<Value>) =
            receipts.iter().cloned().partition(|receipt| receipt["state"] == "accepted");
        assert!(others.iter().all(|receipt| receipt["category"] == "undelivered"), "{others:?}");
        let accepted = each(&accepted.into(), "text");
        assert_eq!(marks(&each(&snapshot["messages"], "text").join(" ")), accepted);
        assert_eq!(marks_in(sandbox.server.requests().last().unwrap()), accepted);
        accepted_in_all += accepted.len();
    }
    println!("{accepted_in_all} messages were accepted");
    assert!(accepted_in_all > 0);
    for marks in sandbox.server.requests().iter().map(marks_in) {
        assert_eq!(marks.iter().collect::<BTreeSet<_>>().len(), marks.len(), "{marks:?}");
    }
}

struct Client {
    mode: &'static str,
    /// The session and the id of each message.
    acknowledged: Vec<(String, String)>,
}

impl Client {
    /// Sends the first message that is not yet acknowledged, unless the connection breaks.
    fn send_next(&mut self, peer: &mut Peer, progress: &Sender<()>) -> Option<()> {
        let mut call = |method: &str, params: Value| {
            let id = peer.send(method, params);
            let mut answer = peer.answer(&id)?;
            assert!(answer["result"].is_object(), "{answer}");
            // The test stops listening when it has chosen its moment.
            let _ = progress.send(());
            Some(answer["result"].take())
        };
        let (mode, number) = (self.mode, self.acknowledged.len());
        let request_id = format!("{mode}-{}", number / MESSAGES_PER_SESSION);
        let session =
            call("session.create", json!({"request_id": request_id}))?["session_id"].take();
        let mark = format!("#{mode}-{number}");
        let params = json!({"session_id": session, "input_id": mark, "text": mark, "mode": mode});
        let mut receipt = call("prompt.submit", params.clone())?;
        self.acknowledged.push((session.as_str().unwrap().to_owned(), mark));
        // Following every other message to its end spreads the kills over all stages of a turn.
        while number % 2 == 1 && (receipt["state"] == "queued" || receipt["state"] == "sent") {
            receipt = call("prompt.submit", params.clone())?;
        }
        Some(())
    }
}

fn marks_in(request: &Request) -> Vec<String> {
    request.messages().iter().flat_map(|(_, text)| marks(text)).collect()
}

fn marks(text: &str) -> Vec<String> {
    text.split_whitespace().filter(|word| word.starts_with('#')).map(String::from).collect()
}
