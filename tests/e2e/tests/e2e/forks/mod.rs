//! Forks, switches of provider, exports, imports and searches.

mod context;
mod crashes;
pub mod export;
mod gateway;
pub mod search;
mod switching;

use crate::support::sandbox::Sandbox;

/// The new session's id.
#[track_caller]
pub fn fork(sandbox: &Sandbox, id: &str, flags: &[&str]) -> String {
    sandbox.run(&[&["fork", id], flags].concat()).ok().stdout.trim().to_owned()
}
