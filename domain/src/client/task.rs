use std::fmt;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{Error, ErrorKind, TurnStatus};
use crate::failure::Failure;
use crate::ids::{RequestId, TaskId};
use crate::limits;

/// Work for a side agent. It adds no message and no row to its session.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct NewTask {
    /// What kind of agent does it.
    pub kind: TaskKind,
    /// The prompt, the question, or a preview's URL.
    pub prompt: String,
    /// The folder to work in, taken from the session's.
    pub cwd: Option<Utf8PathBuf>,
    /// What a preview's console shows.
    pub context: Option<String>,
    /// Makes the request idempotent.
    pub request_id: Option<RequestId>,
}

/// The kind of a side agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskKind {
    /// A fresh agent with the session's settings.
    Background,
    /// Answers a question from a copy of the conversation, and changes nothing.
    Btw,
    /// Restarts a development server.
    Preview,
}

/// A side agent's work, and its outcome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Task {
    /// The task.
    pub task_id: TaskId,
    /// What kind of agent does it.
    pub kind: TaskKind,
    /// The prompt, the question, or a preview's URL.
    pub prompt: String,
    /// Whether it has ended, and how.
    pub status: TurnStatus,
    /// The agent's last reply, once it has ended.
    pub text: String,
    /// Why it did not finish, unless it was cancelled.
    #[serde(flatten)]
    pub failure: Option<Failure>,
}

/// How a task ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TaskResult {
    /// The task.
    pub task_id: TaskId,
    /// The agent's last reply, or what there was of it.
    pub text: String,
    /// What a side question asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// How it ended, if it did not finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<TurnStatus>,
    /// Why it did not finish, unless it was cancelled.
    #[serde(flatten)]
    pub failure: Option<Failure>,
}

impl NewTask {
    /// A prompt for a fresh agent, which knows nothing of the conversation.
    pub fn background(text: impl Into<String>) -> Self {
        Self::new(TaskKind::Background, text.into())
    }

    /// A question about the conversation.
    pub fn btw(question: impl Into<String>) -> Self {
        Self::new(TaskKind::Btw, question.into())
    }

    /// A restart of the development server that should answer at `url`.
    pub fn preview(url: impl Into<String>) -> Self {
        Self::new(TaskKind::Preview, url.into())
    }

    /// Sets the folder.
    pub fn cwd(self, cwd: impl Into<Utf8PathBuf>) -> Self {
        Self { cwd: Some(cwd.into()), ..self }
    }

    /// Sets what a preview's console shows.
    pub fn context(self, context: impl Into<String>) -> Self {
        Self { context: Some(context.into()), ..self }
    }

    /// Sets the request id.
    pub fn request_id(self, request_id: RequestId) -> Self {
        Self { request_id: Some(request_id), ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let name = if self.kind == TaskKind::Preview { "URL" } else { "text" };
        if self.prompt.trim().is_empty() {
            return Err(Error::new(ErrorKind::InvalidParams, format!("the {name} is blank")));
        }
        let context = self.context.as_deref().unwrap_or_default();
        for (name, text) in [(name, self.prompt.as_str()), ("context", context)] {
            if text.chars().count() > limits::PROMPT_CHARS {
                let detail = format!("the {name} is over {} characters", limits::PROMPT_CHARS);
                return Err(Error::new(ErrorKind::TooLarge, detail));
            }
        }
        Ok(())
    }

    fn new(kind: TaskKind, prompt: String) -> Self {
        Self { kind, prompt, cwd: None, context: None, request_id: None }
    }
}

impl fmt::Debug for NewTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewTask").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl Task {
    pub(crate) fn end(&mut self, result: &TaskResult) {
        self.status = result.status.unwrap_or(TurnStatus::Complete);
        (self.text, self.failure) = (result.text.clone(), result.failure.clone());
    }

    pub(crate) fn result(&self) -> TaskResult {
        TaskResult {
            task_id: self.task_id.clone(),
            text: self.text.clone(),
            question: (self.kind == TaskKind::Btw).then(|| self.prompt.clone()),
            status: Some(self.status).filter(|status| *status != TurnStatus::Complete),
            failure: self.failure.clone(),
        }
    }
}
