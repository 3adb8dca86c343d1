//! The providers, models and stores that come with turnkeep, one cargo feature each.
//!
//! This crate is internal. Depend on `turnkeep`, which re-exports each adapter's whole module: what
//! is `pub` and not hidden in one is stable.
#![doc(hidden)]

#[cfg(feature = "acp")]
pub mod acp;

#[cfg(feature = "anthropic")]
pub mod anthropic;

#[cfg(feature = "codex")]
pub mod codex;

#[cfg(feature = "demo")]
pub mod demo;

#[cfg(feature = "fs")]
pub mod fs;

#[cfg(feature = "mcp")]
pub mod mcp;

#[cfg(feature = "memory")]
pub mod memory;

#[cfg(feature = "openai")]
pub mod openai;

#[cfg(feature = "postgres")]
pub mod postgres;

#[cfg(feature = "terminal")]
pub mod terminal;

mod shared;
