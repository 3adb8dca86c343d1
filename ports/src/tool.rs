//! A tool that a model can call.

use async_trait::async_trait;
use camino::Utf8PathBuf;
use serde_json::{Map, Value};

use crate::SessionId;
use crate::provider::{Ask, Handle};

/// What a model passes to a tool: any JSON object, whatever the tool's schema says.
pub type Arguments = Map<String, Value>;

/// Something that a model can do. A call is stored before it runs, and never runs twice.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Tool: Send + Sync {
    /// What the model is told about it.
    fn spec(&self) -> ToolSpec;

    /// Does the work, and gives the text that the model gets. To stop it, the host drops the future.
    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError>;

    /// What must be approved before this call runs. The default is nothing. An error refuses the
    /// call without asking anyone.
    fn approval(
        &self,
        _arguments: &Arguments,
        _call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        Ok(None)
    }
}

/// A tool, as a model is told about it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Its name: letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

impl ToolSpec {
    /// A spec of these three parts.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }
}

/// Where a call comes from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallContext {
    /// The session.
    pub session: SessionId,
    /// The folder that the session works in.
    pub cwd: Utf8PathBuf,
    /// The call, as its provider reported it.
    pub item: Handle,
}

impl CallContext {
    /// The context of the call `item`.
    pub fn new(session: SessionId, cwd: Utf8PathBuf, item: Handle) -> Self {
        Self { session, cwd, item }
    }
}

/// A call that failed. The model gets the text, so it should say what to do differently.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(String);

impl ToolError {
    /// A failure with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }
}
