//! Sessions in files, on Linux and macOS. `docs/storage.md` describes the format.

mod disk;
mod journal;

pub use journal::FileJournal;
