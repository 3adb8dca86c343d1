//! One session on a paused clock, with the fake behind it.

use std::collections::HashSet;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use serde_json::Value;
use turnkeep::adapters::codex::CodexProvider;
use turnkeep::adapters::fs::FileJournal;
use turnkeep::{Host, HostBuilder, NewSession};
use turnkeep_testkit::codex::{FakeCodex, Request, Version};

use crate::support::client::Client;
use crate::support::logs;

pub const TICK: Duration = Duration::from_millis(1);
pub const STOP_WAIT: Duration = Duration::from_secs(5);

pub struct Rig {
    pub version: Version,
    pub root: Utf8PathBuf,
    codex: FakeCodex,
    client: Option<Client>,
}

/// Runs `test` against each version, and then checks what must hold after any test.
pub fn on_every_version(test: impl AsyncFn(&mut Rig, &FakeCodex)) {
    for &version in Version::ALL {
        println!("against {}", version.as_str());
        logs::capture();
        let temp = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let root = Utf8PathBuf::try_from(temp.path().canonicalize().unwrap()).unwrap();
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            let codex = FakeCodex::new(version);
            let mut rig = Rig { version, root, codex: codex.clone(), client: None };
            let new = NewSession::new().cwd(&rig.root).model("fake-small");
            rig.client = Some(Client::create(rig.builder().build(), new).await);
            test(&mut rig, &codex).await;
            rig.check_invariants().await;
        });
    }
}

pub fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

impl Rig {
    pub fn builder(&self) -> HostBuilder {
        let provider = CodexProvider::with_launcher(self.codex.clone());
        Host::builder(Arc::new(provider), Arc::new(FileJournal::new(self.root.join("sessions"))))
    }

    /// Crashes the host, and opens the session in another.
    pub async fn restart(&mut self, configure: impl FnOnce(HostBuilder) -> HostBuilder) {
        let session = self.client.take().unwrap().session.clone();
        tokio::time::sleep(TICK).await;
        self.client = Some(Client::open(configure(self.builder()).build(), &session).await);
    }

    /// Lets `time` pass. The clock moves only once everything else has come to rest.
    pub async fn pass(&mut self, time: Duration) {
        tokio::time::sleep(time).await;
        let client: &mut Client = self;
        while let Some(event) = client.events.ready() {
            client.view.apply(&event);
            client.seen.push(event);
        }
    }

    /// The messages' states, once at rest.
    pub async fn states(&mut self) -> String {
        self.pass(TICK).await;
        Client::states(self)
    }

    /// The rows, once at rest.
    pub async fn rows(&mut self) -> Vec<String> {
        self.pass(TICK).await;
        Client::rows(self)
    }

    /// The turns as `id=status`, once at rest.
    pub async fn turns(&mut self) -> String {
        self.pass(TICK).await;
        let turns = self.view.turns.iter().map(|t| format!("{}={}", t.turn_id, t.status.as_str()));
        turns.collect::<Vec<_>>().join(" ")
    }

    /// The rows as `turn: text`, once at rest.
    pub async fn rows_by_turn(&mut self) -> Vec<String> {
        self.pass(TICK).await;
        self.view.messages.iter().map(|row| format!("{}: {}", row.turn_id, row.text)).collect()
    }

    /// A message's receipt as clients see it, once at rest.
    pub async fn receipt(&mut self, input: &str) -> Value {
        self.pass(TICK).await;
        let receipt = self.view.submissions.iter().find(|r| r.input_id.as_str() == input);
        serde_json::to_value(receipt.unwrap()).unwrap()
    }

    /// Every state that a message has been shown in.
    pub fn history_of(&self, input: &str) -> Vec<String> {
        let payloads = self.seen.iter().map(|e| serde_json::to_value(e).unwrap()["payload"].take());
        let receipts = payloads.filter(|payload| payload["input_id"] == input);
        let mut states: Vec<String> =
            receipts.map(|r| r["state"].as_str().unwrap().into()).collect();
        states.dedup();
        states
    }

    /// Codex's next request, which must be `method` with the message `input`.
    pub async fn handover(&self, method: &str, input: &str) -> Request {
        let request = self.codex.expect(method).await;
        assert_eq!(request.client_id(), input);
        request
    }

    /// Sends `text`, and has Codex answer its start.
    pub async fn start(&self, text: &str) {
        self.send(text).await;
        self.handover("turn/start", text).await.answer();
    }

    /// Has Codex answer, open and echo the start of a message that was sent.
    pub async fn open_for(&mut self, input: &str) {
        self.handover("turn/start", input).await.answer();
        self.codex.open();
        self.codex.echo(input);
        self.pass(TICK).await;
    }

    /// Once at rest, sends `text` and brings its turn up to the echo.
    pub async fn begin(&mut self, text: &str) {
        self.pass(TICK).await;
        self.send(text).await;
        self.open_for(text).await;
    }

    /// Sends `text` into the running turn, and has Codex answer that.
    pub async fn steer(&self, text: &str) {
        self.send(text).await;
        self.handover("turn/steer", text).await.answer();
    }

    /// A whole turn without a reply.
    pub async fn turn(&mut self, text: &str) {
        self.begin(text).await;
        self.codex.complete();
        self.pass(TICK).await;
    }

    pub fn journal(&self) -> String {
        let path = self.root.join("sessions").join(self.session.as_str()).join("journal.jsonl");
        std::fs::read_to_string(path).unwrap()
    }

    async fn check_invariants(&mut self) {
        self.pass(TICK).await;
        assert_eq!(self.codex.unread(), [""; 0], "Codex got requests that the test did not expect");
        let refusals = self.codex.refusals();
        assert!(!refusals.iter().any(|refusal| refusal.contains(": Invalid ")), "{refusals:?}");
        let conversation = self.codex.conversation();
        let distinct: HashSet<&String> = conversation.iter().collect();
        assert_eq!(distinct.len(), conversation.len(), "delivered twice: {conversation:?}");
        let (fresh, _) = self.host.subscribe(&self.session).await.unwrap();
        if fresh.next_page.is_none() && self.view.submissions.len() < 50 {
            assert_eq!(self.view, fresh, "a snapshot and its events differ from a fresh snapshot");
        }
    }
}

impl Deref for Rig {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.client.as_ref().unwrap()
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Client {
        self.client.as_mut().unwrap()
    }
}
