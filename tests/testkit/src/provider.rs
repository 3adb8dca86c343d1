//! A provider that does nothing by itself: a test reads the host's calls, and reports by hand.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Notify;
use turnkeep_ports::provider::{
    Answer, Capabilities, Connected, Connection, Conversation, Decision, Handle, Outgoing,
    Provider, Report, Reporter, Setup,
};
use turnkeep_ports::{InputId, ProviderError};

/// Longer than any of the host's waits, so that a paused clock reaches those first.
const PATIENCE: Duration = Duration::from_secs(120);

/// A provider for one session at a time, named `scripted`. Clones are the same provider.
///
/// It is stricter than a real one: a second connection beside a live one is refused, and so is a
/// call that its capabilities do not allow.
#[derive(Clone)]
pub struct ScriptedProvider {
    capabilities: Capabilities,
    state: Arc<Mutex<State>>,
    called: Arc<Notify>,
}

/// Something that the host asked of the provider.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Call {
    /// [`Connection::start`].
    Start(Outgoing),
    /// [`Connection::steer`].
    Steer(Handle, Outgoing),
    /// [`Connection::respond`].
    Respond(Conversation),
    /// [`Connection::compact`].
    Compact(Option<Conversation>),
    /// [`Connection::interrupt`].
    Interrupt(Handle),
    /// [`Connection::decide`].
    Decide(Handle, Decision),
    /// [`Connection::close`].
    Close,
    /// [`Connection::kill`].
    Kill,
}

#[derive(Default)]
struct State {
    calls: VecDeque<Call>,
    setups: Vec<Setup>,
    reporter: Option<Reporter>,
    connect_failure: Option<ProviderError>,
}

impl ScriptedProvider {
    /// A provider that steers, echoes, compacts and asks for approvals.
    pub fn new() -> Self {
        let mut all = Capabilities::default();
        (all.steer, all.echo, all.compact, all.approvals) = (true, true, true, true);
        Self::with_capabilities(all)
    }

    /// A provider that can do just this.
    pub fn with_capabilities(capabilities: Capabilities) -> Self {
        Self { capabilities, state: Arc::default(), called: Arc::default() }
    }

    /// Makes the next connect fail.
    pub fn fail_next_connect(&self, error: ProviderError) {
        self.lock().connect_failure = Some(error);
    }

    /// What each connect so far was given.
    pub fn setups(&self) -> Vec<Setup> {
        self.lock().setups.clone()
    }

    /// The calls that [`next_call`](Self::next_call) has not yet given.
    pub fn unread_calls(&self) -> Vec<Call> {
        self.lock().calls.iter().cloned().collect()
    }

    /// Waits for the host's next call.
    ///
    /// # Panics
    /// If none comes within two minutes.
    pub async fn next_call(&self) -> Call {
        loop {
            if let Some(call) = self.lock().calls.pop_front() {
                return call;
            }
            let woken = tokio::time::timeout(PATIENCE, self.called.notified()).await;
            assert!(woken.is_ok(), "the host made no call in {PATIENCE:?}");
        }
    }

    /// Sends `report` to the host.
    ///
    /// # Panics
    /// If the host is not connected.
    pub async fn report(&self, report: Report) {
        let reporter = self.lock().reporter.clone();
        assert!(reporter.is_some(), "the host is not connected");
        if let Some(reporter) = reporter {
            reporter.send(report).await;
        }
    }

    /// Takes the message `input`, opens a turn for it and echoes it.
    pub async fn open_turn(&self, input: &InputId) -> Handle {
        let turn = Handle::new(format!("turn of {input}"));
        self.report(Report::Answered(input.clone(), Answer::Taken)).await;
        self.report(Report::Opened(turn.clone())).await;
        self.report(Report::Echoed(input.clone())).await;
        turn
    }

    fn on_call(&self, call: Call, is_allowed: bool) {
        assert!(is_allowed, "the provider's capabilities do not allow this call");
        self.lock().calls.push_back(call);
        self.called.notify_one();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for ScriptedProvider {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Provider for ScriptedProvider {
    fn name(&self) -> String {
        "scripted".to_owned()
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn connect(&self, setup: Setup, reporter: Reporter) -> Result<Connected, ProviderError> {
        let mut state = self.lock();
        let thread = setup.thread.clone().unwrap_or_else(|| format!("thread of {}", setup.session));
        state.setups.push(setup);
        if state.reporter.is_some() {
            return Err(ProviderError::internal("scripted", "the last connection is still alive"));
        }
        if let Some(error) = state.connect_failure.take() {
            return Err(error);
        }
        state.reporter = Some(reporter);
        let mut connected = Connected::new(Line(self.clone()));
        connected.thread = Some(thread);
        Ok(connected)
    }
}

struct Line(ScriptedProvider);

#[async_trait]
impl Connection for Line {
    async fn start(&self, message: Outgoing) {
        self.0.on_call(Call::Start(message), !self.0.capabilities.stateless);
    }

    async fn interrupt(&self, turn: Handle) {
        self.0.on_call(Call::Interrupt(turn), true);
    }

    async fn steer(&self, turn: Handle, message: Outgoing) {
        let Capabilities { steer, stateless, .. } = self.0.capabilities;
        self.0.on_call(Call::Steer(turn, message), steer && !stateless);
    }

    async fn respond(&self, conversation: Conversation) {
        self.0.on_call(Call::Respond(conversation), self.0.capabilities.stateless);
    }

    async fn compact(&self, conversation: Option<Conversation>) {
        self.0.on_call(Call::Compact(conversation), self.0.capabilities.compact);
    }

    async fn decide(&self, request: Handle, decision: Decision) {
        self.0.on_call(Call::Decide(request, decision), self.0.capabilities.approvals);
    }

    async fn close(&self) -> Result<(), ProviderError> {
        self.0.on_call(Call::Close, true);
        Ok(())
    }

    async fn kill(&self) -> Result<(), ProviderError> {
        self.0.on_call(Call::Kill, true);
        Ok(())
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.0.lock().reporter = None;
    }
}
