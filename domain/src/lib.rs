//! The pure core of turnkeep. It knows no clock, file, socket or wire format.
//!
//! This crate is internal. Depend on `turnkeep` or `turnkeep-ports`, which re-export its stable parts.
#![doc(hidden)]

pub mod attachment;
pub mod client;
pub mod command;
pub mod command_prefix;
pub mod conversation;
mod escapes;
pub mod expense;
pub mod failure;
pub mod history;
pub mod ids;
pub mod journal;
pub mod limits;
pub mod machine;
pub mod notices;
pub mod output;
pub mod params;
pub mod past;
pub mod provider;
mod provider_style;
pub mod redaction;
pub mod rejection;
pub mod routing;
pub mod schema;
mod side_prompts;
pub mod state;
pub mod support;
pub mod surrogates;
