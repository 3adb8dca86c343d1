//! A provider: a whole agent that keeps its own conversation.
//!
//! The host calls a [`Connection`], and everything comes back, in order, through a [`Reporter`].

use std::sync::Arc;

use async_trait::async_trait;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use tokio::sync::mpsc;
pub use turnkeep_domain::client::{
    AgentCommand, ApprovalKind, ApprovalPolicy, Choice, Decision, Isolation, Question, RowStatus,
};
#[doc(hidden)]
pub use turnkeep_domain::past::{Past, UnfinishedTurn};
pub use turnkeep_domain::provider::{
    Answer, Ask, Capabilities, Conversation, Handle, Outcome, Outgoing, Report, TextKind, ToolCall,
};
#[doc(hidden)]
pub use turnkeep_domain::provider::{CallTerms, Preamble, ToolDescription, UnfinishedCall};

use crate::mcp::McpServer;
use crate::tool::{Tool, ToolSource};
use crate::{Attachment, InputId, MediaType, ProviderError, SessionId, Support, UserId};

/// Starts an agent for a session.
#[async_trait]
pub trait Provider: Send + Sync {
    /// The name that its sessions remember. A session never moves to a provider of another name.
    fn name(&self) -> String;

    /// What it can do. The host calls no method of a [`Connection`] that this does not allow.
    fn capabilities(&self) -> Capabilities;

    /// Starts the agent, and resumes the session's thread if it has one.
    ///
    /// This must end by itself, so it needs its own timeout. The host may also drop the future,
    /// which must leave no process behind. Reports are read only once it has returned.
    async fn connect(&self, setup: Setup, reporter: Reporter) -> Result<Connected, ProviderError>;

    /// The models that a session may name, where the provider lists them.
    async fn models(&self) -> Result<Vec<String>, ProviderError> {
        Ok(Vec::new())
    }

    /// The slash commands that a new session in `cwd` would have. A running one reports its own.
    async fn commands(&self, _cwd: &Utf8Path) -> Result<Vec<AgentCommand>, ProviderError> {
        Ok(Vec::new())
    }

    /// What it takes besides text. The host refuses any other attachment or parameter, so a
    /// provider that wraps another should pass this on.
    fn support(&self) -> Support {
        Support::default()
    }

    /// Those of the kinds in [`support`](Self::support) that an agent in `cwd` turns out to take,
    /// for a provider that has to start one to know. The host asks before it queues an attachment.
    async fn media_types(&self, _cwd: &Utf8Path) -> Result<Vec<MediaType>, ProviderError> {
        Ok(self.support().media_types)
    }
}

// Without `support` and `media_types`, so that a mock need not expect those calls.
#[cfg(feature = "mocks")]
mockall::mock! {
    /// A mock of [`Provider`].
    #[derive(Debug)]
    pub Provider {}

    #[async_trait]
    impl Provider for Provider {
        fn name(&self) -> String;
        fn capabilities(&self) -> Capabilities;
        async fn connect(&self, setup: Setup, reporter: Reporter) -> Result<Connected, ProviderError>;
        async fn models(&self) -> Result<Vec<String>, ProviderError>;
        async fn commands(&self, _cwd: &Utf8Path) -> Result<Vec<AgentCommand>, ProviderError>;
    }
}

/// The bytes of one session's attachments, as the host lends them to its provider.
#[async_trait]
pub trait SessionFiles: Send + Sync {
    /// `attachment` with its bytes, or `None` if those are lost or damaged.
    async fn read(&self, attachment: &Attachment) -> Result<Option<Attachment>, ProviderError>;

    /// Stores the bytes of `attachment`, which can then go in a [`Report::ToolAttached`].
    async fn keep(&self, attachment: &Attachment) -> Result<(), ProviderError>;
}

/// One session's running agent. Dropping it must end the agent.
///
/// Apart from [`close`](Self::close) and [`kill`](Self::kill), calls come one at a time and in
/// order. Each should return once it has passed the request on, since an interrupt may be next.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Connection: Send + Sync {
    /// Opens a turn with `message`. Report [`Report::Answered`], then what the turn does.
    async fn start(&self, message: Outgoing);

    /// Ends `turn` early. Report [`Report::Ended`] or [`Report::InterruptFailed`].
    async fn interrupt(&self, turn: Handle);

    /// Adds `message` to `turn`, and to no other. Report [`Report::Answered`].
    async fn steer(&self, _turn: Handle, _message: Outgoing) {}

    /// Replaces `start` and `steer` for a stateless provider: one request, reported as a turn.
    async fn respond(&self, _conversation: Conversation) {}

    /// Compacts in a turn of its own. A stateless provider is given the conversation.
    async fn compact(&self, _conversation: Option<Conversation>) {}

    /// Passes on the answer to a [`Report::Asked`] or a [`Report::AboutToRun`].
    async fn decide(&self, _request: Handle, _decision: Decision) {}

    /// Ends an idle agent in good order, within a bounded time. `Ok` means that it is gone.
    async fn close(&self) -> Result<(), ProviderError> {
        self.kill().await
    }

    /// Ends the agent by force, within a bounded time. `Ok` means that it is gone.
    /// The default suits an agent that ends when the connection is dropped.
    async fn kill(&self) -> Result<(), ProviderError> {
        Ok(())
    }
}

/// What a provider needs to know about a session.
#[derive(Clone)]
#[non_exhaustive]
pub struct Setup {
    /// The session.
    pub session: SessionId,
    /// The user whose it is.
    pub owner: Option<UserId>,
    /// What its creator attached to it.
    pub metadata: Option<Value>,
    /// The folder that it works in.
    pub cwd: Utf8PathBuf,
    /// Its model.
    pub model: Option<String>,
    /// The system prompt.
    pub instructions: Option<String>,
    /// The host's tools, for a provider that has none of its own.
    pub tools: Vec<Arc<dyn Tool>>,
    /// Where more tools come from, request by request. None takes the place of one in `tools`.
    #[doc(hidden)]
    pub tool_sources: Vec<Arc<dyn ToolSource>>,
    /// Where the attachments of a [`Conversation`] get their bytes. A host always gives this.
    pub files: Option<Arc<dyn SessionFiles>>,
    /// The thread that an earlier connection named.
    pub thread: Option<String>,
    /// Whether any message has been accepted, so that losing the thread would lose a conversation.
    pub has_history: bool,
    /// Messages to look for in that thread's history.
    pub unknown: Vec<InputId>,
    /// Whether this is for a side agent, whose thread is never resumed and need not be kept.
    pub ephemeral: bool,
    /// Whether the agent must change nothing. Its approvals are declined in any case.
    pub read_only: bool,
    /// The thread to begin as a copy of, for a provider that can fork. That one may be in use.
    pub fork_of: Option<String>,
    /// The message with whose turn that copy must end. An agent that cannot do that must not fork.
    pub fork_through: Option<InputId>,
    /// How the host answers approvals. Unless it allows all, the agent should be set to ask.
    pub approvals: ApprovalPolicy,
    /// The sandbox to keep commands in, for an agent whose [`Support`] says that it can.
    #[doc(hidden)]
    pub isolation: Isolation,
    /// The servers whose tools an agent is to have. A stateless provider's are in `tool_sources`.
    #[doc(hidden)]
    pub mcp_servers: Vec<McpServer>,
    /// What the agent may lack of the thread.
    #[doc(hidden)]
    pub past: Past,
}

impl Setup {
    /// The setup of a session that has nothing yet.
    pub fn new(session: SessionId, cwd: Utf8PathBuf) -> Self {
        Self {
            session,
            owner: None,
            metadata: None,
            cwd,
            model: None,
            instructions: None,
            tools: Vec::new(),
            tool_sources: Vec::new(),
            files: None,
            thread: None,
            has_history: false,
            unknown: Vec::new(),
            ephemeral: false,
            read_only: false,
            fork_of: None,
            fork_through: None,
            approvals: ApprovalPolicy::default(),
            isolation: Isolation::None,
            mcp_servers: Vec::new(),
            past: Past::default(),
        }
    }
}

/// An agent that is ready.
#[non_exhaustive]
pub struct Connected {
    /// How to reach it.
    pub connection: Box<dyn Connection>,
    /// Its name for the conversation, which the next [`Setup`] brings back.
    pub thread: Option<String>,
    /// Those of [`Setup::unknown`] that are in its history.
    pub found: Vec<InputId>,
    /// Whether it began as a copy of [`Setup::fork_of`]. If not, it is given the transcript as text.
    pub forked: bool,
    /// Whether it reads a message that begins `/NAME` as a command. The host puts nothing before one.
    pub takes_commands: bool,
}

impl Connected {
    /// A connection with no thread.
    pub fn new(connection: impl Connection + 'static) -> Self {
        let connection = Box::new(connection);
        Self { connection, thread: None, found: Vec::new(), forked: false, takes_commands: false }
    }
}

/// Where a provider sends its reports. Dropping every clone counts as the provider's exit.
// Reports are boxed, so that a queue is small while it is empty.
#[derive(Debug, Clone)]
pub struct Reporter(mpsc::Sender<Box<Report>>);

/// The other end of a [`Reporter`].
#[derive(Debug)]
pub struct Reports(mpsc::Receiver<Box<Report>>);

impl Reporter {
    /// A connected pair, for driving a provider directly.
    pub fn channel() -> (Self, Reports) {
        let (sender, receiver) = mpsc::channel(256);
        (Self(sender), Reports(receiver))
    }

    /// Passes `report` on, waiting while the host is behind.
    pub async fn send(&self, report: Report) {
        // A host that has stopped listening is about to end the connection.
        let _ = self.0.send(Box::new(report)).await;
    }
}

impl Reports {
    /// The next report, or `None` once every [`Reporter`] is dropped and all were read.
    pub async fn next(&mut self) -> Option<Report> {
        self.0.recv().await.map(|report| *report)
    }

    /// The next report, if one is waiting.
    #[doc(hidden)]
    pub fn ready(&mut self) -> Option<Report> {
        self.0.try_recv().ok().map(|report| *report)
    }
}
