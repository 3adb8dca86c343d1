//! Measures the release binary beside its peers, against a server that answers at once.

mod contender;
pub mod memory;
mod report;
mod server;

use std::process::Command;
use std::time::Duration;

use self::contender::Contender;
use self::server::Server;
use crate::error::{Error, Result};
use crate::workspace::{Scratch, Workspace};
use crate::{process, real};

/// All but the first are benchmarks of `tests/e2e`.
const GROUPS: [&str; 5] = ["run", "commands", "gateway", "repl", "postgres"];

const WARM_UP_ROUNDS: usize = 3;
const MEMORY_ROUNDS: usize = 5;
const MEMORY_TARGET_MIB: f64 = 15.0;

const SCENARIOS: &[Scenario] = &[
    Scenario { name: "one-shot prompt", deltas: 10, rounds: 101, targets: &[("aichat", 0.75)] },
    Scenario {
        name: "20,000-delta reply",
        deltas: 20_000,
        rounds: 21,
        targets: &[("aichat", 0.25), ("curl", 3.0)],
    },
];

/// Measures one group, or all of them, and prints the figures.
/// A missed target is reported, not a failure: times depend on the machine.
pub fn run(workspace: &Workspace, only: Option<&str>) -> Result {
    let groups: Vec<&str> =
        GROUPS.into_iter().filter(|group| only.is_none_or(|name| name == *group)).collect();
    if groups.is_empty() {
        return Err(Error::Usage);
    }
    // The system's temporary folder may be in memory, where a sync costs nothing.
    let scratch = Scratch::inside(&workspace.target)?;
    report::print_machine(&scratch.path);
    groups.into_iter().try_for_each(|group| match group {
        "run" => compare_with_peers(workspace, &scratch),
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

fn compare_with_peers(workspace: &Workspace, scratch: &Scratch) -> Result {
    let contenders = Contender::all(workspace.build_product("release")?);
    report::print_programs(&contenders, memory::floor(&scratch.path)?);
    for scenario in SCENARIOS {
        let results = measure(scenario, &contenders, scratch)?;
        println!("\n{}", report::table(scenario, &results));
    }
    Ok(())
}

struct Scenario {
    name: &'static str,
    deltas: usize,
    /// Odd, so that the median is a time that was measured.
    rounds: usize,
    /// The most that turnkeep's time may be, as a multiple of each peer's.
    targets: &'static [(&'static str, f64)],
}

struct Measurement {
    contender: &'static str,
    /// Fastest first.
    times: Vec<Duration>,
    peak_mib: f64,
}

fn measure(
    scenario: &Scenario,
    contenders: &[Contender],
    scratch: &Scratch,
) -> Result<Vec<Measurement>> {
    let server = Server::start(scenario.deltas)?;
    let mut times = vec![Vec::new(); contenders.len()];
    for round in 0..WARM_UP_ROUNDS + scenario.rounds {
        // Taking turns, with a different one first each round, spreads noise evenly.
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            let time = contenders[index].time(&server, &scratch.path)?;
            if round >= WARM_UP_ROUNDS {
                times[index].push(time);
            }
        }
    }
    let mut results = Vec::new();
    for (contender, mut times) in contenders.iter().zip(times) {
        let mut peak_mib: f64 = 0.0;
        for _ in 0..MEMORY_ROUNDS {
            peak_mib = peak_mib.max(contender.peak_mib(&server, &scratch.path)?);
        }
        times.sort();
        results.push(Measurement { contender: contender.name(), times, peak_mib });
    }
    Ok(results)
}
