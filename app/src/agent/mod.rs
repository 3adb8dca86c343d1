//! The agent loop: a provider made from any [`Model`].

mod arguments;
mod attachments;
mod filter;
mod interrupt;
mod loops;
mod messages;
mod notes;
mod offer;
mod repetition;
mod reply;
mod request;
mod sink;
mod spans;
mod summary;
mod think_tags;
mod tools;
mod window;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::sync::watch;
use tracing::Instrument;
use turnkeep_ports::model::{Model, ModelRequest};
use turnkeep_ports::provider::{
    Answer, Capabilities, Connected, Connection, Conversation, Decision, Handle, Outcome, Outgoing,
    Provider, Report, Reporter, Setup,
};
use turnkeep_ports::{ProviderError, Support};

use self::interrupt::InterruptSignal;
use self::offer::KnownSpecs;
use self::reply::Agent;
use self::request::ModelClient;
use self::tools::ToolRunner;

const TOOL_ROUNDS: usize = 100;

/// Runs a stateless [`Model`] on the conversation in the journal, with tools, retries and compaction.
pub struct AgentLoop {
    name: String,
    model: Arc<dyn Model>,
    context_window: Option<u64>,
    tool_rounds: usize,
    extra_body: Map<String, Value>,
    specs: KnownSpecs,
}

impl AgentLoop {
    /// A provider for `model`. Its sessions remember the `name`, and open under no other.
    pub fn new(name: impl Into<String>, model: impl Model + 'static) -> Self {
        Self {
            name: name.into(),
            model: Arc::new(model),
            context_window: None,
            tool_rounds: TOOL_ROUNDS,
            extra_body: Map::new(),
            specs: KnownSpecs::default(),
        }
    }

    /// Fails a turn once this many of its replies have called tools. The default is 100.
    #[must_use]
    pub fn tool_rounds(self, limit: usize) -> Self {
        Self { tool_rounds: limit, ..self }
    }

    /// Compacts before the context outgrows this many tokens, for a server that would cut it
    /// silently. Without this, the loop compacts when the model reports an overflow.
    ///
    /// Tokens are estimated from bytes, and corrected by the count that the model last reported.
    #[must_use]
    pub fn context_window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Adds these fields to the body of every request, as [`ModelRequest::extra_body`].
    #[must_use]
    pub fn extra_body(self, fields: Map<String, Value>) -> Self {
        Self { extra_body: fields, ..self }
    }
}

impl fmt::Debug for AgentLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentLoop").field("name", &self.name).finish_non_exhaustive()
    }
}

#[async_trait]
impl Provider for AgentLoop {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.steer = true;
        capabilities.echo = true;
        capabilities.compact = true;
        capabilities.approvals = true;
        capabilities.stateless = true;
        capabilities
    }

    async fn connect(&self, setup: Setup, reporter: Reporter) -> Result<Connected, ProviderError> {
        let mut blank = ModelRequest::default();
        (blank.session, blank.owner) = (Some(setup.session.clone()), setup.owner.clone());
        (blank.instructions, blank.metadata) = (setup.instructions.clone(), setup.metadata.clone());
        blank.extra_body.clone_from(&self.extra_body);
        let files = setup.files.clone();
        let model = ModelClient {
            model: Arc::clone(&self.model),
            provider: self.name.clone(),
            blank,
            count: Mutex::default(),
            context_window: self.context_window,
            reporter: reporter.clone(),
        };
        let tools = ToolRunner::new(setup, &self.specs, reporter.clone());
        let agent = Agent { model, tools, files, tool_rounds: self.tool_rounds, reporter };
        Ok(Connected::new(AgentConnection { agent: Arc::new(agent), current: Mutex::default() }))
    }

    async fn models(&self) -> Result<Vec<String>, ProviderError> {
        self.model.models().await
    }

    fn support(&self) -> Support {
        self.model.support()
    }
}

/// Runs one request at a time, each reported as a turn.
struct AgentConnection {
    agent: Arc<Agent>,
    current: Mutex<Current>,
}

#[derive(Default)]
struct Current {
    number: u64,
    /// Setting this interrupts the request, and dropping it drops the request.
    running: Option<(Handle, watch::Sender<bool>)>,
}

impl AgentConnection {
    fn launch<F>(&self, work: impl FnOnce(InterruptSignal) -> F)
    where
        F: Future<Output = Result<Outcome, ProviderError>> + Send + 'static,
    {
        let (interrupt, signal) = watch::channel(false);
        let signal = InterruptSignal(signal);
        // Boxed, or the task would have room for it twice.
        let work = Box::pin(work(signal.clone()));
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        current.number += 1;
        let turn = Handle::new(current.number.to_string());
        current.running = Some((turn.clone(), interrupt));
        let agent = Arc::clone(&self.agent);
        let request = async move {
            agent.reporter.send(Report::Opened(turn.clone())).await;
            let outcome = tokio::select! {
                biased;
                () = signal.abandoned() => Outcome::Interrupted,
                done = work => done.unwrap_or_else(Outcome::Failed),
            };
            agent.model.finish_count().await;
            agent.reporter.send(Report::Ended(turn, outcome)).await;
        };
        tokio::spawn(request.in_current_span());
    }
}

#[async_trait]
impl Connection for AgentConnection {
    async fn start(&self, message: Outgoing) {
        let error = ProviderError::internal("unsupported", "a model needs the whole conversation");
        self.agent.reporter.send(Report::Answered(message.input_id, Answer::Refused(error))).await;
    }

    async fn interrupt(&self, turn: Handle) {
        let current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, interrupt)) = current.running.as_ref().filter(|(it, _)| *it == turn) {
            interrupt.send_replace(true);
        }
    }

    async fn decide(&self, request: Handle, decision: Decision) {
        self.agent.tools.decide(&request, decision);
    }

    async fn respond(&self, conversation: Conversation) {
        let agent = Arc::clone(&self.agent);
        self.launch(|interrupt| async move { agent.reply(conversation, &interrupt).await });
    }

    async fn compact(&self, conversation: Option<Conversation>) {
        let agent = Arc::clone(&self.agent);
        self.launch(|interrupt| async move {
            let compaction = summary::compact(&agent.model, conversation.unwrap_or_default());
            interrupt.or(compaction).await.unwrap_or(Ok(Outcome::Interrupted))
        });
    }
}
