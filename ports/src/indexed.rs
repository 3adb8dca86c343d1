//! The optional part of a journal store that makes a page of sessions cost what it returns.

use std::cmp::Ordering;

use async_trait::async_trait;
use camino::Utf8PathBuf;

use crate::journal::{StoreError, Summary};
use crate::{SessionId, UserId};

/// Lists some of the sessions, without reading the rest.
#[async_trait]
pub trait IndexedJournal: Send + Sync {
    /// The first `limit` sessions that `filter` admits and whose places come after `after`, in the
    /// order of those places. Fewer mean that there are no more.
    ///
    /// Each has its latest summary, or `None` if that is unreadable.
    async fn list_page(
        &self,
        filter: &ListFilter,
        after: Option<ListPlace>,
        limit: usize,
    ) -> Result<Vec<(ListPlace, Option<Summary>)>, StoreError>;

    /// The same store, if it can narrow a list by [`ListFilter::words`].
    #[doc(hidden)]
    fn word_index(&self) -> Option<&dyn WordIndex> {
        None
    }
}

#[cfg(feature = "mocks")]
mockall::mock! {
    /// A mock of [`IndexedJournal`].
    #[derive(Debug)]
    pub IndexedJournal {}

    #[async_trait]
    impl IndexedJournal for IndexedJournal {
        async fn list_page(
            &self,
            filter: &ListFilter,
            after: Option<ListPlace>,
            limit: usize,
        ) -> Result<Vec<(ListPlace, Option<Summary>)>, StoreError>;
    }
}

/// A cache of each session's words, which a host fills as it searches.
#[doc(hidden)]
#[async_trait]
pub trait WordIndex: Send + Sync {
    /// Notes the words that the session had at `place`. They say nothing once it has moved on.
    async fn put_words(&self, place: &ListPlace, words: Vec<String>) -> Result<(), StoreError>;
}

/// Which sessions to list. The default admits all.
///
/// Later versions add conditions. A store that ignores one is slower but still right, since the
/// host checks each session that it is given.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListFilter {
    /// Only those that work in this folder.
    pub cwd: Option<Utf8PathBuf>,
    /// Only those that this kind of client created.
    pub source: Option<String>,
    /// Only those whose id begins with this.
    pub id_prefix: Option<SessionId>,
    /// Only this user's.
    pub owner: Option<UserId>,
    /// Only those that have a pending approval, or only those that have none.
    pub needs_approval: Option<bool>,
    /// Only those that may have, for each of these, a word that begins so. No summary tells that.
    #[doc(hidden)]
    pub words: Vec<String>,
}

impl ListFilter {
    /// Whether a session meets every condition.
    pub fn admits(&self, session: &SessionId, summary: &Summary) -> bool {
        let Self { cwd, source, id_prefix, owner, needs_approval, words: _ } = self;
        cwd.as_ref().is_none_or(|cwd| *cwd == summary.cwd)
            && source.as_ref().is_none_or(|source| *source == summary.source)
            && owner.as_ref().is_none_or(|owner| Some(owner) == summary.owner.as_ref())
            && needs_approval.is_none_or(|needs| needs == summary.has_pending_approvals)
            && id_prefix.as_ref().is_none_or(|start| session.as_str().starts_with(start.as_str()))
    }
}

/// Where a session stands in a list: the latest changed first, and then by the bytes of the id.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListPlace {
    /// That of its summary.
    pub updated_ms: u64,
    /// The session.
    pub session: SessionId,
}

impl ListPlace {
    /// A place.
    pub fn new(updated_ms: u64, session: SessionId) -> Self {
        Self { updated_ms, session }
    }
}

impl Ord for ListPlace {
    fn cmp(&self, other: &Self) -> Ordering {
        other.updated_ms.cmp(&self.updated_ms).then_with(|| self.session.cmp(&other.session))
    }
}

impl PartialOrd for ListPlace {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
