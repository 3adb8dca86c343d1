//! Measures the peak resident memory of one process.
//!
//! A child starts with its parent's high-water mark, and the benchmark holds whole replies.
//! So a fresh, small process starts the program and reports what the kernel counted for it.

use std::process::Command;

use camino::Utf8Path;
use nix::sys::resource::{UsageWho, getrusage};

use crate::error::{Context, Result};
use crate::process::{self, Captured};

/// The hidden task that calls [`probe`].
pub const PROBE_TASK: &str = "probe-memory";

/// The probe's line on standard error starts with this.
const MARKER: &str = "peak MiB: ";

/// macOS counts in bytes, Linux in KiB.
const UNITS_PER_MIB: f64 = if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 };

/// Runs `command`, with only the variables that it sets, and returns its output and peak in MiB.
pub fn measure(command: &Command) -> Result<(Captured, f64)> {
    let mut probe = process::own_task(PROBE_TASK)?;
    probe.env_clear();
    let output = process::capture(&mut process::wrap(probe, command))?;
    let peak = output.stderr.rsplit_once(MARKER).and_then(|(_, peak)| peak.trim().parse().ok());
    let peak = peak.context(format!("cannot measure memory: {}", output.stderr))?;
    Ok((output, peak))
}

/// The reading for a program that does nothing. No reading can be much lower.
pub fn floor(home: &Utf8Path) -> Result<f64> {
    let idle = process::find_program("true").context("`true` is not on the PATH")?;
    Ok(measure(&process::clean_command(&idle, home))?.1)
}

/// Runs `program` as this process's only child, then prints its peak.
pub fn probe(program: &str, args: &[&str]) -> Result {
    process::run(Command::new(program).args(args))?;
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).context("cannot read resource usage")?;
    eprintln!("{MARKER}{}", usage.max_rss() as f64 / UNITS_PER_MIB);
    Ok(())
}
