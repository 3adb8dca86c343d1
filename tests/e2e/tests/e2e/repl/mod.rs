//! The REPL under a PTY, judged by the rendered screen and by what the model received.

mod approvals;
mod branching;
mod editing;
mod exchange;
mod piped;
pub mod rig;
mod sessions;
mod shell;
mod turns;
