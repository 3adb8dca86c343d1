//! Every end-to-end test, in one binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod acp;
mod anthropic;
mod attachments;
mod cli;
mod clients;
mod codex_fake;
#[cfg(target_os = "linux")]
mod codex_real;
mod contracts;
mod control;
mod deployment;
mod forks;
mod gateway;
mod history;
mod library;
mod limits;
mod mcp;
mod openai_adapter;
mod postgres;
mod repl;
mod rules;
mod sample_client;
mod stored;
mod support;
mod tools;
mod tutorial;
mod users;
mod vendors;
mod web;
mod wire_cases;
