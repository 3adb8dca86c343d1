//! A tool that a model can call.

use std::sync::Arc;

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

/// A shared tool is a tool, so that one chosen at run time can be given to a host.
#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> ToolSpec {
        (**self).spec()
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        (**self).run(arguments, call).await
    }

    fn approval(
        &self,
        arguments: &Arguments,
        call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        (**self).approval(arguments, call)
    }
}

/// Tools of one session that can come and go while it runs.
#[doc(hidden)]
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// The tools that it has now. This is asked before each request to the model, and must end by
    /// itself. To stop it, the host drops the future.
    async fn tools(&self) -> Vec<Arc<dyn Tool>>;
}

/// What a tool declares: what a model is told about it, and how the host treats its calls.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Its name: letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
    /// The text argument that stands for a whole call in the transcript, as a shell's command does.
    /// Without one, a call is shown as the tool's name and all of its arguments.
    pub summary_argument: Option<String>,
}

impl ToolSpec {
    /// A spec of these three parts.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
            summary_argument: None,
        }
    }

    /// Sets [`summary_argument`](Self::summary_argument).
    #[must_use]
    pub fn summarized_by(self, argument: impl Into<String>) -> Self {
        Self { summary_argument: Some(argument.into()), ..self }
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
