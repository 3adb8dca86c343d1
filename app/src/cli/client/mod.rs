//! The client API, in this process or through the home's gateway.

mod commands;
mod feed;
mod flags;
mod remote;
mod routes;
mod socket;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

pub(super) use self::commands::{LARGEST_PAGE, scope, sweep};
pub(super) use self::feed::Feed;
pub(super) use self::remote::Remote;
use super::error::CliError;
use crate::host::{Host, Interrupt, NewSession};
use crate::{
    ApprovalId, Decision, InputId, NewTask, Prompt, Receipt, RequestId, Resolution, SessionChanges,
    SessionId, Snapshot, TaskId, TaskKind, TurnId,
};

#[derive(Clone)]
pub(super) enum Client {
    Local(Host),
    Remote(Remote),
}

/// A session to create.
#[derive(Clone)]
pub(super) struct Blueprint {
    pub source: &'static str,
    pub cwd: Utf8PathBuf,
    pub model: Option<String>,
    pub has_no_tools: bool,
    pub request_id: Option<RequestId>,
}

/// A client names its own message, so that it knows it among the events.
pub(super) fn fresh_input_id() -> InputId {
    InputId::from_number(fastrand::u64(..).into())
}

impl Client {
    pub async fn create(&self, blueprint: Blueprint) -> Result<(Snapshot, Feed), CliError> {
        let Blueprint { source, cwd, model, has_no_tools, request_id } = blueprint;
        let toolsets = has_no_tools.then(Vec::new);
        let (snapshot, events) = match self {
            Self::Local(host) => {
                let mut new = NewSession::new().source(source).cwd(cwd);
                if let Some(model) = model {
                    new = new.model(model);
                }
                if let Some(toolsets) = toolsets {
                    new = new.toolsets(toolsets);
                }
                if let Some(request_id) = request_id {
                    new = new.request_id(request_id);
                }
                let (snapshot, events) = host.create_session(new).await?;
                (snapshot, events.into())
            }
            Self::Remote(gateway) => {
                let params = json!({
                    "source": source, "cwd": cwd, "model": model,
                    "toolsets": toolsets, "request_id": request_id,
                });
                gateway.follow("session.create", params).await?
            }
        };
        Ok(Feed::after(snapshot, events, self))
    }

    pub async fn open(&self, session: &SessionId) -> Result<(Snapshot, Feed), CliError> {
        let (snapshot, events) = match self {
            Self::Local(host) => {
                let (snapshot, events) = host.subscribe(session).await?;
                (snapshot, events.into())
            }
            Self::Remote(gateway) => {
                gateway.follow("session.resume", json!({"session_id": session})).await?
            }
        };
        Ok(Feed::after(snapshot, events, self))
    }

    pub async fn transcript(&self, session: &SessionId) -> Result<Snapshot, CliError> {
        match self {
            Self::Local(host) => Ok(host.archive().transcript(session).await?),
            Self::Remote(gateway) => gateway.ask("session.snapshot", session, json!({})).await,
        }
    }

    pub async fn submit(&self, session: &SessionId, prompt: Prompt) -> Result<Receipt, CliError> {
        match self {
            Self::Local(host) => Ok(host.submit(session, prompt).await?),
            Self::Remote(gateway) => {
                let Prompt { content, input_id, mode, .. } = prompt;
                let params = json!({"text": content.text(), "input_id": input_id, "mode": mode});
                gateway.ask("prompt.submit", session, params).await
            }
        }
    }

    pub async fn cancel(&self, session: &SessionId, input: &InputId) -> Result<Receipt, CliError> {
        match self {
            Self::Local(host) => Ok(host.cancel(session, input).await?),
            Self::Remote(gateway) => {
                gateway.ask("prompt.cancel", session, json!({"input_id": input})).await
            }
        }
    }

    pub async fn resolve(
        &self,
        session: &SessionId,
        input: &InputId,
        action: Resolution,
    ) -> Result<Receipt, CliError> {
        match self {
            Self::Local(host) => Ok(host.resolve(session, input, action).await?),
            Self::Remote(gateway) => {
                gateway
                    .ask("prompt.resolve", session, json!({"input_id": input, "action": action}))
                    .await
            }
        }
    }

    pub async fn compact(&self, session: &SessionId) -> Result<(), CliError> {
        match self {
            Self::Local(host) => Ok(host.compact(session).await.map(drop)?),
            Self::Remote(gateway) => gateway.tell("session.compact", session, json!({})).await,
        }
    }

    /// Starts a background agent or a side question.
    pub async fn start_task(&self, session: &SessionId, task: NewTask) -> Result<TaskId, CliError> {
        match self {
            Self::Local(host) => Ok(host.start_task(session, task).await?),
            Self::Remote(gateway) => {
                let method =
                    if task.kind == TaskKind::Btw { "prompt.btw" } else { "prompt.background" };
                let NewTask { prompt, request_id, .. } = task;
                let params =
                    json!({"session_id": session, "text": prompt, "request_id": request_id});
                gateway.field(method, params, "task_id").await
            }
        }
    }

    pub async fn cancel_task(&self, session: &SessionId, task: &TaskId) -> Result<(), CliError> {
        match self {
            Self::Local(host) => Ok(host.cancel_task(session, task).await?),
            Self::Remote(gateway) => {
                gateway.tell("task.cancel", session, json!({"task_id": task})).await
            }
        }
    }

    pub async fn models(&self) -> Result<Vec<String>, CliError> {
        match self {
            Self::Local(host) => Ok(host.models().await?),
            Self::Remote(gateway) => gateway.field("model.list", json!({}), "models").await,
        }
    }

    /// Stops `turn`, or whichever is running.
    pub async fn interrupt(
        &self,
        session: &SessionId,
        turn: Option<TurnId>,
    ) -> Result<(), CliError> {
        match self {
            Self::Local(host) => {
                let interrupt =
                    turn.map_or_else(Interrupt::new, |turn| Interrupt::new().turn(turn));
                Ok(host.interrupt(session, interrupt).await.map(drop)?)
            }
            Self::Remote(gateway) => {
                gateway.tell("session.interrupt", session, json!({"turn_id": turn})).await
            }
        }
    }

    pub async fn respond(
        &self,
        session: &SessionId,
        approval: &ApprovalId,
        decision: Decision,
    ) -> Result<(), CliError> {
        match self {
            Self::Local(host) => Ok(host.respond(session, approval, decision).await.map(drop)?),
            Self::Remote(gateway) => {
                let mut params: Value = json!(decision);
                params["approval_id"] = json!(approval);
                gateway.tell("approval.respond", session, params).await
            }
        }
    }

    pub async fn update(
        &self,
        session: &SessionId,
        changes: SessionChanges,
    ) -> Result<(), CliError> {
        match self {
            Self::Local(host) => Ok(host.update(session, changes).await?),
            Self::Remote(gateway) => gateway.tell("session.update", session, json!(changes)).await,
        }
    }

    /// Ends this process's host. A gateway's turns go on.
    pub async fn leave(&self) {
        if let Self::Local(host) = self {
            host.shutdown().await;
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Remote(_))
    }
}
