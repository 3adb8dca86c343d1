//! A tool that a model can call.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use camino::Utf8PathBuf;
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot, watch};

use crate::provider::{Ask, Decision, Handle};
use crate::{Attachment, CallKey, ProviderError, SessionId, TurnId, UserId};

/// What a model passes to a tool: any JSON object, whatever the tool's schema says.
pub type Arguments = Map<String, Value>;

/// Something that a model can do. That a call has started is stored before it starts, and it never
/// runs twice unless its tool is [`repeatable`](ToolSpec::repeatable).
#[async_trait]
pub trait Tool: Send + Sync {
    /// What the model is told about it.
    fn spec(&self) -> ToolSpec;

    /// Does the work, and gives the text that the model gets. To stop it, the host drops the future,
    /// unless the tool [must finish](ToolSpec::must_finish) or [looks out for that](CallContext::stopped).
    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError>;

    /// What must be approved before this call runs. The default is nothing. An error refuses the
    /// call without asking anyone.
    fn approval(
        &self,
        _arguments: &Arguments,
        _call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        Ok(None)
    }

    /// The same as [`approval`](Self::approval), for a tool that has to look something up first.
    /// The host calls only this. It must change nothing, since a restart can repeat it.
    async fn ask(
        &self,
        arguments: &Arguments,
        call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        self.approval(arguments, call)
    }
}

// Without `ask`, so that a mock which expects `approval` still gets that call.
#[cfg(feature = "mocks")]
mockall::mock! {
    /// A mock of [`Tool`].
    #[derive(Debug)]
    pub Tool {}

    #[async_trait]
    impl Tool for Tool {
        fn spec(&self) -> ToolSpec;

        async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError>;

        fn approval(
            &self,
            _arguments: &Arguments,
            _call: &CallContext,
        ) -> Result<Option<Ask>, ToolError>;
    }
}

/// A shared tool is a tool, so that one chosen at run time can be given to a host.
#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> ToolSpec {
        (**self).spec()
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        (**self).run(arguments, call).await
    }

    fn approval(
        &self,
        arguments: &Arguments,
        call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        (**self).approval(arguments, call)
    }

    async fn ask(
        &self,
        arguments: &Arguments,
        call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        (**self).ask(arguments, call).await
    }
}

/// Tools of one session that can come and go while it runs.
#[doc(hidden)]
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// The tools that it has now. This is asked before each request to the model, and must end by
    /// itself. To stop it, the host drops the future.
    async fn tools(&self) -> Offer;
}

/// What a [`ToolSource`] has.
#[doc(hidden)]
#[derive(Default)]
pub struct Offer {
    pub tools: Vec<Arc<dyn Tool>>,
    /// Why it lacks others. It says so once, and not for every request.
    pub failure: Option<ProviderError>,
}

/// Puts a running call's question to a person.
#[doc(hidden)]
pub type Questions = mpsc::Sender<(Ask, oneshot::Sender<Decision>)>;

/// What a tool declares: what a model is told about it, and how the host treats its calls.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Its name: letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
    /// The text argument that stands for a whole call in the transcript, as a shell's command does.
    /// Without one, a call is shown as the tool's name and all of its arguments.
    pub summary_argument: Option<String>,
    /// Whether a call that was cut off may run again under the same [`CallContext::call_key`].
    pub is_repeatable: bool,
    /// How long a call may take, and whether it must finish. The default is no limit.
    pub time_limit: Option<TimeLimit>,
    /// Whether a model may make one call many times over, to wait for its result to change.
    pub is_polled: bool,
    /// Words in a call or its result that show that it waits for something. Such a call is no repeat.
    #[doc(hidden)]
    pub wait_signs: &'static [&'static str],
    /// Whether the result of a call that succeeds keeps its secrets.
    pub is_unmasked: bool,
    /// Whether its calls change nothing, and so may run side by side.
    pub is_read_only: bool,
    /// Whether the session's client runs its calls.
    #[doc(hidden)]
    pub is_for_client: bool,
    /// Whether the tool is asked for its spec again before each request.
    #[doc(hidden)]
    pub varies: bool,
    /// Whether its name goes before its [`summary_argument`](Self::summary_argument).
    #[doc(hidden)]
    pub summary_has_name: bool,
}

/// How long a call may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeLimit {
    /// This long, unless it is stopped first.
    UnlessStopped(Duration),
    /// This long, even through a Stop or a shutdown.
    MustFinish(Duration),
}

impl ToolSpec {
    /// A spec of these three parts.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
            summary_argument: None,
            is_repeatable: false,
            time_limit: None,
            is_polled: false,
            wait_signs: &[],
            is_unmasked: false,
            is_read_only: false,
            is_for_client: false,
            varies: false,
            summary_has_name: false,
        }
    }

    /// Sets [`summary_argument`](Self::summary_argument).
    #[must_use]
    pub fn summarized_by(self, argument: impl Into<String>) -> Self {
        Self { summary_argument: Some(argument.into()), ..self }
    }

    /// Promises that running a call twice under one [`CallContext::call_key`] has the effect of
    /// running it once, even if the two runs overlap. A turn that is continued then repeats it.
    #[must_use]
    pub fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }

    /// Promises that a call changes nothing. Such calls that follow one another in a reply run side
    /// by side, and they are [repeatable](Self::repeatable).
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { is_read_only: true, ..self.repeatable() }
    }

    /// Lets a model repeat a call that succeeds, as it does to wait for something. Otherwise a turn
    /// fails once the same call has had the same result six times running.
    #[must_use]
    pub fn polled(self) -> Self {
        Self { is_polled: true, ..self }
    }

    /// Hands the tool's results to the model, the journal and clients with no secret masked, as a
    /// signed link needs. Its errors are still masked, and so is a cause that quotes a result.
    #[must_use]
    pub fn unmasked(self) -> Self {
        Self { is_unmasked: true, ..self }
    }

    /// Stops a call that has run for this long.
    #[must_use]
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(TimeLimit::UnlessStopped(limit)), ..self }
    }

    /// Makes a Stop or a shutdown wait for a call and store its result. `limit` is its time limit.
    #[must_use]
    pub fn must_finish(self, limit: Duration) -> Self {
        Self { time_limit: Some(TimeLimit::MustFinish(limit)), ..self }
    }
}

/// Where a call comes from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallContext {
    /// The session.
    pub session: SessionId,
    /// The user whose session that is.
    pub owner: Option<UserId>,
    /// What the session's creator attached to it.
    pub metadata: Option<Value>,
    /// The folder that the session works in.
    pub cwd: Utf8PathBuf,
    /// The call, as its provider reported it. Other calls may have the same.
    pub item: Handle,
    /// The turn, or the task of the side agent that makes the call.
    pub turn: TurnId,
    /// Unique for all time, and the same if the call is repeated. Use it as an idempotency key.
    pub call_key: CallKey,
    /// The answers to the tool's questions, by question id.
    pub answers: BTreeMap<String, Vec<String>>,
    // No panic can leave a flag half set.
    stop: Arc<AssertUnwindSafe<StopSignal>>,
    extras: Arc<Mutex<Extras>>,
}

/// What passes between a call and its host besides the arguments and the result.
#[derive(Debug, Default)]
struct Extras {
    attachments: Vec<Attachment>,
    diff: Option<String>,
    questions: Option<Questions>,
}

#[derive(Debug, Default)]
struct StopSignal {
    is_stopping: watch::Sender<bool>,
    is_heeded: AtomicBool,
}

impl CallContext {
    /// The context of the call `item`, for a test. Its turn and its key are placeholders.
    pub fn new(session: SessionId, cwd: Utf8PathBuf, item: Handle) -> Self {
        let (turn, call_key) = (TurnId::from_number(0), CallKey::from_number(0));
        let (owner, metadata, answers, stop) = (None, None, BTreeMap::new(), Arc::default());
        let extras = Arc::default();
        Self { session, owner, metadata, cwd, item, turn, call_key, answers, stop, extras }
    }

    /// Adds an image or another file to the call's result, after its text. A result takes 20.
    pub fn attach(&self, attachment: Attachment) {
        self.extras().attachments.push(attachment);
    }

    /// Takes what has been attached through this context and its clones, as a host does.
    pub fn take_attachments(&self) -> Vec<Attachment> {
        std::mem::take(&mut self.extras().attachments)
    }

    /// Shows clients what the call changed, as a unified diff. The model does not get it.
    #[doc(hidden)]
    pub fn show_diff(&self, diff: String) {
        self.extras().diff = Some(diff);
    }

    #[doc(hidden)]
    pub fn take_diff(&self) -> Option<String> {
        self.extras().diff.take()
    }

    /// Asks a person in the middle of the call. Unlike an approval, this does not outlive the host.
    #[doc(hidden)]
    pub async fn question(&self, ask: Ask) -> Option<Decision> {
        let (questions, (reply, answer)) = (self.extras().questions.clone()?, oneshot::channel());
        questions.send((ask, reply)).await.ok()?;
        answer.await.ok()
    }

    #[doc(hidden)]
    pub fn send_questions_to(&self, questions: Questions) {
        self.extras().questions = Some(questions);
    }

    fn extras(&self) -> MutexGuard<'_, Extras> {
        self.extras.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the call is being stopped, by a Stop, a shutdown or its time limit.
    ///
    /// A tool that has asked this, or waits for [`stopped`](Self::stopped), then gets two seconds
    /// to return a result.
    pub fn is_stopping(&self) -> bool {
        self.stop.is_heeded.store(true, Ordering::Relaxed);
        *self.stop.is_stopping.borrow()
    }

    /// Ends when the call [is being stopped](Self::is_stopping).
    pub async fn stopped(&self) {
        self.stop.is_heeded.store(true, Ordering::Relaxed);
        // This context keeps the sender alive.
        let _ = self.stop.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// Tells this context and its clones that the call is being stopped, as a host does.
    /// Says whether the tool has looked out for that.
    pub fn stop(&self) -> bool {
        self.stop.is_stopping.send_replace(true);
        self.stop.is_heeded.load(Ordering::Relaxed)
    }
}

/// A call that failed. The model gets the text, so it should say what to do differently.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(String);

impl ToolError {
    /// A failure with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }
}
