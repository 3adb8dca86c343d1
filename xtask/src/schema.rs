//! Writes the gateway's JSON Schema, and the JavaScript client's types.

use crate::error::Result;
use crate::test_suite::CARGO_TEST;
use crate::workspace::Workspace;
use crate::{process, scripts};

/// The test that compares the schema also writes it, so the product exports nothing for this.
pub fn run(workspace: &Workspace) -> Result {
    let mut test = workspace.cargo(CARGO_TEST);
    test.args(["--lib", "--", "gateway::schema", "gateway::typescript"]);
    process::run(test.env("TURNKEEP_WRITE_SCHEMA", "1"))?;
    scripts::declare(workspace, &workspace.root.join(scripts::TYPES))
}
