//! The long runs. `docs/contributing.md` describes them.

use crate::error::Result;
use crate::isolation::Isolation;
use crate::real::postgres;
use crate::workspace::Workspace;
use crate::{process, test_suite};

const CARGO_BENCH: &str = "bench --locked --quiet --package turnkeep-e2e --bench soak";

/// Optimized, or a gateway is killed again before it has reopened its sessions.
const CARGO_TEST: &str = "test --locked --profile sim --package turnkeep-e2e --test e2e";

/// Builds the soak optimized, and runs it. It reads `args` itself.
pub fn run(workspace: &Workspace, args: &[&str]) -> Result {
    // Building may download crates, so it comes before the network is taken away.
    process::run(workspace.cargo(CARGO_BENCH).arg("--no-run"))?;
    let mut soak = workspace.cargo(CARGO_BENCH);
    soak.args(["--offline", "--"]).args(args);
    Isolation::detect().run("the soak", soak)
}

/// The long form of the tests that kill gateways on PostgreSQL, with what they print.
pub fn restarts(workspace: &Workspace) -> Result {
    process::run(workspace.cargo(CARGO_TEST).arg("--no-run"))?;
    let mut soak = workspace.cargo(CARGO_TEST);
    soak.args(["--offline", "--", "--ignored", "--nocapture", "--test-threads=1"])
        .args(["postgres::pickup::a_cut_turn", "postgres::soak::"])
        .env(postgres::VARIABLE, postgres::locate()?)
        .envs([("TURNKEEP_SOAK_CONVERSATIONS", "100"), ("TURNKEEP_SOAK_KILLS", "200")]);
    Isolation::detect().run("the soak of restarts", soak)
}

/// The long form of the test that kills a gateway on files.
pub fn kills(workspace: &Workspace) -> Result {
    process::run(workspace.cargo(test_suite::CARGO_TEST).arg("--no-run"))?;
    let mut soak = workspace.cargo(test_suite::CARGO_TEST);
    soak.args(["--test", "e2e", "--offline", "--", "--nocapture", "gateway::kills::"])
        .env("TURNKEEP_SOAK_KILLS", "5000");
    Isolation::detect().run("the soak of kills", soak)
}
