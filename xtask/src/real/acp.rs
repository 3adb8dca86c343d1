//! The end-to-end tests that need an agent built on the official SDK of the Agent Client Protocol.

use std::process::Command;

use crate::error::{Error, Result, ensure};
use crate::isolation::Isolation;
use crate::skips::Skips;
use crate::test_suite::CARGO_TEST;
use crate::workspace::Workspace;
use crate::{process, setup};

/// The module of the tests, which a plain `cargo test` ignores.
const MODULE: &str = "acp::real::";

/// Installs the SDK if need be, and runs the tests whose names contain `filter`.
pub fn run(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    let names = names(workspace, filter)?;
    ensure(!names.is_empty(), "no test against the ACP agent has such a name")?;
    let mut tests = ignored_tests(workspace);
    tests.arg("--exact").args(names);
    tests.env("TURNKEEP_TEST_ACP_MODULES", setup::install_acp_sdk(workspace)?);
    tests.env("CARGO_NET_OFFLINE", "true");
    isolation.run("the tests against the ACP agent", tests)
}

/// Runs the tests, or adds to `skips` why it cannot. `filter` may match none.
pub fn run_or_skip(
    workspace: &Workspace,
    isolation: &Isolation,
    filter: Option<&str>,
    skips: &mut Skips,
) -> Result {
    if names(workspace, filter)?.is_empty() {
        return Ok(());
    }
    match run(workspace, isolation, filter) {
        Err(Error::Unavailable(why)) => skips.add(&format!("real acp: {why}")),
        outcome => outcome?,
    }
    Ok(())
}

/// A filter alone would also pick other modules' ignored tests, and count a contract's skips as
/// passed. This also builds the tests, which may need the network.
fn names(workspace: &Workspace, filter: Option<&str>) -> Result<Vec<String>> {
    let list = process::read(ignored_tests(workspace).args(["--list", filter.unwrap_or(MODULE)]))?;
    let names = list.lines().filter_map(|line| line.strip_suffix(": test"));
    let ours = names.filter(|name| name.starts_with(MODULE) && !name.ends_with("::skipped"));
    Ok(ours.map(str::to_owned).collect())
}

fn ignored_tests(workspace: &Workspace) -> Command {
    let mut command = workspace.cargo(CARGO_TEST);
    command.args(["--test", "e2e", "--", "--ignored"]);
    command
}
