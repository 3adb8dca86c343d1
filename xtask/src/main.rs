//! The project's tasks, run as `cargo xtask TASK`. `docs/contributing.md` describes them.

mod api;
mod bench;
mod ci;
mod commit;
mod error;
mod fuzz;
mod install;
mod isolation;
mod layers;
mod outside;
mod process;
mod real;
mod schema;
mod scripts;
mod setup;
mod sim;
mod sim_mutants;
mod skips;
mod soak;
mod test_suite;
mod workspace;

use std::process::ExitCode;

use crate::error::{Error, Result};
use crate::isolation::Isolation;
use crate::skips::Skips;
use crate::workspace::Workspace;

const USAGE: &str = "\
usage: cargo xtask TASK

  quick          format, clippy, layers, and the tests that need no other program
  ci [STEP...]   every check that a change must pass, or those named
  test [FILTER]  only the tests
  layers         only the layering check
  scripts        only the checks of the JavaScript
  outside        build and test a crate outside the checkout that embeds turnkeep
  install        install the binary from a git URL and from the packages, and run a turn with each
  api [COMMIT]   check the public API, and that programs written against COMMIT still compile
  fuzz [PARSER]  fuzz each parser, or one; takes --seconds N
  soak           try the largest limits, then watch the gateway for growth under random use; takes --seconds N and --seed S
  soak kills     kill a gateway on files 5,000 times, while clients retry
  soak restarts  kill two gateways on PostgreSQL 200 times, under 100 conversations
  schema         write docs/gateway.schema.json and the JavaScript client's types
  layout         write app/layout.ld, which orders the release binary's code
  sim            the delivery simulation; takes --seeds N, --seed S or --mutants
  real codex     the tests against a real Codex, on three versions; takes a FILTER too
  real acp       the tests against five real ACP agents, and one on the ACP SDK; takes a FILTER too
  real anthropic the official Anthropic SDK, reading the scripted server
  real clients   the tests in which the AI SDK, AG-UI and acpx are the clients; takes a FILTER too
  real web       the tests of the page in Chromium, and of its client; takes a FILTER too
  screenshot     make the README's picture of the page again
  real mcp       the tests against MCP's conformance suite and servers; takes a FILTER too
  real postgres  the tests against a real PostgreSQL; takes a FILTER too
  real deployment
                 the deployment guide, with real nginx and PostgreSQL
  real llama     a conversation with a real llama-server
  setup llama    install that server and a small model for it
  setup semver-checks
                 install the tool that `api COMMIT` needs
  bench [--baseline COMMIT] [GROUP]
                 time and memory of the release binary; the groups are run, growth, reads, commands, gateway, repl and postgres;
                 with a baseline, run, reads, gateway and postgres also measure that commit's binary";

fn main() -> ExitCode {
    let args: Vec<String> =
        std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    match run(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(if matches!(error, Error::Usage) { 2 } else { 1 })
        }
    }
}

fn run(args: &[&str]) -> Result {
    match args {
        ["quick"] => ci::run(&Workspace::load()?, ci::QUICK),
        ["ci", steps @ ..] => ci::run(&Workspace::load()?, steps),
        ["test", args @ ..] => {
            let (workspace, isolation) = (Workspace::load()?, Isolation::detect());
            let mut skips = Skips::default();
            test_suite::run(&workspace, &isolation, args, &mut skips)?;
            let filter = args.first().copied().filter(|first| !first.starts_with('-'));
            real::run_or_skip(&workspace, &isolation, filter, &mut skips)?;
            skips.report()
        }
        ["layers"] => layers::run(&Workspace::load()?),
        ["scripts"] => scripts::check(&Workspace::load()?),
        ["outside"] => outside::run(&Workspace::load()?),
        ["install"] => install::run(&Workspace::load()?),
        ["api"] => api::check_surface(&Workspace::load()?),
        ["api", commit] => api::run(&Workspace::load()?, commit),
        ["fuzz", args @ ..] => fuzz::run(&Workspace::load()?, args),
        ["soak", "kills"] => soak::kills(&Workspace::load()?),
        ["soak", "restarts"] => soak::restarts(&Workspace::load()?),
        ["soak", args @ ..] => soak::run(&Workspace::load()?, args),
        ["layout"] => bench::layout::write(&Workspace::load()?),
        ["schema"] => schema::run(&Workspace::load()?),
        ["sim", "--mutants"] => sim_mutants::run(&Workspace::load()?),
        ["sim", args @ ..] => sim::run(&Workspace::load()?, args),
        ["real", "codex", filter @ ..] if filter.len() <= 1 => {
            real::codex::run_all(&Workspace::load()?, &Isolation::detect(), filter.first().copied())
        }
        ["real", "acp", filter @ ..] if filter.len() <= 1 => {
            real::acp::run_all(&Workspace::load()?, &Isolation::detect(), filter.first().copied())
        }
        ["real", "anthropic"] => {
            real::anthropic::run(&Workspace::load()?, &Isolation::detect(), None)
        }
        ["real", "deployment"] => {
            real::deployment::run(&Workspace::load()?, &Isolation::detect(), None)
        }
        ["real", "clients", filter @ ..] if filter.len() <= 1 => {
            real::clients::run(&Workspace::load()?, &Isolation::detect(), filter.first().copied())
        }
        ["real", "web", filter @ ..] if filter.len() <= 1 => {
            real::web::run(&Workspace::load()?, &Isolation::detect(), filter.first().copied())
        }
        ["screenshot"] => real::web::screenshot(&Workspace::load()?, &Isolation::detect()),
        ["real", "mcp", filter @ ..] if filter.len() <= 1 => {
            real::mcp::run(&Workspace::load()?, &Isolation::detect(), filter.first().copied())
        }
        ["real", "postgres", filter @ ..] if filter.len() <= 1 => {
            real::postgres::run(&Workspace::load()?, &Isolation::detect(), filter.first().copied())
        }
        ["real", "llama"] => {
            let llama = setup::Llama::locate()?;
            real::llama::run(&Workspace::load()?, &Isolation::detect(), &llama)
        }
        ["setup", "llama"] => setup::Llama::install(),
        ["setup", "semver-checks"] => setup::semver_checks::install(&Workspace::load()?),
        ["bench", args @ ..] => bench::run(&Workspace::load()?, args),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }

        // Parts of the tasks above that need a process of their own.
        [real::llama::DRIVE_TASK, product, server, model] => {
            let llama = setup::Llama { server: server.into(), model: model.into() };
            real::llama::drive(product.into(), &llama)
        }
        [bench::peers::COMPARE_TASK, home, product, baseline, codex] => bench::peers::compare(
            home.as_ref(),
            &bench::Programs::from_args(product, baseline, codex),
        ),
        [bench::memory::PROBE_TASK, program, args @ ..] => bench::memory::probe(program, args),

        _ => Err(Error::Usage),
    }
}
