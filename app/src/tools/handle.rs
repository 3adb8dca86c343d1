//! All that a built-in tool can ask of the host.

use async_trait::async_trait;
use tokio::sync::oneshot;
use turnkeep_domain::command::{Finished, Launch};
use turnkeep_domain::machine::Permissions;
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

    /// What was shown to whoever allowed the call `item`, if anybody was asked.
    #[cfg(feature = "files")]
    async fn approved_detail(&self, item: Handle) -> Result<Option<String>, ToolError>;

    /// `text` as the output of a tool is masked. Every line stays where it is.
    #[cfg(feature = "files")]
    fn mask(&self, text: &str) -> String;

    /// Those of this moment, since a client can change them in the middle of a turn.
    fn permissions(&self) -> Permissions;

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
