//! Sessions and execution history in files, on Linux and macOS.
//! `docs/storage.md` and `docs/history.md` describe the formats.

mod disk;
mod history;
mod journal;

pub use history::FileHistory;
pub use journal::FileJournal;
