//! Runs the benchmarks, all on release builds.

mod baseline;
mod contender;
pub mod layout;
pub mod memory;
pub mod peers;
mod report;
mod server;

use std::process::Command;

pub use self::contender::Programs;
use crate::commit::Commit;
use crate::error::{Error, Result};
use crate::workspace::{Scratch, Workspace, built_executable};
use crate::{process, real};

/// All but the first are benchmarks of `tests/e2e`.
const GROUPS: [&str; 7] = ["run", "growth", "reads", "commands", "gateway", "repl", "postgres"];

/// Tells those benchmarks where the baseline's binary is.
const BASELINE_VARIABLE: &str = "TURNKEEP_BENCH_BASELINE";

/// Tells the group `postgres` where the gateway's benchmark is, to run that on its server.
const GATEWAY_VARIABLE: &str = "TURNKEEP_BENCH_GATEWAY";

/// Measures one group, or all of them, and prints the figures.
/// A missed target is reported, not a failure: times depend on the machine.
pub fn run(workspace: &Workspace, args: &[&str]) -> Result {
    let (baseline, only) = match *args {
        [] => (None, None),
        [group] => (None, Some(group)),
        ["--baseline", commit] => (Some(commit), None),
        ["--baseline", commit, group] | [group, "--baseline", commit] => {
            (Some(commit), Some(group))
        }
        _ => return Err(Error::Usage),
    };
    let groups: Vec<&str> =
        GROUPS.into_iter().filter(|group| only.is_none_or(|name| name == *group)).collect();
    if groups.is_empty() {
        return Err(Error::Usage);
    }
    let baseline = baseline.map(|name| Commit::find(workspace, name)).transpose()?;
    // The system's temporary folder may be in memory, where a sync costs nothing.
    let scratch = Scratch::inside(&workspace.target)?;
    report::print_machine(&scratch.path);
    let baseline = baseline.map(|commit| {
        println!("- Baseline: {}", commit.id);
        baseline::binary(workspace, &commit)
    });
    let baseline = baseline.transpose()?;
    for group in groups {
        if group == "run" {
            peers::run(workspace, &scratch.path, baseline.as_deref())?;
            continue;
        }
        let mut command = bench(workspace, group);
        match &baseline {
            Some(binary) => command.env(BASELINE_VARIABLE, binary),
            None => command.env_remove(BASELINE_VARIABLE),
        };
        if group == "postgres" || group == "reads" {
            match real::postgres::locate() {
                // `reads` says itself which of its scenarios it then leaves out.
                Err(Error::Unavailable(_)) if group == "reads" => {}
                Err(Error::Unavailable(why)) if only.is_none() => {
                    println!("- PostgreSQL: not measured, as {why}");
                    continue;
                }
                programs => _ = command.env(real::postgres::VARIABLE, programs?),
            }
        }
        if group == "postgres" {
            let mut gateway = bench(workspace, "gateway");
            command.env(GATEWAY_VARIABLE, built_executable(gateway.arg("--no-run"), "gateway")?);
        }
        process::run(&mut command)?;
    }
    Ok(())
}

fn bench(workspace: &Workspace, name: &str) -> Command {
    workspace.cargo(&format!("bench --locked --quiet --package turnkeep-e2e --bench {name}"))
}
