//! Runs of the built binary against real servers, one module each.

pub mod llama;
mod product;
mod server;
