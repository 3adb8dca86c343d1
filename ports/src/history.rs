//! A history store: opaque metadata and byte ranges for each command of a scope.

use std::fmt;

use async_trait::async_trait;
pub use turnkeep_domain::history::{Scope, Span};

pub use crate::journal::StoreError;
use crate::{ExecutionId, SessionId};

/// Keeps execution history. Cursors, pages and expiry are not its business.
///
/// A scope has one *ledger* and any number of records. A record has *metadata* and numbered
/// *payloads* of bytes. A ledger and metadata are each one line of JSON that the store never looks
/// into. Ids and scopes are any text, so they must not be used as paths.
///
/// Only [`commit`](Self::commit) and [`delete_session`](Self::delete_session) write. The other
/// calls create nothing, hold up no writer, and see every commit that has returned, whichever
/// process made it. Every call must end by itself: a store that can hang needs its own timeout.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait HistoryStore: Send + Sync {
    /// Applies `commit` if the scope's ledger is still the expected one. Says whether it was.
    ///
    /// Of racing commits that expect the same ledger, at most one is applied. It need not be
    /// atomic, but readers see it in this order, and a crash or a failure leaves a leading part:
    /// the bytes, the metadata, the removals, the ledger. What was applied survives the death of
    /// this process, and need not survive power loss.
    async fn commit(&self, scope: &Scope, commit: Commit) -> Result<bool, StoreError>;

    /// The scope's ledger, whole. `None` if it has none, or if damage took it.
    async fn ledger(&self, scope: &Scope) -> Result<Option<String>, StoreError>;

    /// A record's metadata, whole, at a cost that does not grow with what is stored. `None` if
    /// there is no such record, or if damage took its metadata.
    async fn metadata(&self, scope: &Scope, id: &ExecutionId)
    -> Result<Option<String>, StoreError>;

    /// The metadata of every record, in any order. One that is damaged is left out and hides no
    /// other. Any other failure fails the call, since a record that is left out may be removed.
    async fn list(&self, scope: &Scope) -> Result<Vec<String>, StoreError>;

    /// Exactly the bytes of `span`, at a cost that depends only on their number. If some are
    /// missing, it fails: it never returns fewer, or others.
    async fn read(
        &self,
        scope: &Scope,
        id: &ExecutionId,
        span: Span,
    ) -> Result<Vec<u8>, StoreError>;

    /// Every scope that has anything stored, in any order. One that is damaged hides no other.
    async fn scopes(&self) -> Result<Vec<Scope>, StoreError>;

    /// Removes all scopes of a session. It succeeds if there are none.
    async fn delete_session(&self, session: &SessionId) -> Result<(), StoreError>;
}

/// One change to a scope.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Commit {
    /// The ledger that the change was worked out from.
    pub expected: Option<String>,
    /// The ledger afterwards. It differs from every earlier one.
    pub ledger: String,
    /// What happens to the records.
    pub change: Change,
}

impl Commit {
    /// A commit that turns the `expected` ledger into `ledger`.
    pub fn new(expected: Option<String>, ledger: String, change: Change) -> Self {
        Self { expected, ledger, change }
    }
}

/// What a commit does to the records. A store must handle every kind, so the list is closed.
#[derive(Debug, Clone)]
pub enum Change {
    /// Creates or changes one record.
    Put(Put),
    /// Removes all records but these, with their payloads, damaged ones too. If there are none to
    /// keep, the scope goes as well, ledger and all.
    Retain(Vec<ExecutionId>),
}

/// The new state of one record.
#[derive(Clone)]
#[non_exhaustive]
pub struct Put {
    /// The record.
    pub id: ExecutionId,
    /// Its metadata.
    pub metadata: String,
    /// Bytes to add, at a cost that depends only on their number.
    pub chunk: Option<Chunk>,
    /// The bytes that stay readable, at most one span per payload. The others are never wanted
    /// again: the store frees them, and may lag by a bounded amount.
    pub kept: Vec<Span>,
}

impl Put {
    /// A change to the record `id`.
    pub fn new(id: ExecutionId, metadata: String, chunk: Option<Chunk>, kept: Vec<Span>) -> Self {
        Self { id, metadata, chunk, kept }
    }

    /// The offset of the first byte of `payload` that stays readable, if any does.
    pub fn kept_from(&self, payload: u64) -> Option<u64> {
        self.kept.iter().find(|span| span.payload == payload).map(|span| span.range.start)
    }
}

impl fmt::Debug for Put {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Put")
            .field("id", &self.id)
            .field("kept", &self.kept)
            .finish_non_exhaustive()
    }
}

/// The new end of a payload's kept span. It replaces whatever a failed commit left there.
#[derive(Clone)]
#[non_exhaustive]
pub struct Chunk {
    /// The payload.
    pub payload: u64,
    /// Where the bytes go. It is past the payload's end only if nothing before it is kept.
    pub offset: u64,
    /// The bytes. There is at least one.
    pub bytes: Vec<u8>,
}

impl Chunk {
    /// Bytes for `payload`, from `offset` on.
    pub fn new(payload: u64, offset: u64, bytes: Vec<u8>) -> Self {
        Self { payload, offset, bytes }
    }
}

impl fmt::Debug for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Chunk({} bytes at {} of {})", self.bytes.len(), self.offset, self.payload)
    }
}
