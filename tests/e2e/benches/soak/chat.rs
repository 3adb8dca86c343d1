//! One session as its client knows it: what was acknowledged, and what the events have drawn.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use crate::agent;
use crate::support::gateway::Gateway;
use crate::support::session::Session;

/// Each message has one word that begins so, and is its id.
pub const MESSAGE_MARK: &str = "message-";

/// What the faults of the model and the kills of the agent come to.
const EXPECTED_FAILURES: [&str; 5] =
    ["stream_cut", "network", "overloaded", "context_overflow", "provider_exited"];

pub struct Chat {
    pub id: String,
    pub folder: Utf8PathBuf,
    connection: Option<Session>,
    cursor: Value,
    cursors_seen: HashSet<String>,
    /// The text of each row, by its id.
    rows: BTreeMap<String, String>,
    acknowledged: Vec<Value>,
    /// A send whose answer was lost with its connection.
    unanswered: Option<Value>,
}

/// How often each thing happened, to show that the soak reached it.
#[derive(Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Chat {
    pub fn create(gateway: &Gateway, folder: Utf8PathBuf) -> Self {
        std::fs::create_dir(&folder).unwrap();
        let session = gateway.create(json!({"cwd": folder}));
        Self {
            id: session.id.clone(),
            folder,
            cursor: session.first["cursor"].clone(),
            connection: Some(session),
            cursors_seen: HashSet::new(),
            rows: BTreeMap::new(),
            acknowledged: Vec::new(),
            unanswered: None,
        }
    }

    /// Resumes from the last cursor if need be, and repeats a send that got no answer.
    pub fn connect(&mut self, gateway: &Gateway) {
        self.connection.get_or_insert_with(|| gateway.resume(&self.id, &self.cursor));
        if let Some(prompt) = self.unanswered.take() {
            self.submit(prompt);
        }
    }

    /// Drops the socket with no goodbye, and with whatever it has not read.
    pub fn vanish(&mut self, tally: &mut Tally) {
        for event in self.connection.take().iter().flat_map(|session| &session.events) {
            self.draw(event, tally);
        }
    }

    pub fn submit(&mut self, prompt: Value) {
        self.call("prompt.submit", prompt.clone(), &[]);
        self.acknowledged.push(prompt);
    }

    pub fn submit_and_vanish(&mut self, prompt: Value, tally: &mut Tally) {
        self.session().send("prompt.submit", prompt.clone());
        self.unanswered = Some(prompt);
        self.vanish(tally);
    }

    /// Sends an earlier message again, which must change nothing.
    pub fn repeat(&mut self, random: &mut fastrand::Rng) {
        if let Some(prompt) = random.choice(&self.acknowledged).cloned() {
            self.call("prompt.submit", prompt, &[]);
        }
    }

    /// The result, or null after one of the `refusals` that chance can bring.
    pub fn call(&mut self, method: &str, params: Value, refusals: &[&str]) -> Value {
        let id = self.session().send(method, params);
        let mut answer = self.session().answer(&id).expect("the gateway hung up");
        let refusal = answer["error"]["message"].as_str();
        assert!(refusal.is_none_or(|word| refusals.contains(&word)), "{method}: {answer}");
        answer["result"].take()
    }

    /// Checks a session that has no more work against all that was acknowledged and shown.
    pub fn audit_and_leave(&mut self, tally: &mut Tally) {
        // Its event comes after all the others.
        let title = format!("audit at {}", self.cursors_seen.len());
        self.call("session.update", json!({"title": title}), &[]);
        while self.session().until("session.updated")["title"] != title {}
        let snapshot = self.session().snapshot();
        self.vanish(tally);

        let rows = items(&snapshot["messages"]);
        let stored = rows.iter().map(|row| (text(&row["id"]), text(&row["text"])));
        assert_eq!(self.rows, stored.collect(), "the events drew another transcript");
        let receipts = items(&snapshot["submissions"]);
        for prompt in &self.acknowledged {
            let is_it = |it: &&Value| ["input_id", "text"].iter().all(|f| it[f] == prompt[f]);
            assert_eq!(receipts.iter().filter(is_it).count(), 1, "lost or doubled: {prompt}");
        }
        let heard = (snapshot["provider"] == "codex").then(|| agent::conversation(&self.folder));
        for receipt in receipts {
            let id = &receipt["input_id"];
            let drawn = rows.iter().filter(|row| row["input_id"] == *id).count();
            let heard =
                heard.as_ref().map_or(drawn, |all| all.iter().filter(|it| id == *it).count());
            let agrees = match text(&receipt["state"]).as_str() {
                "accepted" => (drawn, heard) == (1, 1),
                "rejected" => (drawn, heard) == (0, 0),
                state => state == "unknown" && drawn == 0 && heard <= 1,
            };
            assert!(agrees, "drawn {drawn} times and delivered {heard} times: {receipt}");
        }
    }

    fn draw(&mut self, event: &Value, tally: &mut Tally) {
        let (kind, payload) = (text(&event["type"]), &event["payload"]);
        assert_ne!(kind, "session.detached", "{event}");
        if let Some(cursor) = event["cursor"].as_str() {
            assert!(self.cursors_seen.insert(cursor.to_owned()), "an event came twice: {event}");
            self.cursor = cursor.into();
        }
        if let Some(reason) = payload["failure_reason"].as_str() {
            assert!(EXPECTED_FAILURES.contains(&reason), "{event}");
            tally.count(reason);
        }
        match kind.as_str() {
            "row.put" => {
                self.rows.insert(text(&payload["row"]["id"]), text(&payload["row"]["text"]));
            }
            "message.delta" | "reasoning.delta" => {
                *self.rows.entry(text(&payload["row_id"])).or_default() += &text(&payload["text"]);
            }
            "input.accepted" | "input.rejected" | "input.unknown" | "turn.complete"
            | "approval.settled" | "execution.exit" | "task.start" => tally.count(&kind),
            _ => {}
        }
    }

    fn session(&mut self) -> &mut Session {
        self.connection.as_mut().unwrap()
    }
}

impl Tally {
    pub fn count(&mut self, what: &str) {
        *self.0.entry(what.to_owned()).or_default() += 1;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.0.iter().map(|(what, count)| format!("{count} {what}"));
        f.write_str(&counts.collect::<Vec<String>>().join(", "))
    }
}

pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

fn text(string: &Value) -> String {
    string.as_str().unwrap().to_owned()
}
