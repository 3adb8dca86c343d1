//! The pipes to and from a provider, and the adapter's timers beside them.

use std::collections::VecDeque;

use turnkeep_domain::failure::{FailureReason, ProviderError};
use turnkeep_domain::ids::InputId;
use turnkeep_domain::provider::Report;

use crate::coverage::Fault;
use crate::env::Env;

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
    /// The ground truth: what has entered the conversation, in order.
    pub conversation: &'a mut Vec<InputId>,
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
        self.env.note("provider", || format!("{input} enters the conversation"));
        self.conversation.push(input.clone());
    }

    /// When the provider next does something.
    pub fn soon(&mut self) -> u64 {
        self.env.within(self.env.config.provider_pace)
    }
}

/// A failure with no words, since redaction is not what is simulated.
pub fn error(reason: FailureReason) -> ProviderError {
    ProviderError::new(reason, "")
}
