use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    AgentCommand, Approval, ApprovalPolicy, Cursor, Delivery, Event, EventKind, Isolation, Receipt,
    Row, RunningCommand, Task, ToolRequest, Turn, TurnStatus,
};
use crate::failure::Failure;
use crate::ids::{Fence, RowId, SessionId, TurnId, UserId};
use crate::params::Params;
use crate::provider::Capabilities;

/// A session at one moment. With the events after its cursor, it equals any later snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Snapshot {
    /// The session.
    pub session_id: SessionId,
    /// The number of its current or latest ownership.
    pub fence: Fence,
    /// Where its later events begin.
    pub cursor: Cursor,
    /// Its title: the one given, or the start of its first message.
    pub title: Option<String>,
    /// The kind of client that created it.
    pub source: String,
    /// The session that it is a fork of, which may be gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<SessionId>,
    /// The user whose it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<UserId>,
    /// What its creator attached to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
    /// The folder that it works in.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub cwd: Utf8PathBuf,
    /// The provider that it belongs to.
    pub provider: String,
    /// The profile that it last used.
    pub profile: Option<String>,
    /// Where it last reached its provider, with secrets masked.
    pub endpoint: Option<String>,
    /// The server that the key which it last used was configured for.
    #[doc(hidden)]
    #[serde(skip)]
    pub key_origin: Option<String>,
    /// Its model.
    pub model: Option<String>,
    /// How its model is to answer. The profile has its say on whatever is not set here.
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    /// Its own policy for approvals, if it was given one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approve: Option<ApprovalPolicy>,
    /// The isolation that it remembers. Its host may add to that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// What its provider can do.
    pub capabilities: Capabilities,
    /// Whether a turn is running or a message is on its way.
    pub running: bool,
    /// The running turn.
    pub live_turn_id: Option<TurnId>,
    /// Its latest rows, in drawing order.
    pub messages: Vec<Row>,
    /// Where older rows can be paged from, if there are any.
    pub next_page: Option<RowId>,
    /// The turns from the first of those rows on, oldest first.
    pub turns: Vec<Turn>,
    /// Every unsettled message and the recent ones, oldest first.
    pub submissions: Vec<Receipt>,
    /// The approvals that wait for an answer.
    pub approvals: Vec<Approval>,
    /// The calls that wait for a client to run them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_requests: Vec<ToolRequest>,
    /// The side agents' tasks that are running and the recent ones, oldest first.
    pub tasks: Vec<Task>,
    /// The commands that are running.
    pub executions: Vec<RunningCommand>,
    /// The latest failure, until a turn completes. What cut a turn off is in `turns`.
    pub last_failure: Option<Failure>,
    /// The places in its journal that could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub damage: Vec<String>,
    /// Its agent's slash commands. They are not stored, so there are none until the agent has run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agent_commands: Vec<AgentCommand>,
}

/// Some of a transcript's rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MessagePage {
    /// The rows, in drawing order.
    pub messages: Vec<Row>,
    /// Where the rows before these can be paged from, if there are any.
    pub next_page: Option<RowId>,
}

impl Snapshot {
    /// Brings the snapshot up to date with the event that follows it. Rows are never dropped.
    pub fn apply(&mut self, event: &Event) {
        self.cursor = event.cursor.unwrap_or(self.cursor);
        match &event.kind {
            EventKind::InputQueued(receipt)
            | EventKind::InputSent(receipt)
            | EventKind::InputAccepted(receipt)
            | EventKind::InputRejected(receipt)
            | EventKind::InputUnknown(receipt) => {
                if let Delivery::Rejected { failure: Some(failure), .. } = &receipt.state
                    && receipt.resent_as.is_none()
                {
                    self.last_failure = Some(failure.clone());
                }
                put(&mut self.submissions, receipt, |known| known.input_id == receipt.input_id);
            }
            EventKind::TurnStart { turn_id, continues } => {
                self.live_turn_id = Some(turn_id.clone());
                let turn = Turn::new(turn_id.clone(), TurnStatus::Running);
                let started_ms = event.cursor.map(|cursor| cursor.record.at_ms);
                self.turns.push(Turn { started_ms, continues: continues.clone(), ..turn });
            }
            EventKind::TurnComplete(turn) => {
                self.live_turn_id = None;
                if turn.status != TurnStatus::Interrupted {
                    self.last_failure = turn.failure.clone();
                }
                put(&mut self.turns, turn, |known| known.turn_id == turn.turn_id);
            }
            EventKind::RowPut { row, .. } => {
                let place = self.messages.partition_point(|known| known.id < row.id);
                match self.messages.get_mut(place) {
                    Some(known) if known.id == row.id => *known = row.clone(),
                    _ => self.messages.insert(place, row.clone()),
                }
            }
            EventKind::MessageDelta { row_id, text }
            | EventKind::ReasoningDelta { row_id, text } => {
                if let Some(row) = self.messages.iter_mut().rfind(|row| row.id == *row_id) {
                    row.text.push_str(text);
                }
                return;
            }
            EventKind::ApprovalRequest(approval) => self.approvals.push(approval.clone()),
            EventKind::ApprovalSettled { approval, .. } => {
                self.approvals.retain(|pending| pending.approval_id != approval.approval_id);
            }
            EventKind::ToolRequest(request) => self.tool_requests.push(request.clone()),
            EventKind::ToolSettled { call_key } => {
                self.tool_requests.retain(|pending| pending.call_key != *call_key);
            }
            EventKind::TaskStart(task) => self.tasks.push(task.clone()),
            EventKind::BackgroundComplete(result)
            | EventKind::BtwComplete(result)
            | EventKind::PreviewRestartComplete(result) => {
                if let Some(task) = self.tasks.iter_mut().rfind(|t| t.task_id == result.task_id) {
                    task.end(result);
                }
            }
            EventKind::SessionUpdated(changes) => {
                changes.apply_to(&mut self.title, &mut self.model);
                self.params = changes.params_after(self.params);
                self.approve = changes.approve.or(self.approve);
                self.isolation = changes.isolation.or(self.isolation);
            }
            EventKind::ExecutionStart(command) => self.executions.push(command.clone()),
            EventKind::ExecutionExit { execution_id, .. } => {
                self.executions.retain(|command| command.execution_id != *execution_id);
            }
            EventKind::AgentCommands { commands } => self.agent_commands.clone_from(commands),
            EventKind::ExecutionOutput(_)
            | EventKind::TurnNotice { .. }
            | EventKind::SessionDeleted {} => {}
        }
        let is_sent = |receipt: &Receipt| receipt.state == Delivery::Sent;
        self.running = self.live_turn_id.is_some() || self.submissions.iter().any(is_sent);
    }
}

fn put<T: Clone>(items: &mut Vec<T>, item: &T, is_same: impl Fn(&T) -> bool) {
    match items.iter_mut().rfind(|known| is_same(known)) {
        Some(known) => *known = item.clone(),
        None => items.push(item.clone()),
    }
}
