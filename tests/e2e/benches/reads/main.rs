//! What a read costs as a session or a store grows, and what one reader costs the others.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod attachment;
mod continuing;
mod crowd;
mod database;
mod forking;
mod journal;
mod listing;
mod long_session;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/e2e/support/peer.rs"]
mod peer;
mod program;
mod search;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/e2e/postgres/server.rs"]
mod server;
mod stalled;
#[allow(dead_code)]
#[path = "../commands/targets.rs"]
mod targets;
mod tenfold;

use std::time::Duration;

use turnkeep_testkit::openai::{Reply, ScriptedServer};

use self::program::Program;

type Scenario = fn(&Program);

const ON_FILES: [(&str, Scenario); 7] = [
    ("tenfold", tenfold::measure),
    ("fork", forking::measure),
    ("search", search::measure),
    ("attachment", attachment::measure),
    ("crowd", crowd::measure),
    ("long", long_session::measure),
    ("continue", continuing::measure),
];
const ON_POSTGRES: [(&str, Scenario); 2] =
    [("listing", listing::measure), ("stalled", stalled::measure)];

fn main() {
    if !std::path::Path::new("/proc/self/status").exists() {
        return println!("- reads: not measured, as this system has no /proc");
    }
    if scaled(1_000) != 1_000 {
        println!("The sizes are scaled down, so these figures say nothing about the targets.");
    }
    let model = ScriptedServer::start().unwrap();
    model.set_fallback(|_| Reply::text(journal::tokens()));
    let programs = Program::all(&model.base_url());
    let run = |scenarios: &[(&str, Scenario)]| {
        for (_, measure) in scenarios.iter().filter(|(name, _)| is_chosen(name)) {
            programs.iter().for_each(measure);
        }
    };
    run(&ON_FILES);
    match std::env::var_os("TURNKEEP_TEST_POSTGRES") {
        Some(_) => run(&ON_POSTGRES),
        None => println!("- reads on PostgreSQL: not measured, as no server was named"),
    }
}

/// Whether the command line names this scenario, or names none.
fn is_chosen(scenario: &str) -> bool {
    let mut names = std::env::args().skip(1).filter(|name| !name.starts_with('-')).peekable();
    names.peek().is_none() || names.any(|name| name == scenario)
}

/// `size`, divided by `TURNKEEP_BENCH_DIVISOR`.
fn scaled(size: usize) -> usize {
    size.div_ceil(std::env::var("TURNKEEP_BENCH_DIVISOR").map_or(1, |text| text.parse().unwrap()))
}

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// What something cost once.
#[derive(Clone, Copy)]
struct Cost {
    ms: f64,
    peak_mib: f64,
}

impl Cost {
    /// The medians for a small and a large case, which take turns to spread noise evenly.
    fn of_both<T>(cases: &[T; 2], rounds: usize, measure: impl Fn(&T) -> Self) -> [Self; 2] {
        let costs: Vec<[Self; 2]> = (0..rounds).map(|_| cases.each_ref().map(&measure)).collect();
        [0, 1].map(|case| Self {
            ms: median(costs.iter().map(|round| round[case].ms)),
            peak_mib: median(costs.iter().map(|round| round[case].peak_mib)),
        })
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} ms and {:.1} MiB", self.ms, self.peak_mib)
    }
}
