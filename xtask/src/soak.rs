//! The largest limits, and then the gateway under random use. `docs/contributing.md` describes both.

use crate::error::Result;
use crate::isolation::Isolation;
use crate::process;
use crate::workspace::Workspace;

const CARGO_BENCH: &str = "bench --locked --quiet --package turnkeep-e2e --bench soak";

/// Builds the soak optimized, and runs it. It reads `args` itself.
pub fn run(workspace: &Workspace, args: &[&str]) -> Result {
    // Building may download crates, so it comes before the network is taken away.
    process::run(workspace.cargo(CARGO_BENCH).arg("--no-run"))?;
    let mut soak = workspace.cargo(CARGO_BENCH);
    soak.args(["--offline", "--"]).args(args);
    Isolation::detect().run("the soak", soak)
}
