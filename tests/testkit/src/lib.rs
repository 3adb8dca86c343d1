//! Contract suites, fakes, fault injection and mocks for testing against turnkeep.
#![warn(missing_docs)]

pub mod codex;
pub mod contract;
pub mod faults;
#[cfg(feature = "mocks")]
pub mod mocks;
pub mod openai;
pub mod provider;
