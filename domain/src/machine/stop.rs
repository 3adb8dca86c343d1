//! Stop: withdraw, interrupt, and end the provider if that does not work.

use serde::{Deserialize, Serialize};

use super::parts::{Phase, Stop, StopCause, StopStep};
use super::{Effect, Machine, ProviderCall};
use crate::client::Error;
use crate::failure::FailureReason;
use crate::ids::{Fence, TurnId};
use crate::journal::Entry;
use crate::provider::Handle;
use crate::rejection::Rejection;

/// How a Stop ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopOutcome {
    /// No turn was running, or not the one that was meant.
    Idle,
    /// The turn ended.
    Ended,
    /// The turn would not end, so the provider was ended.
    Killed,
    /// The provider may still be running. The host tries again before it next uses it.
    KillUnconfirmed,
}

impl Machine {
    /// Stops the turn `meant`, or whichever runs. Without an outcome, [`Effect::Stopped`] has it.
    pub fn stop(
        &mut self,
        meant: Option<&TurnId>,
        fence: Option<Fence>,
    ) -> Result<Option<StopOutcome>, Error> {
        self.stop_by(meant, fence, |machine| machine.begin_client_stop(meant))
    }

    /// A [`stop`](Self::stop) of the turn alone. The messages behind it go on to their own turns.
    pub fn stop_keeping_queue(
        &mut self,
        meant: Option<&TurnId>,
        fence: Option<Fence>,
    ) -> Result<Option<StopOutcome>, Error> {
        self.stop_by(meant, fence, |machine| {
            machine.in_flight.stop_opener();
            machine.begin_stop(StopCause::Client);
        })
    }

    fn stop_by(
        &mut self,
        meant: Option<&TurnId>,
        fence: Option<Fence>,
        begin: impl FnOnce(&mut Self),
    ) -> Result<Option<StopOutcome>, Error> {
        self.check_fence(fence)?;
        if meant.is_some_and(|meant| self.current_turn().as_ref() != Some(meant)) {
            return Ok(Some(StopOutcome::Idle));
        }
        begin(self);
        let outcome = self.stop.is_none().then_some(StopOutcome::Idle);
        self.run_pending();
        Ok(outcome)
    }

    /// Whether the session or a side agent waits to hear how a stopped turn ends.
    pub fn is_stopping(&self) -> bool {
        self.stop.is_some() || self.side_agents.iter().any(|agent| agent.machine().is_stopping())
    }

    pub(super) fn begin_client_stop(&mut self, meant: Option<&TurnId>) {
        // First, so that no crash can keep the withdrawals and lose the Stop.
        self.record_stop();
        self.withdraw_messages();
        self.backoff.reset();
        if meant.is_none() {
            self.end_commands(|command| !command.background && command.task_id.is_none());
        }
        self.begin_stop(StopCause::Client);
    }

    /// Withdraws what is queued, and what is in flight if it comes back.
    pub(super) fn withdraw_messages(&mut self) {
        self.reject_queue(&Rejection::WITHDRAWN);
        self.in_flight.on_stop();
    }

    pub(super) fn begin_stop(&mut self, cause: StopCause) {
        if cause != StopCause::Shutdown {
            self.record_stop();
        }
        let has_target = self.phase != Phase::Idle || self.commands.has_ending();
        match &mut self.stop {
            Some(stop) => stop.add_cause(cause),
            None => self.stop = has_target.then(|| Stop::new(cause)),
        }
    }

    /// The turn under way, if the next owner would take it or its message up again.
    pub fn revivable_turn(&self) -> Option<TurnId> {
        self.could_be_revived().then(|| self.current_turn())?
    }

    fn could_be_revived(&self) -> bool {
        let is_running = self.state.transcript.live.as_ref().is_some_and(|live| !live.is_stopped);
        let is_sending = self.state.submissions.sent().any(|message| !message.is_stopped);
        (self.can_turn_outlive_host() && (is_running || is_sending))
            || (self.sends_again_after_cut() && is_sending)
            || self.state.waiting_approval().is_some()
    }

    fn record_stop(&mut self) {
        if self.could_be_revived() {
            self.record(Entry::Stopping);
        }
    }

    pub(super) fn pursue_stop(&mut self) {
        let (has_ending, busy_until) = (self.commands.has_ending(), self.call_finishes_by());
        if let Some(stop) = &mut self.stop {
            let step = stop.next_step(&self.phase, has_ending, busy_until, self.now.moment);
            self.take_step(step);
        }
    }

    pub(super) fn on_interrupt_failed(&mut self, turn: &Handle) {
        if let Some(stop) = &mut self.stop {
            let step = stop.on_interrupt_failed(turn);
            self.take_step(step);
        }
    }

    /// Ends a Stop that was waiting for the provider's end.
    pub(super) fn finish_kill(&mut self, confirmed: bool) {
        if self.stop.as_ref().is_some_and(Stop::is_killing) {
            let message = "the provider was ended because its turn would not stop";
            let failure = self.own_failure(FailureReason::ProviderExited, message);
            self.abandon_turn(Some(&failure), self.interruption());
            self.finish_stop(match confirmed {
                true => StopOutcome::Killed,
                false => StopOutcome::KillUnconfirmed,
            });
        }
    }

    fn take_step(&mut self, step: StopStep) {
        match step {
            StopStep::Wait => {}
            StopStep::Interrupt(turn) => self.call_provider(ProviderCall::Interrupt(turn)),
            StopStep::Kill => self.effects.push(Effect::Provider(self.link.kill())),
            StopStep::EndTurn => {
                self.end_turn(self.interruption());
                self.pursue_stop();
            }
            StopStep::Finish => self.finish_stop(StopOutcome::Ended),
        }
    }

    fn finish_stop(&mut self, outcome: StopOutcome) {
        self.stop = None;
        self.effects.push(Effect::Stopped(outcome));
    }
}
