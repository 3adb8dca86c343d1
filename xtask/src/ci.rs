//! Every check that a change must pass, cheapest first.

use std::time::Instant;

use crate::error::{Context, Error, Result, ensure};
use crate::isolation::Isolation;
use crate::skips::Skips;
use crate::workspace::{PRODUCT, Workspace};
use crate::{
    api, commit, install, layers, outside, process, real, scripts, setup, sim, sim_mutants,
    test_suite,
};

type Step = fn(&mut Run<'_>) -> Result;

const STEPS: &[(&str, Step)] = &[
    ("format", |run| run.cargo_tool("fmt", "--all --check")),
    ("clippy", |run| {
        run.cargo_tool("clippy", "--workspace --all-targets --all-features --locked -- -D warnings")
    }),
    ("scripts", |run| scripts::check(run.workspace)),
    ("check", |run| check_each_feature(run.workspace)),
    ("layers", |run| layers::run(run.workspace)),
    ("docs", |run| build_docs(run.workspace)),
    ("api", |run| api::run(run.workspace, commit::RELEASE)),
    ("tests", |run| test_suite::run(run.workspace, &run.isolation, &[], &mut run.skips)),
    ("outside", |run| outside::run(run.workspace)),
    ("install", |run| install::run(run.workspace)),
    ("sim", |run| sim::run(run.workspace, &[])),
    ("sim mutants", |run| sim_mutants::run(run.workspace)),
    ("real codex", |run| {
        real::codex::run(run.workspace, &run.isolation, real::codex::PINNED, None)
    }),
    ("real acp", |run| real::acp::run(run.workspace, &run.isolation, None)),
    ("real acp: Gemini CLI", |run| real::acp::GEMINI.run(run.workspace, &run.isolation, None)),
    ("real acp: Claude", |run| real::acp::CLAUDE.run(run.workspace, &run.isolation, None)),
    ("real anthropic", |run| real::anthropic::run(run.workspace, &run.isolation, None)),
    ("real clients", |run| real::clients::run(run.workspace, &run.isolation, None)),
    ("real web", |run| real::web::run(run.workspace, &run.isolation, None)),
    ("real mcp", |run| real::mcp::run(run.workspace, &run.isolation, None)),
    ("real postgres", |run| real::postgres::run(run.workspace, &run.isolation, None)),
    ("real deployment", |run| real::deployment::run(run.workspace, &run.isolation, None)),
    ("real llama", |run| real::llama::run(run.workspace, &run.isolation, &setup::Llama::locate()?)),
];

/// The steps that find most faults, and need nothing but Rust.
pub const QUICK: &[&str] = &["format", "clippy", "layers", "tests"];

/// Runs the steps that `names` has, or all if it is empty, until one fails. A step whose tools are
/// missing is skipped and named at the end.
pub fn run(workspace: &Workspace, names: &[&str]) -> Result {
    let known: Vec<&str> = STEPS.iter().map(|(name, _)| *name).collect();
    for name in names {
        let choices = known.join(", ");
        ensure(known.contains(name), format!("there is no step `{name}`; choose from {choices}"))?;
    }
    let is_wanted = |(name, _): &&(&str, Step)| names.is_empty() || names.contains(name);
    let steps: Vec<_> = STEPS.iter().filter(is_wanted).collect();
    let mut run = Run { workspace, isolation: Isolation::detect(), skips: Skips::default() };
    let mut passed = 0;
    for (name, step) in &steps {
        println!("\n== {name}");
        let started = Instant::now();
        match step(&mut run) {
            Ok(()) => passed += 1,
            Err(Error::Unavailable(why)) => run.skips.add(&format!("{name}: {why}")),
            failure => return failure.context(name),
        }
        println!("{name} took {} s", started.elapsed().as_secs());
    }
    println!("\n== summary\nnetwork: {}", run.isolation);
    run.skips.report()?;
    println!("steps: {passed} passed, 0 failed, {} skipped", steps.len() - passed);
    Ok(())
}

struct Run<'a> {
    workspace: &'a Workspace,
    isolation: Isolation,
    skips: Skips,
}

impl Run<'_> {
    /// Runs a cargo subcommand that a minimal toolchain lacks.
    fn cargo_tool(&self, tool: &str, args: &str) -> Result {
        if !process::capture(self.workspace.cargo(tool).arg("--version"))?.status.success() {
            return Err(Error::Unavailable(format!(
                "no `cargo {tool}`; run `rustup component add rustfmt clippy`"
            )));
        }
        process::run(&mut self.workspace.cargo(&format!("{tool} {args}")))
    }
}

/// A workspace build unites all features, which hides one that only compiles beside another.
fn check_each_feature(workspace: &Workspace) -> Result {
    process::run(&mut workspace.cargo("check --workspace --locked"))?;
    let features = workspace.features_of(PRODUCT)?.iter().map(String::as_str);
    for feature in [""].into_iter().chain(features) {
        println!("{PRODUCT} with features [{feature}]");
        let mut check = workspace.cargo("check --locked --no-default-features");
        process::run(check.args(["--package", PRODUCT, "--features", feature]))?;
    }
    Ok(())
}

fn build_docs(workspace: &Workspace) -> Result {
    let mut doc = workspace.cargo("doc --workspace --all-features --no-deps --locked");
    process::run(doc.env("RUSTDOCFLAGS", "-D warnings"))
}
