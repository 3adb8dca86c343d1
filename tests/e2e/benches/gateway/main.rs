//! What the gateway costs: an acknowledgement, many streams, and many idle sessions.
#![allow(clippy::unwrap_used)]

mod acknowledgement;
mod client;
mod idle;
mod paced_model;
mod serve;
mod streaming;
#[path = "../commands/targets.rs"]
mod targets;

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Enough for both ends of every stream, and no more than macOS allows.
const DESCRIPTORS: u64 = 8192;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let limit = getrlimit(Resource::Nofile);
    let current = Some(limit.maximum.map_or(DESCRIPTORS, |most| most.min(DESCRIPTORS)));
    setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
    if scaled(1_000) != 1_000 {
        println!("The sizes are scaled down, so these figures say nothing about the targets.");
    }
    if is_chosen("acknowledgement") {
        acknowledgement::measure().await;
    }
    if is_chosen("streaming") {
        streaming::measure().await;
    }
    if is_chosen("idle") {
        idle::measure().await;
    }
}

/// Whether the command line names this part, or names none.
fn is_chosen(part: &str) -> bool {
    let mut names = std::env::args().skip(1).filter(|name| !name.starts_with('-')).peekable();
    names.peek().is_none() || names.any(|name| part.contains(&name))
}

/// `size`, divided by `TURNKEEP_BENCH_DIVISOR`.
fn scaled(size: usize) -> usize {
    size.div_ceil(std::env::var("TURNKEEP_BENCH_DIVISOR").map_or(1, |text| text.parse().unwrap()))
}

fn percentile_ms(times: &mut [Duration], percent: usize) -> f64 {
    let place = (times.len() * percent / 100).min(times.len() - 1);
    times.select_nth_unstable(place).1.as_secs_f64() * 1000.0
}

fn memory_at_most(what: &str, mib: Option<f64>, target: f64) {
    match mib {
        Some(mib) => targets::at_most(what, mib, target),
        None => println!("- {what}: not measured, as this system has no /proc"),
    }
}
