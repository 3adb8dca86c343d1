//! A deterministic simulation of the delivery rules. `docs/simulation.md` describes it.

mod campaign;
mod clients;
mod config;
mod coverage;
mod env;
mod host;
mod oracle;
mod provider;
mod store;
mod words;
mod world;

use std::process::ExitCode;
use std::time::Instant;

use crate::campaign::{Campaign, replay};

const USAGE: &str = "usage: cargo xtask sim [--seeds N | --seed S | --mutants]";

/// The seeds of a full run, in which every fault and situation has to occur.
const FULL_RUN: u64 = 2000;

/// How much of a failure's trace a run of many seeds prints.
const TRACE_TAIL: usize = 60;

#[derive(Debug, PartialEq, Eq)]
enum Task {
    Seeds(u64),
    Replay(u64),
}

fn main() -> ExitCode {
    let args: Vec<String> =
        std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let has_passed = match parse(&args.join(" ")) {
        Ok(Task::Seeds(seeds)) => run_seeds(seeds),
        Ok(Task::Replay(seed)) => show(seed, usize::MAX),
        Err(problem) => {
            eprintln!("error: {problem}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn parse(args: &str) -> Result<Task, String> {
    let number = |text: &str| {
        text.replace([',', '_'], "").parse().map_err(|_| format!("`{text}` is not a whole number"))
    };
    match args.replace('=', " ").split_whitespace().collect::<Vec<_>>()[..] {
        [] => Ok(Task::Seeds(FULL_RUN)),
        ["--seeds", count] => match number(count)? {
            0 => Err("a run needs at least one seed".to_owned()),
            count => Ok(Task::Seeds(count)),
        },
        ["--seed", seed] => number(seed).map(Task::Replay),
        _ => Err(format!("cannot make sense of `{args}`")),
    }
}

fn run_seeds(seeds: u64) -> bool {
    let started = Instant::now();
    let Campaign { coverage, failures } = Campaign::run(seeds);
    let seconds = started.elapsed().as_secs_f64();
    if let Some(&first) = failures.values().flatten().min() {
        show(first, TRACE_TAIL);
        for (invariant, broken) in &failures {
            let (count, lowest) = (broken.len(), &broken[..broken.len().min(5)]);
            println!("{invariant} is broken by {count} of {seeds} seeds, first by {lowest:?}");
        }
        return false;
    }
    let counts = coverage.counts();
    for row in counts.chunks(3) {
        let cells = row.iter().map(|(name, count)| format!("{count:>9} {name:<24}"));
        println!("{}", cells.collect::<String>().trim_end());
    }
    let missed: Vec<&str> = counts.iter().filter(|it| it.1 == 0).map(|it| it.0.as_str()).collect();
    if seeds >= FULL_RUN && !missed.is_empty() {
        println!("no invariant broke, but these never occurred: {}", missed.join(", "));
        return false;
    }
    println!("{seeds} seeds passed in {seconds:.1} s");
    true
}

/// Prints the settings of `seed`, its last `lines`, and how it ended.
fn show(seed: u64, lines: usize) -> bool {
    let (trace, verdict) = replay(seed);
    let (settings, steps) = trace.split_at(trace.len().min(2));
    let (skipped, steps) = steps.split_at(steps.len().saturating_sub(lines));
    println!("{}", settings.join("\n"));
    if !skipped.is_empty() {
        println!("({} earlier lines)", skipped.len());
    }
    println!("{}\n", steps.join("\n"));
    match &verdict {
        Ok(()) => println!("seed {seed} passed"),
        Err(violation) => {
            println!(
                "seed {seed} breaks {violation}\nreplay it with: cargo xtask sim --seed {seed}"
            )
        }
    }
    verdict.is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_may_be_written_in_the_usual_ways() {
        for args in ["--seeds 200000", "--seeds=200_000", " --seeds  200,000"] {
            assert_eq!(parse(args), Ok(Task::Seeds(200_000)));
        }
        assert_eq!(parse("--seed 0"), Ok(Task::Replay(0)));
    }

    #[test]
    fn a_run_that_would_check_nothing_is_refused() {
        for args in ["--seeds 0", "--seeds", "--seeds many", "--seed -1", "--seed 1 --seeds 2"] {
            assert!(parse(args).is_err(), "{args}");
        }
    }
}
