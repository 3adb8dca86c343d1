//! Runs of the product against real servers and agents, one module each.

pub mod codex;
pub mod llama;
pub mod postgres;
mod product;
mod server;
