//! Writes the gateway's JSON Schema.

use crate::error::Result;
use crate::process;
use crate::test_suite::CARGO_TEST;
use crate::workspace::Workspace;

/// The test that compares the schema also writes it, so the product exports nothing for this.
pub fn run(workspace: &Workspace) -> Result {
    let mut test = workspace.cargo(CARGO_TEST);
    process::run(test.args(["--lib", "gateway::schema"]).env("TURNKEEP_WRITE_SCHEMA", "1"))
}
