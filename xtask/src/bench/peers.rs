//! Times whole runs of the release binary beside its peers, against a server that answers at once.

use std::time::Duration;

use camino::Utf8Path;

use super::contender::Contender;
use super::server::{Api, Server};
use super::{memory, report};
use crate::error::{Error, Result};
use crate::isolation::Isolation;
use crate::workspace::Workspace;
use crate::{process, real, setup};

/// The hidden task that calls [`compare`].
pub const COMPARE_TASK: &str = "compare-with-peers";

pub const MEMORY_TARGET_MIB: f64 = 15.0;

const WARM_UP_ROUNDS: usize = 3;
const MEMORY_ROUNDS: usize = 5;

const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "one-shot prompt",
        api: Api::Chat,
        deltas: 10,
        rounds: 101,
        targets: &[("aichat", 0.5)],
    },
    Scenario {
        name: "20,000-delta reply",
        api: Api::Chat,
        deltas: 20_000,
        rounds: 21,
        targets: &[("aichat", 0.25), ("curl", 1.5)],
    },
    Scenario {
        name: "one-shot prompt on Responses",
        api: Api::Responses,
        deltas: 10,
        rounds: 21,
        targets: &[("codex", 1.0)],
    },
    Scenario {
        name: "20,000-delta reply on Responses",
        api: Api::Responses,
        deltas: 20_000,
        rounds: 11,
        targets: &[("codex", 1.0)],
    },
];

/// Builds and installs what is measured, then measures it with only loopback in reach.
pub fn run(workspace: &Workspace, home: &Utf8Path) -> Result {
    let isolation = Isolation::detect();
    let mut task = process::own_task(COMPARE_TASK)?;
    task.arg(home).arg(workspace.build_product("release")?);
    match real::codex::require_namespace(&isolation)
        .and_then(|()| setup::install_codex(workspace, real::codex::PINNED))
    {
        Ok(codex) => drop(task.arg(codex)),
        Err(Error::Unavailable(why)) => println!("- Codex is left out: {why}"),
        Err(error) => return Err(error),
    }
    isolation.run("the comparison", task)
}

/// Measures each scenario, and prints its table.
pub fn compare(home: &Utf8Path, product: &Utf8Path, codex: Option<&Utf8Path>) -> Result {
    println!("- A program that does nothing reads as {:.1} MiB", memory::floor(home)?);
    for scenario in SCENARIOS {
        let results = measure(scenario, &Contender::all(scenario.api, product, codex), home)?;
        println!("\n{}", report::table(scenario, &results));
    }
    Ok(())
}

pub struct Scenario {
    pub name: &'static str,
    pub api: Api,
    pub deltas: usize,
    /// Odd, so that the median is a time that was measured.
    pub rounds: usize,
    /// The most that turnkeep's time may be, as a multiple of each peer's.
    pub targets: &'static [(&'static str, f64)],
}

pub struct Measurement {
    pub contender: &'static str,
    pub version: String,
    /// Fastest first.
    pub times: Vec<Duration>,
    pub peak_mib: f64,
}

fn measure(
    scenario: &Scenario,
    contenders: &[Contender],
    home: &Utf8Path,
) -> Result<Vec<Measurement>> {
    let server = Server::start(scenario.api, scenario.deltas)?;
    let mut times = vec![Vec::new(); contenders.len()];
    for round in 0..WARM_UP_ROUNDS + scenario.rounds {
        // Taking turns, with a different one first each round, spreads noise evenly.
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            let time = contenders[index].time(&server, home)?;
            if round >= WARM_UP_ROUNDS {
                times[index].push(time);
            }
        }
    }
    let mut results = Vec::new();
    for (contender, mut times) in contenders.iter().zip(times) {
        let mut peak_mib: f64 = 0.0;
        for _ in 0..MEMORY_ROUNDS {
            peak_mib = peak_mib.max(contender.peak_mib(&server, home)?);
        }
        times.sort();
        let version = contender.version(home);
        results.push(Measurement { contender: contender.name(), version, times, peak_mib });
    }
    Ok(results)
}
