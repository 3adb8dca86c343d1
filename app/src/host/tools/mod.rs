//! The tools that a host gives to models: its embedder's, and the built-in ones.

mod executions;
mod terminal;

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc::WeakUnboundedSender;
use tokio::sync::oneshot;
use turnkeep_ports::terminal::Terminal;
use turnkeep_ports::tool::{Arguments, Tool, ToolError};

use self::executions::ExecutionsTool;
use self::terminal::TerminalTool;
use super::Shared;
use super::session::{Reply, Request};
use crate::history::Scope;
use crate::{TaskId, Toolset};

pub(super) struct Equipment {
    pub terminal: Option<Arc<dyn Terminal>>,
    pub tools: Vec<Arc<dyn Tool>>,
    /// For sessions that name none of their own.
    pub toolsets: Vec<Toolset>,
    pub hidden_variables: Vec<String>,
}

impl Default for Equipment {
    fn default() -> Self {
        let hidden_variables = ["OPENAI_API_KEY", "TURNKEEP_TOKEN"].map(str::to_owned).into();
        Self {
            terminal: None,
            tools: Vec::new(),
            toolsets: vec![Toolset::Terminal],
            hidden_variables,
        }
    }
}

impl Shared {
    /// One session's tools. An embedder's tool takes the place of a built-in one of its name.
    pub(super) fn tools(
        &self,
        toolsets: Option<&[Toolset]>,
        scope: &Scope,
        session: &OwnSession,
    ) -> Vec<Arc<dyn Tool>> {
        let mut tools = self.equipment.tools.clone();
        if toolsets.unwrap_or(&self.equipment.toolsets).contains(&Toolset::Terminal) {
            for tool in self.terminal_tools(scope, session) {
                if !tools.iter().any(|own| own.spec().name == tool.spec().name) {
                    tools.push(tool);
                }
            }
        }
        tools
    }

    /// `terminal` and `executions`, or the embedder's tools of those names, and no others.
    pub(super) fn terminal_tools(&self, scope: &Scope, session: &OwnSession) -> Vec<Arc<dyn Tool>> {
        if self.equipment.terminal.is_none() {
            return Vec::new();
        }
        let terminal: Arc<dyn Tool> = Arc::new(TerminalTool(session.clone()));
        let executions = self.archive.history().cloned().map(|history| {
            Arc::new(ExecutionsTool { session: session.clone(), history, scope: scope.clone() })
                as Arc<dyn Tool>
        });
        let or_embedders = |tool: Arc<dyn Tool>| {
            let own = self.equipment.tools.iter().find(|own| own.spec().name == tool.spec().name);
            own.cloned().unwrap_or(tool)
        };
        [terminal].into_iter().chain(executions).map(or_embedders).collect()
    }
}

/// A built-in tool's way to the session that it serves.
#[derive(Clone)]
pub(super) struct OwnSession {
    pub address: WeakUnboundedSender<Request>,
    /// The side agent that calls the tool.
    pub task: Option<TaskId>,
}

impl OwnSession {
    async fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T, ToolError> {
        let (reply, answer) = oneshot::channel();
        self.address
            .upgrade()
            .and_then(|session| session.send(request(reply)).ok())
            .ok_or_else(closed)?;
        answer.await.map_err(|_| closed())?.map_err(|error| ToolError::new(error.detail))
    }
}

fn closed() -> ToolError {
    ToolError::new("the session was closed")
}

fn parse<T: DeserializeOwned>(arguments: &Arguments) -> Result<T, ToolError> {
    // Some models fill every optional field with null.
    let given = arguments.iter().filter(|(_, value)| !value.is_null());
    let given = Value::Object(given.map(|(name, value)| (name.clone(), value.clone())).collect());
    serde_path_to_error::deserialize(given)
        .map_err(|error| ToolError::new(format!("bad arguments: {error}")))
}

/// A model's wait or timeout, in seconds.
fn seconds(given: f64) -> Result<Duration, ToolError> {
    const LONGEST: f64 = 86_400.0;
    if given > 0.0 && given <= LONGEST {
        return Ok(Duration::from_secs_f64(given));
    }
    Err(ToolError::new(format!("`timeout_seconds` must be above 0, and at most {LONGEST}")))
}
