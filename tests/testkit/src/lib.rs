//! Fakes and scripted servers for testing against turnkeep.
#![warn(missing_docs)]

pub mod codex;
pub mod openai;
pub mod provider;
