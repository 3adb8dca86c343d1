//! What the gateway costs: an acknowledgement, many streams, many watchers, and many idle sessions.
#![allow(clippy::unwrap_used)]

mod acknowledgement;
mod audience;
mod client;
mod crowd;
mod database;
mod figures;
mod idle;
mod journal_size;
mod paced_model;
mod serve;
mod silence;
mod sse;
mod streaming;
#[path = "../commands/targets.rs"]
mod targets;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::figures::{percentile_ms, scaled};

/// Enough for both ends of every stream, and no more than macOS allows.
const DESCRIPTORS: u64 = 10_240;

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
        streaming::on_files().await;
    }
    if is_chosen("postgres") {
        streaming::on_postgres().await;
    }
    if is_chosen("sse") {
        sse::measure().await;
    }
    if is_chosen("crowd") {
        crowd::measure().await;
    }
    if is_chosen("closing") {
        crowd::measure_after_closing().await;
    }
    if is_chosen("audience") {
        audience::measure().await;
    }
    if is_chosen("silence") {
        silence::measure().await;
    }
    if is_chosen("journal") {
        journal_size::measure().await;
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

fn memory_at_most(what: &str, mib: Option<f64>, target: f64) {
    match mib {
        Some(mib) => targets::at_most(what, mib, target),
        None => println!("- {what}: not measured, as this system has no /proc"),
    }
}
