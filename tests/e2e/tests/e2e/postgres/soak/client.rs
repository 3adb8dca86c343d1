//! A client that sends one job after another, and builds its copy of the session from events alone.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use turnkeep::{Delivery, Snapshot};

use super::fleet::Fleet;
use crate::support::peer::{PATIENCE, Peer};

const BACKOFF: Duration = Duration::from_millis(200);

struct Conversation<'a> {
    number: usize,
    is_over: &'a AtomicBool,
    view: Option<Snapshot>,
    jobs_begun: usize,
    last_event: Instant,
}

/// Gives its copy, once the faults are over and its last job has ended.
pub fn converse(number: usize, fleet: &Fleet, is_over: &AtomicBool) -> Snapshot {
    let last_event = Instant::now();
    let mut it = Conversation { number, is_over, view: None, jobs_begun: 1, last_event };
    while fleet.connect().and_then(|peer| it.go_on(peer)).is_none() {
        assert!(it.last_event.elapsed() < PATIENCE, "conversation {number} is stuck");
        std::thread::sleep(BACKOFF);
    }
    it.view.unwrap()
}

impl Conversation<'_> {
    /// `None` if it has to connect again.
    fn go_on(&mut self, mut peer: Peer) -> Option<()> {
        let view = match &mut self.view {
            Some(view) => {
                let params = json!({"session_id": view.session_id, "cursor": view.cursor});
                assert_eq!(call(&mut peer, "session.resume", params)?["resumed"], true);
                view
            }
            none => {
                let params = json!({"request_id": format!("conversation-{}", self.number)});
                none.insert(
                    serde_json::from_value(call(&mut peer, "session.create", params)?).unwrap(),
                )
            }
        };
        let mut has_sent = false;
        loop {
            let (session, job) =
                (&view.session_id, format!("job-{}-{}", self.number, self.jobs_begun));
            let receipt = view.submissions.iter().rfind(|it| it.input_id.as_str() == job);
            match receipt.map(|receipt| &receipt.state) {
                Some(Delivery::Accepted { .. }) if !view.running => {
                    if self.is_over.load(Ordering::Relaxed) {
                        return Some(());
                    }
                    (self.jobs_begun, has_sent) = (self.jobs_begun + 1, false);
                    continue;
                }
                Some(lost @ (Delivery::Rejected { .. } | Delivery::Unknown { .. })) => {
                    panic!("{job}: {lost:?}")
                }
                None if !has_sent => {
                    let params = json!({"session_id": session, "text": job, "input_id": job});
                    has_sent = call(&mut peer, "prompt.submit", params).map(|_| true)?;
                }
                _ => {}
            }
            if let Some(approval) = view.approvals.first() {
                let answer = json!({"session_id": session, "approval_id": approval.approval_id, "choice": "once"});
                call(&mut peer, "approval.respond", answer)?;
            }
            let event =
                peer.try_next_event().filter(|event| event["type"] != "session.detached")?;
            view.apply(&serde_json::from_value(event).unwrap());
            self.last_event = Instant::now();
        }
    }
}

fn call(peer: &mut Peer, method: &str, params: Value) -> Option<Value> {
    let request = peer.send(method, params);
    let mut answer = peer.answer(&request)?;
    let refusal = answer["error"]["message"].as_str();
    assert!(matches!(refusal, None | Some("session_locked" | "storage_unavailable")), "{answer}");
    Some(answer["result"].take()).filter(Value::is_object)
}
