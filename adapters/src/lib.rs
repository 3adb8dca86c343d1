//! The providers, models and stores that come with turnkeep, one cargo feature each.
//!
//! This crate is internal. Depend on `turnkeep`, which re-exports each adapter's whole module: what
//! is `pub` and not hidden in one is stable.
#![doc(hidden)]

#[cfg(feature = "acp")]
pub mod acp;

#[cfg(any(feature = "acp", feature = "codex", feature = "openai"))]
mod api_error;

#[cfg(feature = "codex")]
pub mod codex;

#[cfg(feature = "demo")]
pub mod demo;

#[cfg(feature = "fs")]
pub mod fs;

#[cfg(any(feature = "acp", feature = "codex", feature = "terminal"))]
mod guard;

#[cfg(feature = "memory")]
pub mod memory;

#[cfg(feature = "openai")]
pub mod openai;

#[cfg(feature = "postgres")]
pub mod postgres;

#[cfg(any(feature = "acp", feature = "codex"))]
mod program;

#[cfg(any(feature = "acp", feature = "codex"))]
mod rpc;

#[cfg(feature = "terminal")]
pub mod terminal;

#[cfg(test)]
#[cfg(any(feature = "fs", feature = "memory"))]
mod store_helpers;
