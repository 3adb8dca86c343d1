use serde::{Deserialize, Serialize};

use super::{
    AgentCommand, Approval, ApprovalPolicy, CommandOutput, Cursor, Isolation, Receipt, Row,
    RunningCommand, Settlement, Task, TaskResult, ToolRequest, Turn,
};
use crate::ids::{CallKey, ExecutionId, RowId, SessionId, TurnId};
use crate::params::Params;

/// Something that happened in a session. It is stored before any client sees it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
    /// The session.
    pub session_id: SessionId,
    /// Where to resume after this event. One that is never replayed has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

impl Event {
    /// An event that is not stored, and so has no cursor.
    #[doc(hidden)]
    pub fn live(session_id: SessionId, kind: EventKind) -> Self {
        Self::new(session_id, kind)
    }

    /// A session's last event.
    #[doc(hidden)]
    pub fn deleted(session_id: SessionId) -> Self {
        Self::live(session_id, EventKind::SessionDeleted {})
    }
}

/// What happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", content = "payload")]
#[non_exhaustive]
pub enum EventKind {
    /// A message was stored, came back to the queue, or now waits for something else.
    #[serde(rename = "input.queued")]
    InputQueued(Receipt),
    /// A message was handed over.
    #[serde(rename = "input.sent")]
    InputSent(Receipt),
    /// A message is in the conversation.
    #[serde(rename = "input.accepted")]
    InputAccepted(Receipt),
    /// A message will not be in the conversation.
    #[serde(rename = "input.rejected")]
    InputRejected(Receipt),
    /// A message's fate is unknown, or a person resolved such a message.
    #[serde(rename = "input.unknown")]
    InputUnknown(Receipt),
    /// A turn began.
    #[serde(rename = "turn.start")]
    #[non_exhaustive]
    TurnStart {
        /// The turn.
        turn_id: TurnId,
        /// The ended turn that it goes on from.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        continues: Option<TurnId>,
    },
    /// Something passing, such as a retry and its wait. It may come before the turn begins.
    #[serde(rename = "turn.notice")]
    #[non_exhaustive]
    TurnNotice {
        /// The turn.
        turn_id: TurnId,
        /// One line for a person.
        text: String,
    },
    /// A row was added or changed.
    #[serde(rename = "row.put")]
    #[non_exhaustive]
    RowPut {
        /// The row as it now is.
        row: Row,
        /// The row that it follows, if it is not the first.
        after: Option<RowId>,
    },
    /// A reply grew.
    #[serde(rename = "message.delta")]
    #[non_exhaustive]
    MessageDelta {
        /// The row.
        row_id: RowId,
        /// The text to append.
        text: String,
    },
    /// Reasoning grew.
    #[serde(rename = "reasoning.delta")]
    #[non_exhaustive]
    ReasoningDelta {
        /// The row.
        row_id: RowId,
        /// The text to append.
        text: String,
    },
    /// An approval or a question waits for an answer.
    #[serde(rename = "approval.request")]
    ApprovalRequest(Approval),
    /// An approval or a question has its answer.
    #[serde(rename = "approval.settled")]
    #[non_exhaustive]
    ApprovalSettled {
        /// What was asked.
        #[serde(flatten)]
        approval: Approval,
        /// The answer that won.
        answer: Settlement,
    },
    /// A command began.
    #[serde(rename = "execution.start")]
    ExecutionStart(RunningCommand),
    /// A command printed. This is live only: it may be skipped, and is never replayed.
    #[serde(rename = "execution.output")]
    ExecutionOutput(CommandOutput),
    /// A command is over, and all of its output is in the history.
    #[serde(rename = "execution.exit")]
    #[non_exhaustive]
    ExecutionExit {
        /// The execution.
        execution_id: ExecutionId,
        /// Its exit status, if it has a known one.
        exit_code: Option<i32>,
        /// How it ended, in words for a person.
        status: String,
    },
    /// A turn ended.
    #[serde(rename = "turn.complete")]
    TurnComplete(Turn),
    /// A side agent began.
    #[serde(rename = "task.start")]
    TaskStart(Task),
    /// A background agent ended.
    #[serde(rename = "background.complete")]
    BackgroundComplete(TaskResult),
    /// A side question was answered, or will not be.
    #[serde(rename = "btw.complete")]
    BtwComplete(TaskResult),
    /// The agent that restarts a development server ended.
    #[serde(rename = "preview.restart.complete")]
    PreviewRestartComplete(TaskResult),
    /// The session's settings changed.
    #[serde(rename = "session.updated")]
    SessionUpdated(SessionChanges),
    /// The session is gone.
    #[serde(rename = "session.deleted")]
    #[non_exhaustive]
    SessionDeleted {},
    /// The agent's slash commands changed. This is live only, and is never replayed.
    #[serde(rename = "agent.commands")]
    #[non_exhaustive]
    AgentCommands {
        /// All of them.
        commands: Vec<AgentCommand>,
    },
    /// A call waits for a client to run it.
    #[serde(rename = "tool.request")]
    ToolRequest(ToolRequest),
    /// Such a call waits no longer. Its row gets the outcome.
    #[serde(rename = "tool.settled")]
    #[non_exhaustive]
    ToolSettled {
        /// The call.
        call_key: CallKey,
    },
}

impl EventKind {
    /// The result that this carries, whichever kind of task has ended.
    pub fn task_result(&self) -> Option<&TaskResult> {
        match self {
            Self::BackgroundComplete(result)
            | Self::BtwComplete(result)
            | Self::PreviewRestartComplete(result) => Some(result),
            _ => None,
        }
    }
}

/// New values for a session's settings. What is `None` stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SessionChanges {
    /// The title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The model, from the next request on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Whether the session stops naming a model, so that an agent chooses. `model` overrides this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub default_model: bool,
    /// The parameters that are set anew, from the next request on. The others stay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub params: Option<Params>,
    /// Whether the session first forgets all of its parameters.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub default_params: bool,
    /// The session's own policy, in the place of its host's. A host that declines all refuses this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approve: Option<ApprovalPolicy>,
    /// Its isolation. Where its host's is stricter, that holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
}

impl SessionChanges {
    /// Sets the title.
    #[must_use]
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Sets the model.
    #[must_use]
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Leaves the choice of model to the agent.
    #[must_use]
    pub fn default_model(self) -> Self {
        Self { default_model: true, ..self }
    }

    /// Sets those parameters that `params` has.
    #[must_use]
    pub fn params(self, params: Params) -> Self {
        Self { params: Some(params).filter(|it| !it.is_empty()), ..self }
    }

    /// Forgets the parameters that the session had.
    #[must_use]
    pub fn default_params(self) -> Self {
        Self { default_params: true, ..self }
    }

    pub(crate) fn params_after(&self, before: Params) -> Params {
        self.params.unwrap_or_default().or(if self.default_params {
            Params::default()
        } else {
            before
        })
    }

    pub(crate) fn apply_to(&self, title: &mut Option<String>, model: &mut Option<String>) {
        *title = self.title.clone().or(title.take());
        *model = self.model.clone().or(model.take().filter(|_| !self.default_model));
    }
}
