//! Execution history: every command's output, for any number of readers to page.
//!
//! ```
//! # #[cfg(feature = "memory")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use std::sync::Arc;
//! use turnkeep::adapters::memory::MemoryHistory;
//! use turnkeep::history::{History, Item, Scope, Update};
//!
//! let history = History::new(Arc::new(MemoryHistory::new()));
//! let (scope, id, now_ms) = (Scope::new("demo".parse()?, "/src".into()), "build".parse()?, 0);
//! let start = Update::start("make", "/src");
//! history.record(&scope, &id, start, now_ms).await?;
//! history.record(&scope, &id, Update::Append("oñ🦀k".into()), now_ms).await?;
//!
//! let item = Item::new(id).page_bytes(4);
//! let first = history.read(&scope, item.clone(), now_ms).await?;
//! let second = history.read(&scope, item.cursor(first.next_cursor), now_ms).await?;
//! assert_eq!([first.text, second.text], ["oñ", "🦀"]);
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "memory"))]
//! # fn main() {}
//! ```

mod reading;
mod turns;
mod writing;

use std::fmt;
use std::sync::Arc;

use turnkeep_domain::client::{Error, ErrorKind};
use turnkeep_domain::history::Record;
#[doc(inline)]
pub use turnkeep_domain::history::{
    Activity, Changes, Execution, Item, Limits, Observation, Observed, Page, Scope, Source, Status,
    Update,
};
use turnkeep_ports::ExecutionId;
use turnkeep_ports::history::{HistoryStore, StoreError};

use self::turns::Turns;

/// How often a call starts over because another process changed the scope under it.
const ATTEMPTS: usize = 16;

/// Records commands in a [`HistoryStore`], and pages their output.
///
/// It caches nothing, so a session can move between processes, and any process can read. The caller
/// supplies the time, in milliseconds since the Unix epoch.
#[derive(Clone)]
pub struct History {
    store: Arc<dyn HistoryStore>,
    limits: Limits,
    turns: Arc<Turns>,
}

impl History {
    /// A history with the default limits.
    pub fn new(store: Arc<dyn HistoryStore>) -> Self {
        Self { store, limits: Limits::default(), turns: Arc::default() }
    }

    /// Sets how much is kept, and for how long.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The record under `id`, even if it has expired.
    async fn stored(&self, scope: &Scope, id: &ExecutionId) -> Result<Option<Record>, Error> {
        let metadata = self.store.metadata(scope, id).await.map_err(unavailable)?;
        metadata.as_deref().map(Record::decode).transpose()
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History").field("limits", &self.limits).finish_non_exhaustive()
    }
}

fn unavailable(error: StoreError) -> Error {
    Error::new(ErrorKind::StorageUnavailable, error.to_string())
}
