//! The tests that need Node.js. `cargo xtask real clients` installs their packages and runs them.

mod ag_ui;
mod ai_sdk;
mod editors;

use crate::support::node::{Talker, pasted, restart, with_node};
use crate::support::sandbox::Sandbox;

fn sandbox() -> Sandbox {
    with_node(crate::gateway::rig::sandbox(), "TURNKEEP_TEST_CLIENT_MODULES")
}
