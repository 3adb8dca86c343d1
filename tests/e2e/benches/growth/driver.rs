//! A host on files, with one session open, whose turns are run delta by delta.

use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use turnkeep::adapters::fs::FileJournal;
use turnkeep::{
    AgentLoop, EventKind, Host, NewSession, Prompt, SessionId, Subscription, TurnStatus,
};
use turnkeep_ports::provider::Provider;

use crate::puppet::{Cues, NAME, Puppet};

const DELTAS: usize = 20;
const PROMPT: &str = "Which of the plum trees should be pruned first this year, and how hard?";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It keeps its own conversation.
    Agent,
    /// It is given the whole conversation for each turn.
    Model,
}

pub struct Driver {
    pub session: SessionId,
    host: Host,
    events: Subscription,
    cues: Cues,
}

pub struct TurnTimes {
    pub whole: Duration,
    /// The mean from a provider's delta to its event, without the delta that opens the turn.
    pub delta: Duration,
}

impl Driver {
    /// Opens `session`, or a new one, in a host of its own.
    pub async fn open(root: &Utf8Path, kind: Kind, session: Option<&SessionId>) -> Self {
        let (puppet, cues) = Puppet::new();
        let provider: Arc<dyn Provider> = match kind {
            Kind::Agent => Arc::new(puppet),
            Kind::Model => Arc::new(AgentLoop::new(NAME, puppet)),
        };
        let host = Host::builder(provider, Arc::new(FileJournal::new(root))).build();
        let (snapshot, events) = match session {
            Some(session) => host.subscribe(session).await.unwrap(),
            None => host.create_session(NewSession::new()).await.unwrap(),
        };
        Self { session: snapshot.session_id, host, events, cues }
    }

    pub async fn turn(&mut self) -> TurnTimes {
        let start = Instant::now();
        self.host.submit(&self.session, Prompt::new(PROMPT)).await.unwrap();
        self.delta(0).await;
        let opened = Instant::now();
        for number in 1..DELTAS {
            self.delta(number).await;
        }
        let delta = opened.elapsed() / (DELTAS as u32 - 1);
        self.cues.send(None).unwrap();
        loop {
            if let EventKind::TurnComplete(turn) = self.events.next().await.unwrap().kind {
                assert_eq!(turn.status, TurnStatus::Complete);
                return TurnTimes { whole: start.elapsed(), delta };
            }
        }
    }

    pub async fn close(self) -> SessionId {
        self.host.shutdown().await;
        self.session
    }

    /// Waits for the event, so that each delta is a record of its own, as from a live model.
    async fn delta(&mut self, number: usize) {
        self.cues.send(Some(format!("word number {number} "))).unwrap();
        while !matches!(self.events.next().await.unwrap().kind, EventKind::MessageDelta { .. }) {}
    }
}
