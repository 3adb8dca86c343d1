//! Contract suites, fakes and scripted servers for testing against turnkeep.
#![warn(missing_docs)]

pub mod codex;
pub mod contract;
pub mod openai;
pub mod provider;
