//! What a gateway holds, as `/proc` tells it.

use std::time::{Duration, Instant};
use std::{fmt, fs};

use camino::Utf8Path;

/// Longer than the runtime keeps an idle thread.
const STEADY: Duration = Duration::from_secs(12);
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(PartialEq)]
pub struct Footprint {
    /// Resident or swapped out, without the program's own code.
    pub memory_kib: u64,
    pub descriptors: usize,
    pub threads: u64,
    /// Its children, zombies included, and any orphan that still works in a session's folder.
    pub processes: Vec<String>,
}

impl Footprint {
    pub fn of(gateway: u32, sessions: &Utf8Path) -> Self {
        let number = |field| status(gateway, field).expect("the gateway is gone").parse().unwrap();
        let is_orphan = |pid| {
            let folder = fs::read_link(format!("/proc/{pid}/cwd"));
            pid != gateway && folder.is_ok_and(|folder| folder.starts_with(sessions))
        };
        let left = processes().filter(|pid| is_child(*pid, gateway) || is_orphan(*pid));
        let describe = |pid| Some(format!("{} ({})", status(pid, "Name")?, status(pid, "State")?));
        Self {
            memory_kib: number("RssAnon") + number("VmSwap"),
            descriptors: fs::read_dir(format!("/proc/{gateway}/fd")).unwrap().count(),
            threads: number("Threads"),
            processes: left.filter_map(describe).collect(),
        }
    }

    /// Measures until the figures have stopped changing.
    pub fn when_steady(measure: impl Fn() -> Vec<Self>) -> Vec<Self> {
        let start = Instant::now();
        let (mut latest, mut changed) = (measure(), start);
        while changed.elapsed() < STEADY {
            assert!(start.elapsed() < PATIENCE, "an idle gateway keeps changing");
            std::thread::sleep(Duration::from_millis(500));
            let now = measure();
            if now != latest {
                (latest, changed) = (now, Instant::now());
            }
        }
        latest
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { memory_kib, descriptors, threads, processes } = self;
        write!(f, "{memory_kib} KiB, {descriptors} descriptors, {threads} threads, ")?;
        write!(f, "{} children", processes.len())
    }
}

pub fn children(parent: u32) -> impl Iterator<Item = u32> {
    processes().filter(move |pid| is_child(*pid, parent))
}

fn is_child(pid: u32, parent: u32) -> bool {
    status(pid, "PPid") == Some(parent.to_string())
}

fn processes() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// The first word of a field, unless the process is gone.
fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    value.split_whitespace().next().map(str::to_owned)
}
