//! The built-in tools, and the choice of tools for a session.
//!
//! A built-in tool reaches its session only through a [`SessionHandle`], which the host implements.

mod arguments;
mod client;
mod config;
mod confinement;
mod executions;
#[cfg(feature = "files")]
mod files;
mod handle;
mod terminal;

pub(crate) use self::config::{ToolConfig, ToolContext};
pub(crate) use self::confinement::{holds_home, secret_variables};
pub(crate) use self::handle::{CommandWatcher, SessionHandle, session_closed};
