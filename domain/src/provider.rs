//! What the host and a provider say to each other. A provider reports facts; it decides nothing.

use std::time::Duration;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::attachment::Attachment;
use crate::client::{AgentCommand, ApprovalKind, Decision, Question, RowStatus};
use crate::conversation::{Content, Message, Usage};
use crate::expense::{ContextUse, Cost};
use crate::failure::ProviderError;
use crate::ids::{CallKey, InputId, TurnId};
use crate::params::Params;

/// What a provider can do. The default is nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Capabilities {
    /// It takes messages into a running turn.
    pub steer: bool,
    /// It reports [`Report::Echoed`]. Otherwise its first output or successful end is the proof.
    pub echo: bool,
    /// It compacts on request.
    pub compact: bool,
    /// It asks for approvals.
    pub approvals: bool,
    /// On connecting, it looks for unknown messages in its history.
    pub history: bool,
    /// It can begin a side agent's thread as a copy of the session's.
    pub fork: bool,
    /// It keeps no conversation, and is given the whole of it with each request.
    pub stateless: bool,
}

/// A provider's own name for a turn, an item or a request. The host only compares it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(String);

impl Handle {
    /// Wraps the provider's name.
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// The provider's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A message being handed over.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outgoing {
    /// The id to answer and echo.
    pub input_id: InputId,
    /// What it says. Its attachments have their bytes.
    pub content: Content,
    /// The session's model.
    pub model: Option<String>,
    /// How the model is to answer.
    pub params: Params,
    /// The JSON Schema that the turn's last answer must fit. The host checks that answer.
    pub schema: Option<Value>,
}

impl Outgoing {
    /// A message that names no model, for driving a provider directly.
    pub fn new(input_id: InputId, content: impl Into<Content>) -> Self {
        Self {
            input_id,
            content: content.into(),
            model: None,
            params: Params::default(),
            schema: None,
        }
    }
}

/// The context for a stateless provider: accepted messages, replies, and what is being sent now.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conversation {
    /// The session's model.
    pub model: Option<String>,
    /// What stands for the turns that were compacted.
    pub summary: Option<Content>,
    /// The finished turns after that, oldest first.
    pub earlier_turns: Vec<Vec<Message>>,
    /// The running turn, which ends with the messages being sent.
    pub current_turn: Vec<Message>,
    /// The ids of the messages being sent.
    pub sending: Vec<InputId>,
    /// How the model is to answer.
    pub params: Params,
    /// The JSON Schema that the turn's last answer must fit. The host checks that answer.
    pub schema: Option<Value>,
    /// The system prompt and the tools that the session keeps to.
    #[doc(hidden)]
    pub pinned: Option<Box<Preamble>>,
    /// The turn that the request belongs to, or will open.
    #[doc(hidden)]
    pub turn: Option<TurnId>,
    /// Whether the request goes on from a reply that was cut, which may have had nothing left to say.
    #[doc(hidden)]
    pub goes_on: bool,
    /// Calls to see through in the place of a request. Only calls with [`CallTerms`] come back.
    #[doc(hidden)]
    pub unfinished_calls: Vec<UnfinishedCall>,
}

/// What a model is told before the conversation.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preamble {
    pub instructions: Option<String>,
    pub tools: Vec<ToolDescription>,
}

#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolDescription {
    pub name: String,
    pub description: String,
    /// As JSON text, which no depth can make unreadable in a record.
    pub parameters: String,
}

/// A stored call of the running turn, which an earlier connection left without a result.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnfinishedCall {
    /// The name to report it under.
    pub item: Handle,
    pub name: String,
    pub arguments: Map<String, Value>,
    pub key: CallKey,
    /// The answer that allowed it, if it needed one and has it.
    pub allowed_by: Option<Decision>,
    /// Whether it had started, as a call that is safe to repeat.
    pub has_started: bool,
}

/// What a stateless provider says of a call that it starts only on the host's word.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallTerms {
    pub key: CallKey,
    pub is_repeatable: bool,
    pub is_unmasked: bool,
    /// How long an interrupt may have to wait for it.
    pub finishes_within: Duration,
}

/// A fact from a provider. Reports must keep the order in which the facts became known.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Report {
    /// The answer to a start or a steer. Each gets one, and a start's comes before its turn ends.
    Answered(InputId, Answer),
    /// A turn opened, asked for or not.
    Opened(Handle),
    /// The start or compaction that was asked for failed, and no turn will open for it.
    FailedBeforeOpening(ProviderError),
    /// The message is provably in the conversation.
    Echoed(InputId),
    /// More text of an item in the open turn. The first for a handle begins the item.
    Delta(Handle, TextKind, String),
    /// An item's whole text, which completes it whether or not deltas came first.
    Text(Handle, TextKind, String),
    /// A tool call began. Reported again before its end, it replaces the row's name, input and summary.
    ToolStarted(Handle, ToolCall),
    /// A tool call ended, with this result.
    ToolEnded(Handle, RowStatus, String),
    /// A stateless provider's reply is whole: the item with its text, and what to replay with it.
    /// The calls that it makes come next.
    Replied(Option<Handle>, Option<Value>),
    /// A tool call that needs no approval is next. It may run once the host decides so.
    AboutToRun(Handle),
    /// A tool call that has begun runs this command, in this folder or the session's.
    CommandBegan(Handle, String, Option<Utf8PathBuf>),
    /// More output of such a command. It may come after the command's turn has ended.
    CommandPrinted(Handle, String),
    /// Such a command is over, with its exit status and its whole output, where those are known.
    CommandExited(Handle, Option<i32>, Option<String>),
    /// An item gets no more text. Items still open at a turn's end are closed by the host.
    ItemEnded(Handle, RowStatus),
    /// The provider waits for an approval or for answers.
    Asked(Handle, Ask),
    /// The provider no longer waits for them.
    AskWithdrawn(Handle),
    /// Something passing, in the adapter's own words, and the error behind it.
    Notice(String, Option<ProviderError>),
    /// Something that the transcript should keep, in the adapter's own words.
    Remark(String),
    /// Tokens used since the last such report.
    Used(Usage),
    /// The context was compacted. A stateless provider gives the summary of the earlier turns.
    Compacted(Option<Content>),
    /// The interrupt of this turn failed.
    InterruptFailed(Handle),
    /// The turn ended. Report this only on the provider's word: being idle is not an end.
    Ended(Handle, Outcome),
    /// The provider is gone, and nothing more will come on this connection.
    Exited(ProviderError),
    /// A reply ended at the model's limit on output. The host notes that in the transcript.
    Truncated,
    /// All the slash commands that the agent takes from now on.
    Commands(Vec<AgentCommand>),
    /// A running tool call's result has these files. Their bytes must be kept already.
    ToolAttached(Handle, Vec<Attachment>),
    /// How full the context now is.
    ContextUsed(ContextUse),
    /// Money spent since the last such report.
    Charged(Cost),
    /// A model has answered under this, and must be given the same from now on.
    #[doc(hidden)]
    Pinned(Preamble),
    /// A running tool call has changed files, as this unified diff shows.
    ToolChanged(Handle, String),
    /// A call is the client's to run. The host gives it its result, and then decides.
    #[doc(hidden)]
    ForClient(Handle),
    /// Tools are not on offer, for this reason.
    #[doc(hidden)]
    ToolsMissing(ProviderError),
}

/// A provider's answer to a start or a steer.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Answer {
    /// It said OK. That is no proof of delivery.
    Taken,
    /// Provably not taken, for a passing reason. The host will hand it over again.
    Busy(ProviderError),
    /// Provably not taken, and it would be refused again.
    Refused(ProviderError),
    /// No answer will come, so it may or may not have been taken.
    Lost(ProviderError),
}

/// How a provider's turn ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Outcome {
    /// Normally.
    Completed,
    /// A stateless provider has run tool calls, and the turn needs another request.
    Continues,
    /// By an interrupt.
    Interrupted,
    /// With a failure.
    Failed(ProviderError),
}

/// What an item's text is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TextKind {
    /// A reply.
    Reply,
    /// Reasoning.
    Reasoning,
}

/// A tool call that a provider makes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool.
    pub name: String,
    /// What it is called with.
    pub arguments: Map<String, Value>,
    /// One line for a person, such as the command.
    pub summary: String,
    /// The id under which a stateless provider wants it back in its conversation.
    pub call_id: Option<String>,
    /// Without these, the host cannot know whether the call has started.
    #[doc(hidden)]
    pub terms: Option<CallTerms>,
}

impl ToolCall {
    /// A call of the tool `name`.
    pub fn new(
        name: impl Into<String>,
        arguments: Map<String, Value>,
        summary: impl Into<String>,
    ) -> Self {
        Self { name: name.into(), arguments, summary: summary.into(), call_id: None, terms: None }
    }
}

/// What a provider wants approved or answered.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ask {
    /// What it is about.
    pub kind: ApprovalKind,
    /// One line for a person.
    pub summary: String,
    /// The exact command or diff.
    pub detail: String,
    /// The tool call that waits for it.
    pub item: Option<Handle>,
    /// The folder that a command would run in.
    pub cwd: Option<Utf8PathBuf>,
    /// What a question asks.
    pub questions: Vec<Question>,
    /// Whether a person may allow every call of the tool in `item`, for the rest of the session.
    #[doc(hidden)]
    pub covers_tool: bool,
    /// Whether the command would run in the host's sandbox.
    #[doc(hidden)]
    pub sandboxed: bool,
}

impl Ask {
    /// A request with no item, folder or questions yet.
    pub fn new(kind: ApprovalKind, summary: impl Into<String>, detail: impl Into<String>) -> Self {
        let (summary, detail) = (summary.into(), detail.into());
        let (item, cwd, questions) = (None, None, Vec::new());
        Self { kind, summary, detail, item, cwd, questions, covers_tool: false, sandboxed: false }
    }
}
