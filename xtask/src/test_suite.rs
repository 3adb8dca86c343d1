//! Runs the workspace's tests.

use std::fs;

use crate::error::{Context, Result};
use crate::isolation::Isolation;
use crate::process;
use crate::skips::{LOG_VARIABLE, Skips};
use crate::workspace::{Scratch, Workspace};

/// Every run of tests begins with these words, so that all of them share one build.
pub const CARGO_TEST: &str = "test --workspace --all-features --locked";

/// Runs the unit, end-to-end and doc tests, and collects the skips that they log.
/// `args` go to `cargo test`.
pub fn run(
    workspace: &Workspace,
    isolation: &Isolation,
    args: &[&str],
    skips: &mut Skips,
) -> Result {
    // Building may download crates, so it comes before the network is taken away.
    process::run(workspace.cargo(CARGO_TEST).arg("--no-run"))?;

    let scratch = Scratch::new()?;
    let log = scratch.path.join("skips");
    fs::write(&log, "").context(format!("cannot create {log}"))?;
    let mut tests = workspace.cargo(CARGO_TEST);
    tests.args(["--offline", "--no-fail-fast"]).args(args).env(LOG_VARIABLE, &log);
    isolation.run("the tests", tests)?;
    skips.add(&fs::read_to_string(&log).context(format!("cannot read {log}"))?);
    Ok(())
}
