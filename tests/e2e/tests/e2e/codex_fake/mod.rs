//! The host, the file journal and the Codex adapter, against the fake Codex.

mod approvals;
mod compaction;
mod delivery;
mod failures;
mod items;
mod output;
mod program;
mod recovery;
mod requests;
mod rig;
mod side_agents;
mod stop;
mod strictness;
mod unknown;
