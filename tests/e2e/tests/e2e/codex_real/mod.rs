//! The library and the program against the real Codex, whose model is the scripted server.
//!
//! `cargo xtask real codex` installs Codex and runs these in a loopback-only network namespace.

mod control;
mod crashes;
mod delivery;
mod failures;
mod forks;
mod processes;
mod rig;
mod side_agents;
mod tools;
