//! How Codex is started, and what it may do.

use std::sync::Arc;
use std::time::Duration;

use turnkeep_ports::process::Launcher;

pub(super) struct Options {
    pub launcher: Arc<dyn Launcher>,
    pub sandbox: Sandbox,
    pub hidden_variables: Vec<String>,
    pub request_timeout: Duration,
}

/// What Codex's commands may do without asking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sandbox {
    /// Read files.
    ReadOnly,
    /// Read files, and write in the session's folder.
    #[default]
    WorkspaceWrite,
    /// Anything that the user can.
    DangerFullAccess,
}
