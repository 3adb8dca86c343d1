//! A coverage-guided search for inputs that break the properties in `tests/fuzz`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::error::{Context, Error, Result, ensure};
use crate::process;
use crate::workspace::Workspace;

const PACKAGE: &str = "turnkeep-fuzz";
const DEFAULT_SECONDS: u32 = 600;

/// Cargo calls this in place of rustc for the workspace's own crates. Counting the branches of the
/// libraries too, or tracing comparisons, would slow every run. Cargo does not notice a change here.
const INSTRUMENT: &str = "#!/bin/sh
exec \"$@\" -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
-Cllvm-args=-simplifycfg-branch-fold-threshold=0
";

const OPTIONS: &str = "corpus -dict=dictionary -max_len=4096 -len_control=0 -timeout=30 \
    -entropic_scale_per_exec_time=1 -print_final_stats=1";

/// Fuzzes one parser, or each in turn, and fails if there was a finding.
pub fn run(workspace: &Workspace, args: &[&str]) -> Result {
    let (wanted, seconds) = match args {
        [wanted @ .., "--seconds", seconds] => (wanted, seconds.parse().or(Err(Error::Usage))?),
        wanted => (wanted, DEFAULT_SECONDS),
    };
    // To libFuzzer, no time at all means no limit.
    if wanted.len() > 1 || seconds == 0 {
        return Err(Error::Usage);
    }
    let mut parsers = parsers(workspace)?;
    if let [name] = wanted {
        let known = parsers.join(", ");
        parsers.retain(|parser| parser == name);
        ensure(!parsers.is_empty(), format!("there is no parser `{name}`; choose from {known}"))?;
    }

    let target = workspace.target.join("fuzz");
    let fuzzer = build(workspace, &target)?;
    let mut failed = Vec::new();
    for parser in parsers {
        if !search(&fuzzer, &target.join(&parser), &parser, seconds)? {
            failed.push(parser);
        }
    }
    ensure(failed.is_empty(), format!("there are findings for {}", failed.join(", ")))
}

fn parsers(workspace: &Workspace) -> Result<Vec<String>> {
    let folder = workspace.root.join("tests/fuzz/src/parsers");
    let entries = folder.read_dir_utf8().context(format!("cannot list {folder}"))?.flatten();
    let names = entries.filter_map(|entry| entry.path().file_stem().map(str::to_owned));
    let mut names: Vec<String> = names.filter(|name| name != "mod").collect();
    names.sort();
    Ok(names)
}

fn build(workspace: &Workspace, target: &Utf8Path) -> Result<Utf8PathBuf> {
    let wrapper = target.join("instrument");
    fs::create_dir_all(target)
        .and_then(|()| fs::write(&wrapper, INSTRUMENT))
        .and_then(|()| fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)))
        .context(format!("cannot write {wrapper}"))?;
    let version = process::read(&mut workspace.cargo("--version --verbose"))?;
    let host = version.lines().find_map(|line| line.strip_prefix("host: "));
    let host = host.context("cargo does not name its host")?;
    // With a target named, build scripts get none of the flags.
    let mut cargo = workspace.cargo("build --locked --profile sim --package");
    cargo.args([PACKAGE, "--target", host, "--target-dir", target.as_str()]);
    process::run(cargo.env("RUSTFLAGS", "--cfg fuzzing").env("RUSTC_WORKSPACE_WRAPPER", wrapper))?;
    Ok(target.join(host).join("sim").join(PACKAGE))
}

/// Whether the properties held. `folder` keeps the corpus for the next search.
fn search(fuzzer: &Utf8Path, folder: &Utf8Path, parser: &str, seconds: u32) -> Result<bool> {
    let log = folder.join("log");
    let file = fs::create_dir_all(folder).and_then(|()| fs::File::create(&log));
    let mut command = Command::new(fuzzer);
    command.args(OPTIONS.split(' ')).arg(format!("-max_total_time={seconds}"));
    command.current_dir(folder).stderr(file.context(format!("cannot write {log}"))?);

    println!("{parser}: searching for {seconds} s");
    let (started, cpu_before) = (Instant::now(), children_cpu()?);
    let held = command.status().context(format!("cannot start {fuzzer}"))?.success();
    let (wall, cpu) = (started.elapsed(), children_cpu()? - cpu_before);

    let report = fs::read(&log).context(format!("cannot read {log}"))?;
    let report = String::from_utf8_lossy(&report);
    let runs = report.lines().find_map(|it| it.strip_prefix("stat::number_of_executed_units:"));
    let runs = runs.map_or("no", str::trim);
    let verdict = if held { "no finding".to_owned() } else { format!("a finding, in {log}") };
    println!("{parser}: {runs} runs in {wall:.0?}, with {cpu:.0?} of CPU: {verdict}");
    Ok(held)
}

fn children_cpu() -> Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).context("cannot read the CPU time")?;
    let micros = (usage.user_time() + usage.system_time()).num_microseconds();
    Ok(Duration::from_micros(micros.unsigned_abs()))
}
