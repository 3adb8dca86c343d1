//! The providers, models and stores that come with turnkeep, one cargo feature each.
//!
//! This crate is internal. Depend on `turnkeep`, which re-exports its stable parts.
#![doc(hidden)]

#[cfg(feature = "demo")]
pub mod demo;

#[cfg(feature = "fs")]
pub mod fs;

#[cfg(feature = "memory")]
pub mod memory;

#[cfg(feature = "openai")]
pub mod openai;

#[cfg(test)]
#[cfg(any(feature = "fs", feature = "memory"))]
mod store_checks;
