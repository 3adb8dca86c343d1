//! The deterministic simulation. `docs/simulation.md` describes it.

use crate::error::Result;
use crate::process;
use crate::workspace::Workspace;

/// The name of its package and of its binary.
pub const PACKAGE: &str = "turnkeep-sim";

/// Builds it optimized, and runs it. It reads `args` itself.
pub fn run(workspace: &Workspace, args: &[&str]) -> Result {
    let mut cargo = workspace.cargo("run --quiet --locked --profile sim --package");
    process::run(cargo.args([PACKAGE, "--"]).args(args))
}
