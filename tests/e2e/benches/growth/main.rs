//! What a session's length costs: in opening it again, and in each further event.
#![allow(clippy::unwrap_used)]

mod driver;
mod puppet;
#[path = "../commands/targets.rs"]
#[allow(dead_code, reason = "no figure here has a lower bound")]
mod targets;

use std::time::{Duration, Instant};

use camino::Utf8Path;
use turnkeep::SessionId;

use crate::driver::{Driver, Kind, TurnTimes};
use crate::targets::at_most;

const TURNS: [usize; 2] = [1_000, 10_000];
const REOPENINGS: usize = 11;
const COMPARED_TURNS: usize = 101;

const TARGET_REOPEN_MS: f64 = 50.0;
const TARGET_REOPEN_MULTIPLE: f64 = 12.0;
/// No rise at all, with room for noise.
const TARGET_COST_MULTIPLE: f64 = 1.1;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // The system's temporary folder may be in memory, where a sync costs nothing.
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let root = Utf8Path::from_path(home.path()).unwrap();
    let sessions = [grow(root, TURNS[0]).await, grow(root, TURNS[1]).await];

    let [short, long] = reopen_ms(root, &sessions).await;
    at_most(&format!("reopening {} turns, in ms", TURNS[0]), short, TARGET_REOPEN_MS);
    let what = format!("reopening {} turns ({long:.0} ms), as a multiple of that", TURNS[1]);
    at_most(&what, long / short, TARGET_REOPEN_MULTIPLE);

    for kind in [Kind::Agent, Kind::Model] {
        compare_turns(root, kind, &sessions[1]).await;
    }
}

async fn grow(root: &Utf8Path, turns: usize) -> SessionId {
    let mut driver = Driver::open(root, Kind::Agent, None).await;
    for _ in 0..turns {
        driver.turn().await;
    }
    driver.close().await
}

/// From a new host to a snapshot and a subscription. Taking turns spreads noise evenly.
async fn reopen_ms(root: &Utf8Path, sessions: &[SessionId; 2]) -> [f64; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..REOPENINGS {
        for (session, times) in sessions.iter().zip(&mut times) {
            let start = Instant::now();
            let driver = Driver::open(root, Kind::Agent, Some(session)).await;
            times.push(start.elapsed());
            driver.close().await;
        }
    }
    times.map(|times| median_us(times) / 1000.0)
}

async fn compare_turns(root: &Utf8Path, kind: Kind, long: &SessionId) {
    let mut drivers =
        [Driver::open(root, kind, None).await, Driver::open(root, kind, Some(long)).await];
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..COMPARED_TURNS {
        for (driver, times) in drivers.iter_mut().zip(&mut times) {
            times.push(driver.turn().await);
        }
    }
    for driver in drivers {
        driver.close().await;
    }
    let compare = |what: &str, part: fn(&TurnTimes) -> Duration| {
        let [new, long] = times.each_ref().map(|turns| median_us(turns.iter().map(part).collect()));
        let at = format!("{new:.1} µs in a new session, {long:.1} µs after {} turns", TURNS[1]);
        (format!("{kind:?}, {what} ({at}), as a multiple"), long / new)
    };
    let (what, multiple) = compare("a delta", |turn| turn.delta);
    at_most(&what, multiple, TARGET_COST_MULTIPLE);
    let (what, multiple) = compare("a turn with its syncs", |turn| turn.whole);
    match kind {
        Kind::Agent => at_most(&what, multiple, TARGET_COST_MULTIPLE),
        Kind::Model => println!("- {what}: {multiple:.2}, since its request holds every turn"),
    }
}

fn median_us(mut times: Vec<Duration>) -> f64 {
    let middle = times.len() / 2;
    times.select_nth_unstable(middle).1.as_secs_f64() * 1e6
}
