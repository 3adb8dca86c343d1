use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::ids::{ExecutionId, RequestId, RowId, TaskId};

/// A command that is running. Its output is in the execution history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RunningCommand {
    /// The execution.
    pub execution_id: ExecutionId,
    /// The command's text.
    pub command: String,
    /// The folder that it started in.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub cwd: Utf8PathBuf,
    /// Whether it may outlive its turn, with no timeout.
    pub background: bool,
    /// The tool row that started it. A client's own command has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_id: Option<RowId>,
    /// The side agent that started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
}

/// Some of a command's output, masked but with its escape sequences.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CommandOutput {
    /// The execution.
    pub execution_id: ExecutionId,
    /// The text.
    pub text: String,
    /// How many bytes came before it, which shows what was skipped.
    pub offset: u64,
}

impl CommandOutput {
    /// The `text` at `offset`.
    #[doc(hidden)]
    pub fn new(execution_id: ExecutionId, text: String, offset: u64) -> Self {
        Self { execution_id, text, offset }
    }
}

/// A client's own command. It makes no request to a model, but joins the next message.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct ShellRun {
    /// The text that the shell is given.
    pub command: String,
    /// Whether it gets a PTY.
    pub pty: bool,
    /// Whether it runs with no timeout, and beyond a Stop.
    pub background: bool,
    /// Makes the request idempotent.
    pub request_id: Option<RequestId>,
}

impl ShellRun {
    /// A command in the foreground, on a pipe.
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), pty: false, background: false, request_id: None }
    }

    /// Gives it a PTY.
    pub fn pty(self) -> Self {
        Self { pty: true, ..self }
    }

    /// Runs it in the background.
    pub fn background(self) -> Self {
        Self { background: true, ..self }
    }

    /// Sets the request id.
    pub fn request_id(self, request_id: RequestId) -> Self {
        Self { request_id: Some(request_id), ..self }
    }
}

impl std::fmt::Debug for ShellRun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ShellRun").field("request_id", &self.request_id).finish_non_exhaustive()
    }
}

/// A group of built-in tools that a model may be given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Toolset {
    /// `terminal`, and `executions` where there is a history.
    Terminal,
    /// `read`, `search`, `edit` and `write`, which stay inside the working folder.
    Files,
}

/// What a model's commands can reach. The variants rise in strictness.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Isolation {
    /// There is no sandbox.
    #[default]
    None,
    /// They run in a sandbox, and can write only the working folder and a temporary one.
    Workspace,
    /// They run in a sandbox, and can write only a temporary folder.
    ReadOnly,
}

impl Isolation {
    /// The word itself, as in flags and JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Workspace => "workspace",
            Self::ReadOnly => "read-only",
        }
    }
}
