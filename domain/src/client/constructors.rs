//! Ways to make what only a host makes otherwise, so that a client's own code can be tested.
//!
//! Each takes what has no sensible default. The other fields are public, and can be set afterwards.

use super::{
    AgentCommand, Approval, ApprovalKind, Choice, Decider, Decision, Event, EventKind, Row,
    RowKind, RowStatus, Settlement, Turn, TurnStatus,
};
use crate::ids::{ApprovalId, ExecutionId, RowId, SessionId, TurnId};

impl Event {
    /// An event with no cursor.
    ///
    /// ```
    /// # use turnkeep_domain::client::{Event, EventKind, Turn, TurnStatus};
    /// let turn = Turn::new("first".parse()?, TurnStatus::Complete);
    /// let event = Event::new("chat".parse()?, EventKind::TurnComplete(turn));
    /// assert!(event.cursor.is_none());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new(session_id: SessionId, kind: EventKind) -> Self {
        Self { kind, session_id, cursor: None }
    }
}

impl EventKind {
    /// Makes a [`TurnStart`](Self::TurnStart).
    pub fn turn_start(turn_id: TurnId) -> Self {
        Self::TurnStart { turn_id, continues: None }
    }

    /// Makes a [`TurnNotice`](Self::TurnNotice).
    pub fn turn_notice(turn_id: TurnId, text: impl Into<String>) -> Self {
        Self::TurnNotice { turn_id, text: text.into() }
    }

    /// Makes a [`RowPut`](Self::RowPut).
    pub fn row_put(row: Row, after: Option<RowId>) -> Self {
        Self::RowPut { row, after }
    }

    /// Makes a [`MessageDelta`](Self::MessageDelta).
    pub fn message_delta(row_id: RowId, text: impl Into<String>) -> Self {
        Self::MessageDelta { row_id, text: text.into() }
    }

    /// Makes a [`ReasoningDelta`](Self::ReasoningDelta).
    pub fn reasoning_delta(row_id: RowId, text: impl Into<String>) -> Self {
        Self::ReasoningDelta { row_id, text: text.into() }
    }

    /// Makes an [`ApprovalSettled`](Self::ApprovalSettled).
    pub fn approval_settled(approval: Approval, decision: Decision, by: Decider) -> Self {
        Self::ApprovalSettled { approval, answer: Settlement { decision, by, user: None } }
    }

    /// Makes an [`ExecutionExit`](Self::ExecutionExit).
    pub fn execution_exit(
        execution_id: ExecutionId,
        exit_code: Option<i32>,
        status: impl Into<String>,
    ) -> Self {
        Self::ExecutionExit { execution_id, exit_code, status: status.into() }
    }

    /// Makes a [`SessionDeleted`](Self::SessionDeleted).
    pub fn session_deleted() -> Self {
        Self::SessionDeleted {}
    }

    /// Makes an [`AgentCommands`](Self::AgentCommands).
    pub fn agent_commands(commands: Vec<AgentCommand>) -> Self {
        Self::AgentCommands { commands }
    }
}

impl Approval {
    /// An approval with the choices of its kind.
    pub fn new(
        approval_id: ApprovalId,
        kind: ApprovalKind,
        summary: impl Into<String>,
        detail: impl Into<String>,
    ) -> Self {
        Self {
            approval_id,
            kind,
            row_id: None,
            task_id: None,
            summary: summary.into(),
            detail: detail.into(),
            cwd: None,
            choices: match kind {
                ApprovalKind::Command => vec![Choice::Once, Choice::Session, Choice::Deny],
                ApprovalKind::FileChange | ApprovalKind::Tool => vec![Choice::Once, Choice::Deny],
                ApprovalKind::Question => vec![Choice::Deny],
            },
            questions: Vec::new(),
            waits: false,
            expires_ms: None,
            sandboxed: false,
            tool: None,
            automatic: false,
            is_for_client: false,
        }
    }
}

impl Turn {
    /// A turn with no usage and no failure.
    pub fn new(turn_id: TurnId, status: TurnStatus) -> Self {
        let (usage, continues, failure, started_ms, ended_ms) = (None, None, None, None, None);
        let (context, cost, json) = (None, None, None);
        Self {
            turn_id,
            status,
            started_ms,
            ended_ms,
            usage,
            context,
            cost,
            json,
            continues,
            truncated: false,
            failure,
        }
    }
}

impl Row {
    /// A row with no text yet.
    pub fn new(id: RowId, kind: RowKind, turn_id: TurnId, status: RowStatus) -> Self {
        let (text, created_ms, attachments) = (String::new(), 0, Vec::new());
        Self {
            id,
            kind,
            turn_id,
            status,
            created_ms,
            text,
            input_id: None,
            attachments,
            tool: None,
        }
    }
}
