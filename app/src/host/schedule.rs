//! When sessions that nobody owns will need an owner, as far as this host has seen.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use turnkeep_ports::journal::DueSessions;

use crate::SessionId;

/// One task watches over all of it, so that a waiting session needs none of its own.
pub(super) struct Schedule {
    /// Tells of the sessions that other hosts have left.
    finder: Option<Arc<dyn DueSessions>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    due_ms: HashMap<SessionId, u64>,
    asks_finder: bool,
    is_watched: bool,
}

impl Schedule {
    pub fn new(finder: Option<Arc<dyn DueSessions>>) -> Self {
        Self { finder, state: Mutex::default() }
    }

    pub fn set(&self, session: &SessionId, due_ms: Option<u64>) {
        let mut state = self.lock();
        match due_ms {
            Some(due_ms) => state.due_ms.insert(session.clone(), due_ms),
            None => state.due_ms.remove(session),
        };
    }

    /// Says whether there is a finder.
    pub fn begin_asking_finder(&self) -> bool {
        self.lock().asks_finder = self.finder.is_some();
        self.finder.is_some()
    }

    pub fn finder(&self) -> Option<Arc<dyn DueSessions>> {
        self.finder.clone().filter(|_| self.lock().asks_finder)
    }

    /// Whether the caller must start the task that watches.
    pub fn claim_watch(&self) -> bool {
        let mut state = self.lock();
        state.has_any() && !std::mem::replace(&mut state.is_watched, true)
    }

    /// Takes out what is due. `None` ends the watch, in one step that no new entry can split.
    pub fn take_due(&self, now_ms: u64) -> Option<Vec<SessionId>> {
        let mut state = self.lock();
        state.is_watched = state.has_any();
        let is_watched = state.is_watched;
        let due = state.due_ms.extract_if(|_, due_ms| *due_ms <= now_ms);
        is_watched.then(|| due.map(|(session, _)| session).collect())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn has_any(&self) -> bool {
        self.asks_finder || !self.due_ms.is_empty()
    }
}
