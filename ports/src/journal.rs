//! A journal store: opaque records and one summary per session, with one writer at a time.

use std::any::Any;
use std::fmt;
use std::pin::Pin;

use async_trait::async_trait;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::Value;
#[doc(hidden)]
pub use turnkeep_domain::state::{InputFilter, Spending};

pub use crate::attachments::AttachmentStore;
#[doc(hidden)]
pub use crate::indexed::WordIndex;
pub use crate::indexed::{IndexedJournal, ListFilter, ListPlace};
pub use crate::seekable::{Ownership, SeekableJournal, Stretch};
use crate::{Fence, HostId, SessionId, UserId};
#[cfg(feature = "mocks")]
pub use crate::{
    attachments::MockAttachmentStore, indexed::MockIndexedJournal, seekable::MockSeekableJournal,
};

/// Keeps sessions. It never looks inside a record.
///
/// Every call must end by itself: a store that can hang needs its own timeout.
#[async_trait]
pub trait JournalStore: Send + Sync {
    /// Creates the session with its first record, unless it exists. Says whether it did.
    ///
    /// Of several racing calls exactly one creates, and nobody sees a session without its first
    /// record. The session is durable when this returns.
    async fn create(
        &self,
        session: &SessionId,
        first: String,
        summary: &Summary,
    ) -> Result<bool, StoreError>;

    /// Makes `host` the only writer until the lease is dropped or [lost](Lease::lost), or its
    /// process dies.
    ///
    /// The fence stays the same if `host` was the last owner, and rises otherwise. While another
    /// lease lives, this fails at once with [`StoreError::Locked`].
    async fn acquire(&self, session: &SessionId, host: &HostId) -> Result<Lease, StoreError>;

    /// Adds records at the end, in order.
    ///
    /// Fails with [`StoreError::Fenced`] unless `fence` belongs to the live lease. After any other
    /// failure, or a crash, some leading part of the batch may be stored, but never half a record.
    /// Nothing is stored twice, and nothing once the session has been acquired again.
    async fn append(
        &self,
        session: &SessionId,
        fence: Fence,
        batch: Batch,
    ) -> Result<(), StoreError>;

    /// Makes all earlier appends survive power loss. It may run beside an append, and must not
    /// hold that up. The default suits a store whose every append is durable.
    async fn sync(&self, _session: &SessionId, _fence: Fence) -> Result<(), StoreError> {
        Ok(())
    }

    /// Ends the lease of `fence`. A host calls it just before it drops the [`Lease`].
    ///
    /// After this and the drop, the session is free at once. After a bare drop it is free
    /// eventually. It leaves another fence's lease alone, and succeeds if the lease has ended
    /// already. The default suits a store that frees the session in the drop.
    async fn release(&self, _session: &SessionId, _fence: Fence) -> Result<(), StoreError> {
        Ok(())
    }

    /// Reads all records. It needs no lease, writes nothing, and never makes an owner fail.
    async fn read(&self, session: &SessionId) -> Result<Journal, StoreError>;

    /// Lists every session, in any order. One that is damaged hides no other.
    async fn list(&self) -> Result<Vec<Listed>, StoreError>;

    /// Removes the session, even a damaged one. Fails with [`StoreError::Locked`] while it is owned.
    async fn delete(&self, session: &SessionId) -> Result<(), StoreError>;

    /// Drops a session's damaged parts, and says where the original is kept.
    /// `None` means that there was nothing to repair, which suits a store that cannot be damaged.
    async fn repair(&self, _session: &SessionId) -> Result<Option<String>, StoreError> {
        Ok(None)
    }

    /// The same store, if it can read from a position and keep checkpoints. Without that, every
    /// read of a session takes its whole journal.
    fn seekable(&self) -> Option<&dyn SeekableJournal> {
        None
    }

    /// The same store, if it can filter and page its list. Without that, every page takes the
    /// whole list.
    fn indexed(&self) -> Option<&dyn IndexedJournal> {
        None
    }

    /// The same store, if it can keep the bytes of attachments. Without that, they are refused.
    fn attachments(&self) -> Option<&dyn AttachmentStore> {
        None
    }
}

// `automock` would panic at the optional parts, in every test that sets no expectation for them.
#[cfg(feature = "mocks")]
mockall::mock! {
    /// A mock of [`JournalStore`], which has none of the optional parts.
    #[derive(Debug)]
    pub JournalStore {}

    #[async_trait]
    impl JournalStore for JournalStore {
        async fn create(
            &self,
            session: &SessionId,
            first: String,
            summary: &Summary,
        ) -> Result<bool, StoreError>;
        async fn acquire(&self, session: &SessionId, host: &HostId) -> Result<Lease, StoreError>;
        async fn append(
            &self,
            session: &SessionId,
            fence: Fence,
            batch: Batch,
        ) -> Result<(), StoreError>;
        async fn sync(&self, session: &SessionId, fence: Fence) -> Result<(), StoreError>;
        async fn release(&self, session: &SessionId, fence: Fence) -> Result<(), StoreError>;
        async fn read(&self, session: &SessionId) -> Result<Journal, StoreError>;
        async fn list(&self) -> Result<Vec<Listed>, StoreError>;
        async fn delete(&self, session: &SessionId) -> Result<(), StoreError>;
        async fn repair(&self, session: &SessionId) -> Result<Option<String>, StoreError>;
    }
}

/// Finds the sessions that need an owner, without listing all. A store that several hosts share
/// offers this, so that each can take up what another has left.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait DueSessions: Send + Sync {
    /// The sessions with no live lease whose latest [`Summary::due_ms`] is at most `now_ms`, in
    /// any order. A host asks this twice a second.
    async fn due(&self, now_ms: u64) -> Result<Vec<SessionId>, StoreError>;
}

/// Ownership of one session. Dropping it unlocks the session: see [`JournalStore::release`].
pub struct Lease {
    fence: Fence,
    _guard: Box<dyn Any + Send + Sync>,
    loss: Box<dyn Fn() -> Loss + Send + Sync>,
}

type Loss = Pin<Box<dyn Future<Output = StoreError> + Send>>;

impl Lease {
    /// A lease that drops `guard` when it ends.
    pub fn new(fence: Fence, guard: impl Any + Send + Sync) -> Self {
        Self { fence, _guard: Box::new(guard), loss: Box::new(|| Box::pin(std::future::pending())) }
    }

    /// Makes it a lease that can end by itself. Each future of `loss` ends then, with the reason.
    #[must_use]
    pub fn lost_when<F>(self, loss: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = StoreError> + Send + 'static,
    {
        Self { loss: Box::new(move || Box::pin(loss())), ..self }
    }

    /// Ends if the lease is lost while it is held, as when it could not be renewed in time. Its
    /// holder must then stop all work on the session. The future does not keep the lease alive.
    pub fn lost(&self) -> impl Future<Output = StoreError> + Send + Unpin + use<> {
        (self.loss)()
    }

    /// The fence to append under.
    pub fn fence(&self) -> Fence {
        self.fence
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease").field("fence", &self.fence).finish_non_exhaustive()
    }
}

/// What one append writes.
#[derive(Clone)]
#[non_exhaustive]
pub struct Batch {
    /// Each is one JSON object on one line.
    pub records: Vec<String>,
    /// What must hold when the append returns.
    pub durability: Durability,
    /// The session's new summary, if it changed.
    pub summary: Option<Summary>,
}

impl Batch {
    /// A batch that leaves the summary as it is.
    pub fn new(records: Vec<String>, durability: Durability) -> Self {
        Self { records, durability, summary: None }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({} records, {:?})", self.records.len(), self.durability)
    }
}

/// What an append must survive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The death of this process.
    Written,
    /// Power loss, together with every earlier record.
    Synced,
}

/// What a list shows of a session. The host derives it from the journal.
// Stores keep it as JSON, so a new field needs `#[serde(default)]`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The session's title, if it has one yet.
    pub title: Option<String>,
    /// The folder that it works in.
    pub cwd: Utf8PathBuf,
    /// The kind of client that created it.
    pub source: String,
    /// When it last changed, in milliseconds since the Unix epoch.
    pub updated_ms: u64,
    /// Whether messages wait to be sent.
    pub has_queued_work: bool,
    /// Whether an approval or a question had no answer yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_pending_approvals: bool,
    /// From when it needs an owner although nobody asks for it: 0 while it has unfinished work,
    /// or the time at which the approval that it waits for runs out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due_ms: Option<u64>,
    /// Whether all that happened in it is that its provider refused every message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_began: bool,
    /// Whether it was still being written as a fork or an import. Only its journal says if it still is.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_draft: bool,
    /// The user whose it is. This never changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<UserId>,
    /// What its creator attached to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
    /// Its tokens, if the host says. Without this, counting them takes its journal.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spending: Option<Spending>,
    /// Which input ids it may have, if the host says. A store that keeps this makes a change to it
    /// durable no later than the records of its batch.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<InputFilter>,
}

/// One session of a list.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listed {
    /// The session.
    pub session: SessionId,
    /// Its summary, or `None` if that is unreadable. The host then reads the journal instead.
    pub summary: Option<Summary>,
}

impl Listed {
    /// A list entry.
    pub fn new(session: SessionId, summary: Option<Summary>) -> Self {
        Self { session, summary }
    }
}

/// A session's records, as read.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Journal {
    /// Every readable record, in order.
    pub records: Vec<String>,
    /// The fence of the latest owner.
    pub fence: Fence,
    /// Whether a lease was alive just before the records were read.
    pub owned: bool,
    /// The places that could not be read. A torn last record is not damage.
    pub damage: Vec<Damage>,
}

impl Journal {
    /// A journal without damage.
    pub fn new(records: Vec<String>, fence: Fence, owned: bool) -> Self {
        Self { records, fence, owned, damage: Vec::new() }
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal")
            .field("records", &self.records.len())
            .field("fence", &self.fence)
            .field("owned", &self.owned)
            .field("damage", &self.damage)
            .finish()
    }
}

/// A place in a journal that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{position}: {problem}")]
#[non_exhaustive]
pub struct Damage {
    /// Where it is, in the store's own terms.
    pub position: String,
    /// What is wrong. It never quotes the record.
    pub problem: String,
}

impl Damage {
    /// Damage at `position`.
    pub fn new(position: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { position: position.into(), problem: problem.into() }
    }
}

/// Why a store call failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no such session.
    #[error("no such session")]
    NotFound,
    /// Another lease is alive.
    #[error("the session is in use by {owner}")]
    #[non_exhaustive]
    Locked {
        /// Who has it, in words for a person.
        owner: String,
    },
    /// The fence does not belong to the live lease.
    #[error("the session is no longer owned under this fence")]
    Fenced,
    /// The journal must be repaired before it is written to.
    #[error("the journal is damaged at {0}")]
    Damaged(Damage),
    /// A newer turnkeep wrote the session. It was left untouched.
    #[error("the journal has format version {found}, and this turnkeep reads up to {supported}")]
    #[non_exhaustive]
    NewerFormat {
        /// The version of the stored session.
        found: u64,
        /// The newest version that can be read.
        supported: u64,
    },
    /// The storage itself failed. The text names the operation, the place and the cause.
    #[error("{0}")]
    Unavailable(String),
}

impl StoreError {
    /// A [`StoreError::Locked`].
    pub fn locked(owner: impl Into<String>) -> Self {
        Self::Locked { owner: owner.into() }
    }

    /// A [`StoreError::NewerFormat`].
    pub fn newer_format(found: u64, supported: u64) -> Self {
        Self::NewerFormat { found, supported }
    }
}
