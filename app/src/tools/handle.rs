//! All that a built-in tool can ask of the host.

use async_trait::async_trait;
use tokio::sync::oneshot;
use turnkeep_domain::command::{Finished, Launch};
use turnkeep_ports::ExecutionId;
use turnkeep_ports::provider::Handle;
use turnkeep_ports::tool::ToolError;

/// The session, or the side agent, that a tool serves.
#[async_trait]
pub(crate) trait SessionHandle: Send + Sync {
    /// Stores and starts a command for the call `item`, unless its turn has been stopped.
    async fn start_command(
        &self,
        item: Handle,
        launch: Launch,
        watcher: CommandWatcher,
    ) -> Result<ExecutionId, ToolError>;

    /// The receiver ends with the command, or at once if that is not running.
    async fn watch_command(
        &self,
        id: ExecutionId,
    ) -> Result<oneshot::Receiver<Finished>, ToolError>;

    /// Begins to end a command.
    async fn kill_command(&self, id: ExecutionId) -> Result<(), ToolError>;

    /// The time, in milliseconds since the Unix epoch.
    fn now_ms(&self) -> u64;
}

/// Where the host says how a command is getting on.
pub(crate) struct CommandWatcher {
    /// Dropped unused if the command could not be started.
    pub spawned: oneshot::Sender<()>,
    pub finished: oneshot::Sender<Finished>,
}

pub(crate) fn session_closed() -> ToolError {
    ToolError::new("the session was closed")
}
