//! Every end-to-end test, in one binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod openai_adapter;
mod wire_cases;
