//! What it means for a session that its provider comes up, fails to, or goes away.

use super::parts::{Ending, InFlightMessage, Need, Phase, Purpose};
use super::{Audience, Effect, Machine};
use crate::failure::{Failure, FailureReason, ProviderError};
use crate::ids::InputId;
use crate::journal::Entry;
use crate::rejection::{Rejection, RejectionKind};

impl Machine {
    /// The provider is ready on `thread`, and has `found` in its history.
    pub fn connected(&mut self, thread: Option<String>, found: &[InputId]) {
        self.link.on_connected();
        self.in_flight.on_connected();
        if let Some(thread) = thread.filter(|thread| self.state.thread.as_ref() != Some(thread)) {
            self.record(Entry::Thread(thread));
        }
        found.iter().for_each(|input| self.on_echo(input));
        self.run_pending();
    }

    /// Comes before `connected`, if `thread` is a copy of the one that has the conversation.
    pub fn forked(&mut self, thread: Option<String>) {
        self.transcript_preface = None;
        if let Some(thread) = thread.filter(|_| self.state.untold().is_some()) {
            self.record(Entry::ThreadForked(thread));
        }
    }

    pub fn connect_failed(&mut self, error: &ProviderError) {
        self.fail_start(self.redact(error));
        self.link.on_gone(true);
        self.run_pending();
    }

    /// A `Retire` or a `Kill` is over. Unless `confirmed`, the provider may still be running.
    pub fn disconnected(&mut self, confirmed: bool) {
        if !confirmed && self.link.is_ending_again() {
            let message = "the provider's earlier process could not be ended";
            self.fail_start(self.own_failure(FailureReason::ProviderExited, message));
        }
        self.link.on_gone(confirmed);
        self.lose_observed();
        self.finish_kill(confirmed);
        self.run_pending();
    }

    pub(super) fn on_exit(&mut self, error: &ProviderError) {
        self.link.on_gone(true);
        self.lose_observed();
        let failure = self.redact(error);
        if self.phase == Phase::Paused {
            return self.give_up_on_in_flight(Some(&failure));
        }
        let ending = match self.stop {
            Some(_) => self.interruption(),
            None => Ending::Failed(failure.clone()),
        };
        self.abandon_turn(Some(&failure), ending);
    }

    /// Whether the provider is ready. If it is not, this sets about it.
    pub(super) fn ensure_link(&mut self) -> bool {
        self.effects.extend(self.link.bring_up(self.now.moment).map(Effect::Provider));
        self.link.is_up()
    }

    /// Lets the provider go, whatever it is doing.
    pub(super) fn retire(&mut self) {
        let retire = self.link.retire_if_idle(Need::None, self.now.moment);
        self.effects.extend(retire.map(Effect::Provider));
    }

    pub(super) fn retire_if_idle(&mut self) {
        let need = match self.audience {
            _ if self.has_work() => Need::Now,
            _ if self.is_leaving() => Need::None,
            Audience::Parent => Need::Kept,
            Audience::Watching => Need::Soon,
            Audience::Nobody => Need::None,
        };
        let Some(retire) = self.link.retire_if_idle(need, self.now.moment) else { return };
        // Only a shutdown retires a provider that still owes an answer.
        if !self.in_flight.is_empty() {
            self.give_up_on_in_flight(Some(&self.closed_failure()));
        }
        self.effects.push(Effect::Provider(retire));
    }

    /// Rejects everything that waits for the provider, so that a broken one is not started in a loop.
    fn fail_start(&mut self, failure: Failure) {
        let rejection = Rejection::new(RejectionKind::StartFailed, failure.clone());
        if matches!(self.phase, Phase::CompactionDue { .. } | Phase::Paused) {
            self.end_turn(Ending::Failed(failure));
        } else if let Some(input) = self.next_opener() {
            let since = self.link.connecting_since().unwrap_or(self.now.moment);
            let opener = InFlightMessage::new(input, Purpose::Open, since, self.provider());
            self.reject(&opener, rejection.clone());
        }
        self.reject_queue(&rejection);
    }
}
