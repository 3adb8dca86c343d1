//! One file for each parser. `cargo xtask fuzz` takes their names from this folder.

mod acp;
mod checkpoints;
mod cursors;
mod escapes;
mod gateway;
mod http;
mod imports;
mod journal;
mod prefixes;
mod redaction;
mod rpc;
mod sse;

use crate::Parser;

/// Every parser that is fuzzed.
pub const PARSERS: &[Parser] = &[
    acp::PARSER,
    checkpoints::PARSER,
    cursors::PARSER,
    escapes::PARSER,
    gateway::PARSER,
    http::PARSER,
    imports::PARSER,
    journal::PARSER,
    prefixes::PARSER,
    redaction::PARSER,
    rpc::PARSER,
    sse::PARSER,
];
