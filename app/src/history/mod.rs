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

mod copying;
mod reading;
mod store;
mod writing;

#[doc(inline)]
pub use turnkeep_domain::history::{
    Activity, Changes, Execution, Item, Limits, Observation, Observed, Page, Scope, Source, Status,
    Update,
};

pub(crate) use self::copying::KeptOutput;
#[cfg(feature = "gateway")]
pub(crate) use self::reading::mark_lost;
pub use self::store::History;
