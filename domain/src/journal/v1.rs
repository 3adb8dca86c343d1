//! Version 1 of the stored format. Whatever these types have written must open for good, so the
//! only safe change here is a field with a default. Anything else takes a new version.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use serde_json::{Map, Value};

use super::form::{Form, stored};
use crate::ids::{ApprovalId, ExecutionId, InputId, RequestId, RowId, TaskId, TurnId};
use crate::redaction::Cause;
use crate::{client, command, conversation, failure, journal, provider, rejection};

stored!(enum Entry for journal {
    Created { origin: Origin, route: Route },
    Updated(changes: SessionChanges),
    Rerouted(route: Route),
    Thread(thread: String),
    Queued {
        input: InputId,
        mode: Mode,
        content: Vec<Part>,
        waiting_for: WaitingFor,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        resend_of: Option<InputId>,
    },
    Waiting { input: InputId, waiting_for: WaitingFor },
    Sent {
        input: InputId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        into: Option<TurnId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        preface: Option<String>,
    },
    Accepted { input: InputId, turn: TurnId },
    Rejected { input: InputId, rejection: Rejection },
    Unknown {
        input: InputId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure: Option<Failure>,
    },
    Dismissed { input: InputId },
    TurnStarted { turn: TurnId, kind: TurnKind },
    Notice { turn: TurnId, text: String },
    Row {
        turn: TurnId,
        kind: RowKind,
        status: RowStatus,
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tool: Option<ToolUse>,
    },
    Delta { row: RowId, text: String },
    RowEnded {
        row: RowId,
        status: RowStatus,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        text: Option<String>,
    },
    CallChanged { row: RowId, text: String, name: String, arguments: Map<String, Value> },
    Summarized { summary: Vec<Part>, keep_from: RowId },
    Round {
        first: RowId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<Value>,
    },
    CommandStarted { command: RunningCommand, by: Starter },
    CommandEnded {
        execution: ExecutionId,
        finished: Finished,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answers: Option<RowId>,
    },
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
});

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    default_model: bool,
});

stored!(enum Toolset for client { Terminal });
stored!(enum Part for conversation { Text(text: String) });
stored!(enum Mode for client { Steer, Queue, Interrupt });
stored!(enum WaitingFor for client { Provider, TurnOpen, NextRequest, TurnEnd, Compaction, Stop });

stored!(struct Rejection for rejection {
    kind: RejectionKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(flatten)]
    failure: Option<Failure>,
});

stored!(struct Usage for conversation {
    input_tokens: u64,
    output_tokens: u64,
    cached_input_tokens: u64,
    reasoning_tokens: u64,
});

stored!(struct ToolUse for client {
    name: String,
    arguments: Map<String, Value>,
    result: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    call_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    execution_id: Option<ExecutionId>,
});

stored!(struct RunningCommand for client {
    execution_id: ExecutionId,
    command: String,
    cwd: Utf8PathBuf,
    background: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    row_id: Option<RowId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task_id: Option<TaskId>,
});

stored!(enum Starter for command {
    Client { request_id: Option<RequestId>, pty: bool },
    Model,
    Provider,
});

stored!(struct Finished for command {
    end: End,
    exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    output: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cwd: Option<Utf8PathBuf>,
});

stored!(enum End for command { Exited, TimedOut, Stopped, NotStarted, Lost });

stored!(struct Approval for client {
    approval_id: ApprovalId,
    kind: ApprovalKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    row_id: Option<RowId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task_id: Option<TaskId>,
    summary: String,
    detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cwd: Option<Utf8PathBuf>,
    choices: Vec<Choice>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    questions: Vec<Question>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    question: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<TurnStatus>,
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

/// The fixtures use only some of these words, and renaming a live variant invites renaming its form.
#[test]
fn every_word_of_version_1_is_read_and_written_back() {
    fn check<F: serde::Serialize + serde::de::DeserializeOwned>(words: &str) {
        for word in words.split_whitespace() {
            let read: F = serde_json::from_value(word.into()).unwrap();
            assert_eq!(serde_json::to_value(read).unwrap(), word);
        }
    }
    check::<Toolset>("terminal");
    check::<Mode>("steer queue interrupt");
    check::<WaitingFor>("provider turn_open next_request turn_end compaction stop");
    check::<RejectionKind>("withdrawn start_failed refused undelivered");
    check::<FailureReason>(
        "auth billing_wall rate_limited overloaded context_overflow model_not_found content_filter
        bad_request server_error network timeout stream_cut protocol provider_exited host_restarted
        storage_unavailable internal",
    );
    check::<TurnKind>("conversation compaction");
    check::<TurnStatus>("running complete interrupted error");
    check::<RowKind>("user assistant reasoning tool notice");
    check::<RowStatus>("streaming complete interrupted error");
    check::<Starter>("model provider");
    check::<End>("exited timed_out stopped not_started lost");
    check::<ApprovalKind>("command file_change tool question");
    check::<Choice>("once session deny");
    check::<Decider>("client policy closed");
    check::<TaskKind>("background btw preview");
}
