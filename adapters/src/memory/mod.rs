//! Sessions and execution history in memory.

mod history;
mod journal;

pub use history::MemoryHistory;
pub use journal::MemoryJournal;
