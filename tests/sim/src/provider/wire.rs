//! The pipes to and from a provider, and the adapter's timers beside them.

use std::collections::VecDeque;

use turnkeep_domain::client::{ApprovalKind, RowStatus};
use turnkeep_domain::command::Launch;
use turnkeep_domain::failure::{FailureReason, ProviderError};
use turnkeep_domain::ids::{InputId, TaskId};
use turnkeep_domain::provider::{Ask, CallTerms, Handle, Report, TextKind, ToolCall};

use super::Truth;
use crate::coverage::Fault;
use crate::env::Env;
use crate::words;

/// Delays what it carries, and keeps its order.
pub struct Pipe<T>(VecDeque<(u64, T)>);

/// What a provider acts on.
pub struct Wire<'a> {
    /// The clock and the dice.
    pub env: &'a mut Env,
    /// The way to the host.
    pub reports: &'a mut Pipe<Report>,
    /// Answers that skip their place in that order, and when each joins it.
    pub delayed: &'a mut Vec<(u64, Report)>,
    /// The way to the host's terminal, which does not keep step with the reports.
    pub launches: &'a mut Pipe<(Handle, Launch)>,
    /// What has really happened.
    pub truth: &'a mut Truth,
    /// The task, if this is a side agent's provider.
    pub task: Option<&'a TaskId>,
}

impl<T> Pipe<T> {
    /// An empty pipe.
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    /// Sends `item`. It arrives after everything that is already on its way.
    pub fn push(&mut self, item: T, env: &mut Env) {
        self.0.push_back((env.within_unless(env.config.latency, Fault::StalledPipe), item));
    }

    /// When the next item arrives.
    pub fn due(&self) -> Option<u64> {
        self.0.front().map(|(at, _)| *at)
    }

    /// The next item, if it has arrived by `now`.
    pub fn pop(&mut self, now: u64) -> Option<T> {
        self.0.pop_front_if(|(at, _)| *at <= now).map(|(_, item)| item)
    }

    /// Drops any number of the latest items, as if their sender had died before writing them.
    pub fn cut(&mut self, env: &mut Env) {
        self.0.truncate(env.up_to(self.0.len()));
    }
}

impl Wire<'_> {
    /// Tells the host.
    pub fn report(&mut self, report: Report) {
        self.reports.push(report, self.env);
    }

    /// Puts `input` into the conversation, without a word to the host.
    pub fn enter(&mut self, input: &InputId) {
        self.note(|| format!("{input} enters the conversation"));
        self.truth.conversation.push(input.clone());
    }

    /// What it says. A side agent's words differ, so that they show wherever they end up.
    pub fn word(&self) -> String {
        format!("{} ", self.task.map_or("word", TaskId::as_str))
    }

    /// Adds a word to the reply `item`.
    pub fn speak(&mut self, item: Handle) {
        self.report(Report::Delta(item, TextKind::Reply, self.word()));
    }

    /// Makes a tool call. Its one name is its handle, its id and its summary.
    pub fn make_call(&mut self, call: &Handle, terms: Option<CallTerms>) {
        let mut made = ToolCall::new("tool", Default::default(), call.as_str());
        (made.call_id, made.terms) = (Some(call.as_str().to_owned()), terms);
        self.report(Report::ToolStarted(call.clone(), made));
    }

    /// Asks whether `call` may run one of a few commands, so that a grant can cover a later call.
    pub fn ask(&mut self, call: &Handle) {
        let command = self.env.one_of(["ls", "make"]);
        let mut ask = Ask::new(ApprovalKind::Command, call.as_str(), command);
        ask.item = Some(call.clone());
        self.report(Report::Asked(call.clone(), ask));
    }

    /// Begins to run `call`, without a word to the host.
    pub fn run_call(&mut self, call: &Handle) {
        self.note(|| format!("{} runs", call.as_str()));
        self.truth.calls_run.push(call.clone());
    }

    /// Gives the result of `call`.
    pub fn end_call(&mut self, call: Handle, status: RowStatus) {
        let result = format!("{} is {status:?}", call.as_str());
        self.report(Report::ToolEnded(call, status, result));
    }

    /// When the provider next does something.
    pub fn soon(&mut self) -> u64 {
        self.env.within(self.env.config.provider_pace)
    }

    fn note(&mut self, what: impl FnOnce() -> String) {
        self.env.note("provider", || words::about(self.task, &what()));
    }
}

/// A failure with no words, since redaction is not what is simulated.
pub fn error(reason: FailureReason) -> ProviderError {
    ProviderError::new(reason, "")
}
