//! A history's store, and what its reading and its writing share.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{Mutex as Queue, OwnedMutexGuard};
use turnkeep_domain::client::{Error, ErrorKind};
use turnkeep_domain::history::{Ledger, Limits, Record, Scope};
use turnkeep_ports::ExecutionId;
use turnkeep_ports::history::{HistoryStore, StoreError};

/// How often a call starts over because another process changed the scope under it.
pub(super) const ATTEMPTS: usize = 16;

/// Records commands in a [`HistoryStore`], and pages their output.
///
/// It caches nothing, so a session can move between processes, and any process can read. The caller
/// supplies the time, in milliseconds since the Unix epoch.
#[derive(Clone)]
pub struct History {
    pub(super) store: Arc<dyn HistoryStore>,
    pub(super) limits: Limits,
    pub(super) locks: Arc<ScopeLocks>,
}

impl History {
    /// A history with the default limits.
    pub fn new(store: Arc<dyn HistoryStore>) -> Self {
        Self { store, limits: Limits::default(), locks: Arc::default() }
    }

    /// Sets how much is kept, and for how long.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The scope's ledger, as stored and as read.
    pub(super) async fn ledger(&self, scope: &Scope) -> Result<(Option<String>, Ledger), Error> {
        let text = self.store.ledger(scope).await.map_err(unavailable)?;
        let ledger = Ledger::decode(text.as_deref())?;
        Ok((text, ledger))
    }

    /// The record under `id`, even if it has expired.
    pub(super) async fn stored(
        &self,
        scope: &Scope,
        id: &ExecutionId,
    ) -> Result<Option<Record>, Error> {
        let metadata = self.store.metadata(scope, id).await.map_err(unavailable)?;
        metadata.as_deref().map(Record::decode).transpose()
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History").field("limits", &self.limits).finish_non_exhaustive()
    }
}

pub(super) fn unavailable(error: StoreError) -> Error {
    Error::new(ErrorKind::StorageUnavailable, error.to_string())
}

/// Lets the commands of one scope write in turn, so that a loud one starves no other.
#[derive(Default)]
pub(super) struct ScopeLocks(Mutex<HashMap<Scope, Weak<Queue<()>>>>);

impl ScopeLocks {
    pub async fn take(&self, scope: &Scope) -> OwnedMutexGuard<()> {
        self.queue(scope).lock_owned().await
    }

    fn queue(&self, scope: &Scope) -> Arc<Queue<()>> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queues.get(scope).and_then(Weak::upgrade).unwrap_or_else(|| {
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = Arc::default();
            queues.insert(scope.clone(), Arc::downgrade(&queue));
            queue
        })
    }
}
