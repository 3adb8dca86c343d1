//! One file for each parser. `cargo xtask fuzz` takes their names from this folder.

mod cursors;
mod escapes;
mod gateway;
mod http;
mod journal;
mod prefixes;
mod redaction;
mod rpc;
mod sse;

use crate::Parser;

/// Every parser that is fuzzed.
pub const PARSERS: &[Parser] = &[
    cursors::PARSER,
    escapes::PARSER,
    gateway::PARSER,
    http::PARSER,
    journal::PARSER,
    prefixes::PARSER,
    redaction::PARSER,
    rpc::PARSER,
    sse::PARSER,
];
