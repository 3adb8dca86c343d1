//! Tries the largest limits, then runs the gateway under random use and watches it for growth.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agent;
mod chat;
mod footprint;
mod limits;
mod model;
#[path = "../../tests/e2e/limits/rig.rs"]
mod rig;
mod rounds;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/e2e/support"]
mod support {
    pub mod gateway;
    pub mod peer;
    pub mod sandbox;
    pub mod session;
}
mod users;

use std::process::ExitCode;
use std::time::Duration;

const USAGE: &str = "usage: cargo xtask soak [limits [WORD] | gateway] [--seconds N] [--seed S]";

struct Options {
    only: Option<String>,
    word: Option<String>,
    seconds: u32,
    seed: u64,
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if args == [agent::SUBCOMMAND] {
        agent::serve();
        return ExitCode::SUCCESS;
    }
    let Some(Options { only, word, seconds, seed }) = Options::parse(args) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    if !cfg!(target_os = "linux") {
        eprintln!("the soak needs Linux, for its /proc and its limit on memory");
        return ExitCode::FAILURE;
    }
    let is_chosen = |part: &str| only.as_deref().is_none_or(|only| only == part);
    if is_chosen("limits") {
        println!("The limits");
        limits::run(&word.unwrap_or_default());
    }
    if is_chosen("gateway") {
        println!("The gateway, with --seconds {seconds} --seed {seed}");
        rounds::run(Duration::from_secs(seconds.into()), seed);
    }
    ExitCode::SUCCESS
}

impl Options {
    fn parse(args: Vec<String>) -> Option<Self> {
        let mut options = Self { only: None, word: None, seconds: 600, seed: fastrand::u64(..) };
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            match arg.as_str() {
                "limits" | "gateway" if options.only.is_none() => options.only = Some(arg),
                "--seconds" => options.seconds = args.next()?.parse().ok().filter(|n| *n > 0)?,
                "--seed" => options.seed = args.next()?.parse().ok()?,
                _ if options.only.as_deref() == Some("limits") && options.word.is_none() => {
                    options.word = Some(arg);
                }
                _ => return None,
            }
        }
        Some(options)
    }
}
