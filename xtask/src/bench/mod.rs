//! Runs the benchmarks, all on release builds.

mod baseline;
mod contender;
pub mod memory;
pub mod peers;
mod report;
mod server;

use std::process::Command;

pub use self::contender::Programs;
use crate::commit::Commit;
use crate::error::{Error, Result, ensure};
use crate::workspace::{Scratch, Workspace};
use crate::{process, real};

/// All but the first are benchmarks of `tests/e2e`.
const GROUPS: [&str; 6] = ["run", "growth", "commands", "gateway", "repl", "postgres"];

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
    ensure(baseline.is_none() || groups.contains(&"run"), "only the group `run` takes a baseline")?;
    let baseline = baseline.map(|name| Commit::find(workspace, name)).transpose()?;
    // The system's temporary folder may be in memory, where a sync costs nothing.
    let scratch = Scratch::inside(&workspace.target)?;
    report::print_machine(&scratch.path);
    groups.into_iter().try_for_each(|group| match group {
        "run" => peers::run(workspace, &scratch.path, baseline.as_ref()),
        "postgres" => match real::postgres::locate() {
            Err(Error::Unavailable(why)) if only.is_none() => {
                println!("- PostgreSQL: not measured, as {why}");
                Ok(())
            }
            programs => {
                process::run(bench(workspace, group).env(real::postgres::VARIABLE, programs?))
            }
        },
        _ => process::run(&mut bench(workspace, group)),
    })
}

fn bench(workspace: &Workspace, name: &str) -> Command {
    workspace.cargo(&format!("bench --locked --quiet --package turnkeep-e2e --bench {name}"))
}
