//! Settings in, a host out. Nothing else in this crate names a concrete adapter.
//!
//! Each adapter is behind its cargo feature, and settings that need one that is off are an error.
#![cfg_attr(
    not(feature = "cli"),
    allow(unused, irrefutable_let_patterns, reason = "some adapters may be left out")
)]

mod host;
mod project;
mod provider;
mod storage;
mod tools;

pub(crate) use self::host::{host, host_builder};
pub(crate) use self::storage::Storage;
