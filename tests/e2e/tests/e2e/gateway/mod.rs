//! `turnkeep serve`, over a real socket.

mod access;
mod bad_input;
mod clients;
mod codex;
mod connect;
mod deploys;
mod executions;
mod kills;
mod lifecycle;
mod prompts;
mod restarts;
mod resuming;
pub mod rig;
mod sessions;
mod side;
mod slow_clients;
mod stdio;
