//! The end-to-end tests that need a real Codex.

use std::process::Command;

use crate::error::{Error, Result, ensure};
use crate::isolation::Isolation;
use crate::skips::Skips;
use crate::test_suite::CARGO_TEST;
use crate::workspace::Workspace;
use crate::{process, setup};

/// The version that every change is tested against.
pub const PINNED: &str = "0.177.3";

/// Every version that the adapter is known to work with.
pub const VERSIONS: &[&str] = &[PINNED, "0.157.1", "0.147.0"];

/// The module of the tests, which a plain `cargo test` ignores.
const MODULE: &str = "codex_real::";

/// Runs the tests on each version, going on after a failure. Here nothing may be skipped.
pub fn run_all(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    let mut failures = Vec::new();
    for version in VERSIONS {
        println!("\n== Codex {version}");
        if let Err(error) = run(workspace, isolation, version, filter) {
            failures.push(format!("Codex {version}: {error}"));
        }
    }
    if !failures.is_empty() {
        return Err(Error::Failed(failures.join("\n")));
    }
    println!("passed on Codex {}", VERSIONS.join(", "));
    Ok(())
}

/// Runs the tests on [`PINNED`], or adds to `skips` why it cannot. `filter` may match none.
pub fn run_or_skip(
    workspace: &Workspace,
    isolation: &Isolation,
    filter: Option<&str>,
    skips: &mut Skips,
) -> Result {
    if filter.is_some() && !has_tests(workspace, filter)? {
        return Ok(());
    }
    match run(workspace, isolation, PINNED, filter) {
        Err(Error::Unavailable(why)) => skips.add(&format!("real codex: {why}")),
        outcome => outcome?,
    }
    Ok(())
}

/// Installs `version` if need be, and runs on it the tests whose names contain `filter`.
pub fn run(
    workspace: &Workspace,
    isolation: &Isolation,
    version: &str,
    filter: Option<&str>,
) -> Result {
    if let Isolation::Unavailable(why) = isolation {
        let why = why.replace('\n', " ");
        return Err(Error::Unavailable(format!("Codex only runs in a network namespace ({why})")));
    }
    ensure(has_tests(workspace, filter)?, "no test against Codex has such a name")?;
    let mut tests = tests(workspace, filter);
    tests.env("TURNKEEP_TEST_CODEX", setup::install_codex(workspace, version)?);
    tests.env("CARGO_NET_OFFLINE", "true");
    isolation.run("the tests against Codex", tests)
}

/// This also builds them, which may need the network.
fn has_tests(workspace: &Workspace, filter: Option<&str>) -> Result<bool> {
    let list = process::read(tests(workspace, filter).arg("--list"))?;
    Ok(list.lines().any(|name| name.starts_with(MODULE)))
}

fn tests(workspace: &Workspace, filter: Option<&str>) -> Command {
    let mut command = workspace.cargo(CARGO_TEST);
    command.args(["--test", "e2e", "--", "--ignored", filter.unwrap_or(MODULE)]);
    command
}
