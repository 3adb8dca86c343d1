//! One file for each parser. `cargo xtask fuzz` takes their names from this folder.

mod cursors;
mod escapes;
mod gateway;
mod journal;
mod redaction;
mod rpc;
mod sse;

use crate::Parser;

/// Every parser that is fuzzed.
pub const PARSERS: &[Parser] = &[
    cursors::PARSER,
    escapes::PARSER,
    gateway::PARSER,
    journal::PARSER,
    redaction::PARSER,
    rpc::PARSER,
    sse::PARSER,
];
