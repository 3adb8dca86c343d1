//! A session's journal: a list of records, any leading part of which is a valid session.

mod form;
mod line;
mod short;
mod stored;

pub use line::{DecodeError, FORMAT_VERSION};
pub(crate) use short::stamp_time;
pub use short::{Decoder, Encoder};
pub(crate) use stored::content_form;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::attachment::Attachment;
use crate::client::{
    Approval, Isolation, Mode, NewTask, RowKind, RowStatus, RunningCommand, SessionChanges,
    Settlement, TaskResult, ToolUse, Toolset, Turn, WaitingFor,
};
use crate::command::{Finished, Starter};
use crate::conversation::{Content, Usage};
use crate::failure::{Failure, FailureReason};
use crate::ids::{
    ApprovalId, Digest, ExecutionId, Fence, InputId, RowId, SessionId, TaskId, TurnId, UserId,
};
use crate::params::Params;
use crate::provider::{Capabilities, Preamble, ToolDescription};
use crate::rejection::Rejection;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub stamp: Stamp,
    pub entry: Entry,
}

/// A record's place, and when and under whose ownership it was written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub seq: u64,
    pub fence: Fence,
    pub at_ms: u64,
}

/// One change to a session. How it is stored is up to `stored.rs`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "records are folded or stored, and seldom kept")]
pub enum Entry {
    Created {
        origin: Origin,
        route: Route,
    },
    Updated(SessionChanges),
    Rerouted(Route),
    /// These take the place of the tools that its client runs.
    ClientTools(Vec<ToolDescription>),
    /// The provider's name for the conversation, to resume it by.
    Thread(String),
    /// The conversation so far was held elsewhere, so no agent of this session knows it.
    Inherited {
        /// An agent's own thread that has it, up to the turn of the message `through`.
        thread: Option<String>,
        through: Option<InputId>,
    },
    /// A `Thread` that began as a copy of the inherited one.
    ThreadForked(String),
    Queued {
        input: InputId,
        mode: Mode,
        content: Content,
        /// What the answer to it must fit.
        schema: Option<Value>,
        waiting_for: WaitingFor,
        resend_of: Option<InputId>,
        /// The turn that the host wrote it to go on from.
        continues: Option<TurnId>,
    },
    /// The message came back to the queue, or waits for something else there.
    Waiting {
        input: InputId,
        waiting_for: WaitingFor,
    },
    /// The message's row, if it gets one, takes this record's number and so this place.
    Sent {
        input: InputId,
        /// The turn that it steers.
        into: Option<TurnId>,
        /// The client's commands that go before its text.
        preface: Option<String>,
        /// Whether its owner would send it again after a cut, so that a reader can tell.
        goes_again: bool,
    },
    Accepted {
        input: InputId,
        turn: TurnId,
    },
    Rejected {
        input: InputId,
        rejection: Rejection,
    },
    Unknown {
        input: InputId,
        failure: Option<Failure>,
    },
    Dismissed {
        input: InputId,
    },
    TurnStarted {
        turn: TurnId,
        kind: TurnKind,
        /// For how long after a cut its owner would continue it, so that a reader can tell.
        continue_within_ms: Option<u64>,
        /// Its tokens from before it began, which are stored as `Spent`.
        carried: Option<Usage>,
    },
    /// A Stop has begun, so no restart brings back the live turn or the messages in flight.
    Stopping,
    /// The live turn is left for the next owner.
    Paused,
    /// The live turn goes on after a cut.
    Continued {
        turn: TurnId,
        after: FailureReason,
    },
    /// The live turn's tokens so far.
    Used(Usage),
    /// Tokens that no live turn used: a side agent's, or those of a request before any answer.
    Spent {
        model: Option<String>,
        usage: Usage,
        uncounted_bytes: Option<u64>,
    },
    Notice {
        turn: TurnId,
        text: String,
    },
    /// A new row, which takes this record's number.
    Row {
        turn: TurnId,
        kind: RowKind,
        status: RowStatus,
        text: String,
        tool: Option<ToolUse>,
    },
    Delta {
        row: RowId,
        text: String,
    },
    RowEnded {
        row: RowId,
        status: RowStatus,
        /// A tool's result, or a final text that is not what the deltas add up to.
        text: Option<String>,
    },
    /// A running call's input, where it differs from what its row began with.
    CallChanged {
        row: RowId,
        text: String,
        name: String,
        arguments: Map<String, Value>,
    },
    /// The files in a call's result.
    Attached {
        row: RowId,
        attachments: Vec<Attachment>,
    },
    /// What a call changed in files.
    Changed {
        row: RowId,
        diff: String,
    },
    /// The system prompt and the tools that the model's thinking is bound to.
    Pinned(Preamble),
    /// A call with a key is about to start.
    CallStarted {
        row: RowId,
        is_repeatable: bool,
    },
    /// In a model's context, `summary` stands for every row before `keep_from`.
    Summarized {
        summary: Content,
        keep_from: RowId,
    },
    /// A model's reply that makes calls or must be replayed. It begins at the row `first`.
    Round {
        first: RowId,
        replay: Option<Value>,
    },
    CommandStarted {
        command: RunningCommand,
        by: Starter,
    },
    CommandEnded {
        execution: ExecutionId,
        finished: Finished,
        /// The stopped call that this is the result of.
        answers: Option<RowId>,
    },
    Asked(Box<Approval>),
    Settled {
        approval: ApprovalId,
        answer: Settlement,
    },
    TurnEnded(Turn),
    TaskStarted {
        task: TaskId,
        request: NewTask,
    },
    TaskEnded(TaskResult),
}

/// What a client asked for when it created the session.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub source: String,
    pub cwd: Utf8PathBuf,
    pub title: Option<String>,
    pub model: Option<String>,
    /// Without any, the host decides.
    pub toolsets: Option<Vec<Toolset>>,
    pub owner: Option<UserId>,
    pub metadata: Option<Value>,
    /// They follow the profile's.
    pub instructions: Option<String>,
    pub params: Option<Params>,
    pub isolation: Option<Isolation>,
    pub client_tools: Vec<ToolDescription>,
    /// What its model is told of the folder and the system. It follows the profile's instructions.
    pub project_context: Option<String>,
    /// Whether its client hangs up at an approval, so that the policy `ask` must act as `wait`.
    pub approvals_wait: bool,
    pub forked_from: Option<SessionId>,
    /// Stands for the fork or the history that was asked for, so that a repeat can be told.
    pub seed: Option<Digest>,
    /// Until it has the record of this number it is a draft, and counts as not being there.
    pub whole_at: Option<u64>,
}

/// How a session reaches its provider.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub provider: String,
    pub profile: Option<String>,
    pub endpoint: Option<String>,
    pub key_origin: Option<String>,
    pub capabilities: Capabilities,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TurnKind {
    Conversation,
    Compaction,
}

impl Route {
    /// Whether both name the same provider and profile.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.provider, &self.profile) == (&other.provider, &other.profile)
    }
}

impl Entry {
    /// The message whose state this sets.
    pub(crate) fn message(&self) -> Option<&InputId> {
        match self {
            Self::Queued { input, .. }
            | Self::Waiting { input, .. }
            | Self::Sent { input, .. }
            | Self::Accepted { input, .. }
            | Self::Rejected { input, .. }
            | Self::Unknown { input, .. }
            | Self::Dismissed { input } => Some(input),
            _ => None,
        }
    }

    /// Whether anyone may act on this entry only once it would survive power loss.
    pub fn needs_sync(&self) -> bool {
        match self {
            Self::Created { .. }
            | Self::Updated(_)
            | Self::ClientTools(_)
            | Self::Queued { .. }
            | Self::Sent { .. }
            | Self::Rejected { .. }
            | Self::Dismissed { .. }
            | Self::Stopping
            | Self::Paused
            | Self::Continued { .. }
            | Self::CallStarted { .. }
            | Self::CommandStarted { .. }
            | Self::Asked(_)
            | Self::Settled { .. }
            | Self::TaskStarted { .. }
            | Self::TaskEnded(_)
            | Self::TurnEnded(_) => true,
            Self::Rerouted(_)
            | Self::Thread(_)
            | Self::Inherited { .. }
            | Self::ThreadForked(_)
            | Self::Waiting { .. }
            | Self::Accepted { .. }
            | Self::Unknown { .. }
            | Self::TurnStarted { .. }
            | Self::Notice { .. }
            | Self::Row { .. }
            | Self::Delta { .. }
            | Self::RowEnded { .. }
            | Self::CallChanged { .. }
            | Self::Attached { .. }
            | Self::Changed { .. }
            | Self::Pinned(_)
            | Self::Round { .. }
            | Self::Used(_)
            | Self::Spent { .. }
            | Self::CommandEnded { .. }
            | Self::Summarized { .. } => false,
        }
    }
}
