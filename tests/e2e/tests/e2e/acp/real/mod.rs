//! The library and the program against an agent whose wire code is the protocol's official SDK.
//!
//! `cargo xtask real acp` installs the SDK and runs these in a loopback-only network namespace.

mod approvals;
mod contract;
mod program;
mod rig;
mod sessions;
mod side_agents;
mod steps;
mod turns;
