//! Runs of the product against real servers and agents, one module each.

pub mod acp;
pub mod anthropic;
pub mod clients;
pub mod codex;
pub mod deployment;
pub mod llama;
pub mod mcp;
pub mod postgres;
mod product;
mod server;
mod suite;
pub mod web;

use self::suite::Suite;
use crate::error::{Error, Result};
use crate::isolation::Isolation;
use crate::skips::Skips;
use crate::workspace::Workspace;

type Run = fn(&Workspace, &Isolation, Option<&str>) -> Result;

const SUITES: &[(Suite, Run)] = &[
    (codex::SUITE, |workspace, isolation, filter| {
        codex::run(workspace, isolation, codex::PINNED, filter)
    }),
    (acp::SUITE, acp::run),
    (anthropic::SUITE, anthropic::run),
    (clients::SUITE, clients::run),
    (web::SUITE, web::run),
    (mcp::SUITE, mcp::run),
    (postgres::SUITE, postgres::run),
    (deployment::SUITE, deployment::run),
];

/// Runs each suite that has a test for `filter`, or adds to `skips` why it cannot.
pub fn run_or_skip(
    workspace: &Workspace,
    isolation: &Isolation,
    filter: Option<&str>,
    skips: &mut Skips,
) -> Result {
    for (suite, run) in SUITES {
        if suite.names(workspace, filter)?.is_empty() {
            continue;
        }
        match run(workspace, isolation, filter) {
            Err(Error::Unavailable(why)) => skips.add(&format!("{}: {why}", suite.against)),
            outcome => outcome?,
        }
    }
    Ok(())
}
