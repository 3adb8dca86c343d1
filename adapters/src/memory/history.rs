//! Execution history in memory.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use turnkeep_ports::history::{Change, Commit, HistoryStore, Put, Scope, Span, StoreError};
use turnkeep_ports::{ExecutionId, SessionId};

/// Keeps execution history for as long as it lives. Its clones share it.
///
/// It is stricter than the file store: a byte that is no longer kept is unreadable at once.
#[derive(Clone, Default)]
pub struct MemoryHistory {
    scopes: Arc<Mutex<BTreeMap<Scope, Contents>>>,
}

impl MemoryHistory {
    /// A store with no records.
    pub fn new() -> Self {
        Self::default()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Scope, Contents>> {
        self.scopes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_record<T>(
        &self,
        scope: &Scope,
        id: &ExecutionId,
        look: impl FnOnce(&Record) -> Option<T>,
    ) -> Option<T> {
        look(self.lock().get(scope)?.records.get(id)?)
    }
}

impl fmt::Debug for MemoryHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MemoryHistory({} scopes)", self.lock().len())
    }
}

#[async_trait]
impl HistoryStore for MemoryHistory {
    async fn commit(&self, scope: &Scope, commit: Commit) -> Result<bool, StoreError> {
        let mut scopes = self.lock();
        if scopes.get(scope).map(|contents| &contents.ledger) != commit.expected.as_ref() {
            return Ok(false);
        }
        let contents = scopes.entry(scope.clone()).or_default();
        contents.ledger = commit.ledger;
        match commit.change {
            Change::Put(put) => contents.records.entry(put.id.clone()).or_default().put(put),
            Change::Retain(ids) if ids.is_empty() => drop(scopes.remove(scope)),
            Change::Retain(ids) => {
                let ids: HashSet<_> = ids.into_iter().collect();
                contents.records.retain(|id, _| ids.contains(id));
            }
        }
        Ok(true)
    }

    async fn ledger(&self, scope: &Scope) -> Result<Option<String>, StoreError> {
        Ok(self.lock().get(scope).map(|contents| contents.ledger.clone()))
    }

    async fn metadata(
        &self,
        scope: &Scope,
        id: &ExecutionId,
    ) -> Result<Option<String>, StoreError> {
        Ok(self.with_record(scope, id, |record| Some(record.metadata.clone())))
    }

    async fn list(&self, scope: &Scope) -> Result<Vec<String>, StoreError> {
        let scopes = self.lock();
        let records = scopes.get(scope).into_iter().flat_map(|contents| contents.records.values());
        Ok(records.map(|record| record.metadata.clone()).collect())
    }

    async fn read(
        &self,
        scope: &Scope,
        id: &ExecutionId,
        span: Span,
    ) -> Result<Vec<u8>, StoreError> {
        self.with_record(scope, id, |record| record.payloads.get(&span.payload)?.read(&span.range))
            .ok_or_else(|| StoreError::Unavailable(format!("bytes {:?} are not kept", span.range)))
    }

    async fn scopes(&self) -> Result<Vec<Scope>, StoreError> {
        Ok(self.lock().keys().cloned().collect())
    }

    async fn delete_session(&self, session: &SessionId) -> Result<(), StoreError> {
        self.lock().retain(|scope, _| scope.session != *session);
        Ok(())
    }
}

#[derive(Default)]
struct Contents {
    ledger: String,
    records: BTreeMap<ExecutionId, Record>,
}

#[derive(Default)]
struct Record {
    metadata: String,
    payloads: BTreeMap<u64, Payload>,
}

impl Record {
    fn put(&mut self, put: Put) {
        self.payloads.retain(|&number, payload| {
            put.kept_from(number).map(|start| payload.drop_before(start)).is_some()
        });
        if let Some(chunk) = put.chunk {
            let new = || Payload { start: chunk.offset, bytes: VecDeque::new() };
            self.payloads.entry(chunk.payload).or_insert_with(new).bytes.extend(&chunk.bytes);
        }
        self.metadata = put.metadata;
    }
}

struct Payload {
    start: u64,
    bytes: VecDeque<u8>,
}

impl Payload {
    fn drop_before(&mut self, start: u64) {
        let dropped = start.saturating_sub(self.start).min(self.bytes.len() as u64);
        self.bytes.drain(..dropped as usize);
        self.start = start;
    }

    fn read(&self, range: &Range<u64>) -> Option<Vec<u8>> {
        let index = |offset: u64| usize::try_from(offset.checked_sub(self.start)?).ok();
        let (from, to) = (index(range.start)?, index(range.end)?);
        (from <= to && to <= self.bytes.len())
            .then(|| self.bytes.range(from..to).copied().collect())
    }
}
