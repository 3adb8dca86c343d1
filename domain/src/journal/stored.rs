//! The stored form of every version. Whatever these types have written must open for good.
//!
//! Version 1 is frozen: a test holds it to `v1.txt`. Mark whatever you add with `= since(N)`, the
//! version that brings it. A record is written under the lowest version that has all that it uses,
//! so an older program reads what it can understand, and refuses the rest by its number.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use camino::Utf8PathBuf;
use serde_json::{Map, Value};

use super::form::{Form, Stored, stored};
use crate::ids::{
    ApprovalId, CallKey, Digest, ExecutionId, InputId, RequestId, RowId, SessionId, TaskId, TurnId,
    UserId,
};
use crate::params::{Temperature, TopP};
use crate::redaction::Cause;
use crate::{
    attachment, client, command, conversation, expense, failure, journal, params, provider,
    rejection,
};

stored!(enum Entry for journal {
    Created { origin: Origin, route: Route },
    Updated(changes: SessionChanges),
    Rerouted(route: Route),
    ClientTools(tools: Vec<ToolDescription>) = since(2),
    Thread(thread: String),
    Inherited { thread: Option<String>, through: Option<InputId> } = since(2),
    ThreadForked(thread: String) = since(2),
    Queued {
        input: InputId,
        mode: Mode,
        content: Vec<Part>,
        schema: Option<Value> = since(2),
        waiting_for: WaitingFor,
        resend_of: Option<InputId> = since(1),
        continues: Option<TurnId> = since(2),
    },
    Waiting { input: InputId, waiting_for: WaitingFor },
    Sent {
        input: InputId,
        into: Option<TurnId> = since(1),
        preface: Option<String> = since(1),
        goes_again: bool = since(2),
    },
    Accepted { input: InputId, turn: TurnId },
    Rejected { input: InputId, rejection: Rejection },
    Unknown { input: InputId, failure: Option<Failure> = since(1) },
    Dismissed { input: InputId },
    TurnStarted {
        turn: TurnId,
        kind: TurnKind,
        continue_within_ms: Option<u64> = since(2),
        carried: Option<Usage> = since(2),
    },
    Stopping = since(2),
    Paused = since(2),
    Continued { turn: TurnId, after: FailureReason } = since(2),
    Used(usage: Usage) = since(2),
    Spent { model: Option<String>, usage: Usage, uncounted_bytes: Option<u64> = since(2) } = since(2),
    Notice { turn: TurnId, text: String },
    Row {
        turn: TurnId,
        kind: RowKind,
        status: RowStatus,
        text: String,
        tool: Option<ToolUse> = since(1),
    },
    Delta { row: RowId, text: String },
    RowEnded { row: RowId, status: RowStatus, text: Option<String> = since(1) },
    CallChanged { row: RowId, text: String, name: String, arguments: Map<String, Value> },
    Attached { row: RowId, attachments: Vec<Attachment> } = since(2),
    Changed { row: RowId, diff: String } = since(2),
    Pinned(preamble: Preamble) = since(2),
    CallStarted { row: RowId, is_repeatable: bool } = since(2),
    Summarized { summary: Vec<Part>, keep_from: RowId },
    Round { first: RowId, replay: Option<Value> = since(1) },
    CommandStarted { command: RunningCommand, by: Starter },
    CommandEnded { execution: ExecutionId, finished: Finished, answers: Option<RowId> = since(1) },
    Asked(approval: Box<Approval>),
    Settled { approval: ApprovalId, answer: Settlement },
    TurnEnded(turn: Turn),
    TaskStarted { task: TaskId, request: NewTask },
    TaskEnded(result: TaskResult),
});

stored!(struct Origin for journal {
    source: String,
    cwd: Utf8PathBuf,
    title: Option<String>,
    model: Option<String>,
    toolsets: Option<Vec<Toolset>>,
    owner: Option<UserId> = since(2),
    metadata: Option<Value> = since(2),
    instructions: Option<String> = since(2),
    params: Option<Params> = since(2),
    isolation: Option<Isolation> = since(2),
    client_tools: Vec<ToolDescription> = since(2),
    project_context: Option<String> = since(2),
    approvals_wait: bool = since(2),
    forked_from: Option<SessionId> = since(2),
    seed: Option<Digest> = since(2),
    whole_at: Option<u64> = since(2),
});

stored!(struct Params for params {
    temperature: Option<Temperature> = since(2),
    top_p: Option<TopP> = since(2),
    max_output_tokens: Option<NonZeroU32> = since(2),
    effort: Option<Effort> = since(2),
});

stored!(enum Effort for params { None, Minimal, Low, Medium, High, XHigh, Max });
stored!(struct Preamble for provider { instructions: Option<String>, tools: Vec<ToolDescription> });
stored!(struct ToolDescription for provider { name: String, description: String, parameters: String });

stored!(struct Route for journal {
    provider: String,
    profile: Option<String>,
    endpoint: Option<String>,
    key_origin: Option<String>,
    capabilities: Capabilities,
});

stored!(struct Capabilities for provider {
    steer: bool,
    echo: bool,
    compact: bool,
    approvals: bool,
    history: bool,
    fork: bool,
    stateless: bool,
});

stored!(struct SessionChanges for client {
    title: Option<String> = since(1),
    model: Option<String> = since(1),
    default_model: bool = since(1),
    params: Option<Params> = since(2),
    default_params: bool = since(2),
    approve: Option<ApprovalPolicy> = since(2),
    isolation: Option<Isolation> = since(2),
});

stored!(enum Toolset for client { Terminal, Files = since(2) });
stored!(enum Isolation for client { None, Workspace, ReadOnly });
stored!(enum ApprovalPolicy for client { Ask, Allow, Deny, Wait, Auto });
stored!(enum Part for conversation {
    Text(text: String),
    Attachment(attachment: Attachment) = since(2),
});

stored!(struct Attachment for attachment {
    digest: Digest,
    media_type: MediaType,
    size: u64,
    name: Option<String> = since(2),
} without bytes);

stored!(enum MediaType for attachment { Png, Jpeg, Gif, Webp, Pdf, Text });
stored!(enum Mode for client { Steer, Queue, Interrupt });
stored!(enum WaitingFor for client { Provider, TurnOpen, NextRequest, TurnEnd, Compaction, Stop });

stored!(struct Rejection for rejection {
    kind: RejectionKind,
    failure: Option<Failure> = since(1),
});

stored!(enum RejectionKind for rejection {
    Withdrawn,
    StartFailed,
    Refused,
    #[serde(other)]
    Undelivered,
});

stored!(struct Failure for failure {
    #[serde(rename = "failure_reason")]
    reason: FailureReason,
    cause: Option<Cause> = since(1),
});

stored!(enum FailureReason for failure {
    Auth,
    BillingWall,
    RateLimited,
    Overloaded,
    ContextOverflow,
    ModelNotFound,
    ContentFilter,
    BadRequest,
    ServerError,
    Network,
    Timeout,
    StreamCut,
    Protocol,
    ProviderExited,
    HostRestarted,
    StorageUnavailable,
    #[serde(other)]
    Internal,
});

stored!(enum TurnKind for journal { Conversation, Compaction });
stored!(enum TurnStatus for client { Running, Complete, Interrupted, Error });
stored!(enum RowKind for client { User, Assistant, Reasoning, Tool, Notice });
stored!(enum RowStatus for client { Streaming, Complete, Interrupted, Error });

stored!(struct Turn for client {
    turn_id: TurnId,
    status: TurnStatus,
    usage: Option<Usage> = since(1),
    continues: Option<TurnId> = since(2),
    context: Option<ContextUse> = since(2),
    cost: Option<Cost> = since(2),
    json: Option<String> = since(2),
    #[serde(flatten)]
    failure: Option<Failure>,
} without started_ms, ended_ms, truncated);

stored!(struct Usage for conversation {
    input_tokens: u64,
    output_tokens: u64,
    cached_input_tokens: u64,
    reasoning_tokens: u64,
});

stored!(struct ContextUse for expense { used_tokens: u64, window_tokens: u64 });
stored!(struct Cost for expense { amount: f64, currency: String });

stored!(struct ToolUse for client {
    name: String,
    arguments: Map<String, Value>,
    result: Option<String>,
    call_id: Option<String> = since(1),
    call_key: Option<CallKey> = since(2),
    execution_id: Option<ExecutionId> = since(1),
} without diff);

stored!(struct RunningCommand for client {
    execution_id: ExecutionId,
    command: String,
    cwd: Utf8PathBuf,
    background: bool,
    row_id: Option<RowId> = since(1),
    task_id: Option<TaskId> = since(1),
});

stored!(enum Starter for command {
    Client { request_id: Option<RequestId>, pty: bool },
    Model,
    Provider,
});

stored!(struct Finished for command {
    end: End,
    exit_code: Option<i32>,
    output: String = since(1),
    cwd: Option<Utf8PathBuf> = since(1),
});

stored!(enum End for command { Exited, TimedOut, Stopped, NotStarted, Lost });

stored!(struct Approval for client {
    approval_id: ApprovalId,
    kind: ApprovalKind,
    row_id: Option<RowId> = since(1),
    task_id: Option<TaskId> = since(1),
    summary: String,
    detail: String,
    cwd: Option<Utf8PathBuf> = since(1),
    choices: Vec<Choice>,
    questions: Vec<Question> = since(1),
    waits: bool = since(2),
    expires_ms: Option<u64> = since(2),
    sandboxed: bool = since(2),
    tool: Option<String> = since(2),
    automatic: bool = since(2),
    is_for_client: bool = since(2),
});

stored!(enum ApprovalKind for client { Command, FileChange, Tool, Question });
stored!(struct Question for client { id: String, text: String, options: Vec<String> });
stored!(enum Choice for client { Once, Session, Deny });
stored!(enum Decider for client { Client, Policy, Closed });

stored!(enum Decision for client {
    Choice(choice: Choice),
    Answers(answers: BTreeMap<String, Vec<String>>),
});

stored!(struct Settlement for client {
    #[serde(flatten)]
    decision: Decision,
    by: Decider,
    user: Option<UserId> = since(2),
});

stored!(struct NewTask for client {
    kind: TaskKind,
    prompt: String,
    cwd: Option<Utf8PathBuf>,
    context: Option<String>,
    request_id: Option<RequestId>,
});

stored!(enum TaskKind for client { Background, Btw, Preview });

stored!(struct TaskResult for client {
    task_id: TaskId,
    text: String,
    question: Option<String> = since(1),
    status: Option<TurnStatus> = since(1),
    #[serde(flatten)]
    failure: Option<Failure>,
});

impl Form<conversation::Content> for Vec<Part> {
    fn of(live: &conversation::Content) -> Self {
        live.parts().iter().map(Part::of).collect()
    }

    fn into_live(self) -> conversation::Content {
        conversation::Content(self.into_iter().map(Part::into_live).collect())
    }
}

/// A message's content in a checkpoint, for `#[serde(with)]`.
pub(crate) mod content_form {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Form, Part};
    use crate::conversation::Content;

    pub fn serialize<S: Serializer>(content: &Content, to: S) -> Result<S::Ok, S::Error> {
        <Vec<Part> as Form<Content>>::of(content).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Content, D::Error> {
        Vec::<Part>::deserialize(from).map(Form::into_live)
    }
}
