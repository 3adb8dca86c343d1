//! Times whole runs of the release binary beside its peers, against a server that answers at once.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use super::contender::{Contender, Programs};
use super::memory;
use super::report::{self, Measurement, Scenario};
use super::server::{Api, Server};
use crate::error::{Context, Error, Result};
use crate::isolation::Isolation;
use crate::workspace::{PRODUCT, Workspace};
use crate::{process, real, setup};

/// The hidden task that calls [`compare`].
pub const COMPARE_TASK: &str = "compare-with-peers";

const WARM_UP_ROUNDS: usize = 3;
const MEMORY_ROUNDS: usize = 5;
/// Two builds of one program differ by little, so telling them apart takes this many times the rounds.
const BASELINE_ROUNDS_FACTOR: usize = 3;

pub(super) const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "one-shot prompt",
        api: Api::Chat,
        deltas: 10,
        most_mib: 12.0,
        rounds: 101,
        targets: &[("aichat", 0.5)],
    },
    Scenario {
        name: "20,000-delta reply",
        api: Api::Chat,
        deltas: 20_000,
        most_mib: 15.0,
        rounds: 21,
        targets: &[("aichat", 0.25), ("curl", 1.5)],
    },
    Scenario {
        name: "20,000-delta reply in padded chunks",
        api: Api::PaddedChat,
        deltas: 20_000,
        most_mib: 15.0,
        rounds: 21,
        targets: &[("aichat", 0.25), ("curl", 1.5)],
    },
    Scenario {
        name: "20,000-delta reply on Anthropic's API",
        api: Api::Anthropic,
        deltas: 20_000,
        most_mib: 15.0,
        rounds: 21,
        targets: &[("curl", 1.5)],
    },
    Scenario {
        name: "one-shot prompt on Responses",
        api: Api::Responses,
        deltas: 10,
        most_mib: 12.0,
        rounds: 21,
        targets: &[("codex", 1.0)],
    },
    Scenario {
        name: "20,000-delta reply on Responses",
        api: Api::Responses,
        deltas: 20_000,
        most_mib: 15.0,
        rounds: 11,
        targets: &[("codex", 1.0)],
    },
];

/// Builds and installs what is measured, then measures it with only loopback in reach.
pub fn run(workspace: &Workspace, home: &Utf8Path, baseline: Option<&Utf8Path>) -> Result {
    let isolation = Isolation::detect();
    let baseline = baseline.map(|built| install(built, &home.join("old"))).transpose()?;
    let product = install(&workspace.build_product("release")?, &home.join("new"))?;
    let codex = match real::codex::require_namespace(&isolation)
        .and_then(|()| setup::install_codex(workspace, real::codex::PINNED))
    {
        Err(Error::Unavailable(why)) => {
            println!("- Codex is left out: {why}");
            None
        }
        installed => Some(installed?),
    };
    let mut task = process::own_task(COMPARE_TASK)?;
    task.arg(home).args(Programs { product, baseline, codex }.into_args());
    isolation.run("the comparison", task)
}

/// Copies a binary into `folder`. The file that a linker has just written is slower to start than
/// its copy, and users run a copy.
fn install(binary: &Utf8Path, folder: &Utf8Path) -> Result<Utf8PathBuf> {
    let copy = folder.join(PRODUCT);
    fs::create_dir_all(folder)
        .and_then(|()| fs::copy(binary, &copy))
        .context(format!("cannot write {copy}"))?;
    Ok(copy)
}

/// Measures each scenario, and prints its table.
pub fn compare(home: &Utf8Path, programs: &Programs) -> Result {
    println!("- A program that does nothing reads as {:.1} MiB", memory::floor(home)?);
    let factor = if programs.baseline.is_some() { BASELINE_ROUNDS_FACTOR } else { 1 };
    for scenario in SCENARIOS {
        let scenario = Scenario { rounds: scenario.rounds * factor, ..*scenario };
        let results = measure(&scenario, &Contender::all(scenario.api, programs), home)?;
        println!("\n{}", report::table(&scenario, &results));
    }
    Ok(())
}

fn measure(
    scenario: &Scenario,
    contenders: &[Contender],
    home: &Utf8Path,
) -> Result<Vec<Measurement>> {
    let server = Server::start(scenario.api, scenario.deltas)?;
    let mut times = vec![Vec::new(); contenders.len()];
    for round in 0..WARM_UP_ROUNDS + scenario.rounds {
        for index in turns(round, contenders.len()) {
            let time = contenders[index].time(&server, home)?;
            if round >= WARM_UP_ROUNDS {
                times[index].push(time);
            }
        }
    }
    let mut results = Vec::new();
    for (contender, times) in contenders.iter().zip(times) {
        let mut peak_mib: f64 = 0.0;
        for _ in 0..MEMORY_ROUNDS {
            peak_mib = peak_mib.max(contender.peak_mib(&server, home)?);
        }
        let version = contender.version(home);
        results.push(Measurement { contender: contender.name(), version, times, peak_mib });
    }
    Ok(results)
}

/// The order of one round. Who is first, and who follows whom, both vary, to spread noise evenly.
fn turns(round: usize, contenders: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..contenders).collect();
    order.rotate_left(round % contenders);
    if round / contenders % 2 == 1 {
        order.reverse();
    }
    order
}
