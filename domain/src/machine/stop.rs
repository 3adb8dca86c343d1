//! Stop: withdraw, interrupt, and end the provider if that does not work.

use serde::{Deserialize, Serialize};

use super::turn::Ending;
use super::{Effect, Machine, Moment, Phase, ProviderCall};
use crate::client::Error;
use crate::failure::{Failure, FailureReason};
use crate::ids::{Fence, TurnId};
use crate::limits;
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

#[derive(Debug)]
pub(super) struct Stop {
    stage: Stage,
    /// The failure for which the host itself stops the turn.
    pub verdict: Option<Failure>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Stage {
    Begun,
    AwaitingOpen {
        until: Moment,
    },
    AwaitingEnd {
        turn: Handle,
        until: Moment,
    },
    Killing,
    /// The turn is over. The terminal bounds this wait.
    EndingCommands,
}

impl Stop {
    pub fn deadline(&self) -> Option<Moment> {
        match self.stage {
            Stage::AwaitingOpen { until } | Stage::AwaitingEnd { until, .. } => Some(until),
            Stage::Begun | Stage::Killing | Stage::EndingCommands => None,
        }
    }
}

impl Machine {
    /// Stops the turn `meant`, or whichever runs. Without an outcome, [`Effect::Stopped`] has it.
    pub fn stop(
        &mut self,
        meant: Option<&TurnId>,
        fence: Option<Fence>,
    ) -> Result<Option<StopOutcome>, Error> {
        self.check_fence(fence)?;
        if meant.is_some_and(|meant| self.current_turn().as_ref() != Some(meant)) {
            return Ok(Some(StopOutcome::Idle));
        }
        self.reject_queue(&Rejection::WITHDRAWN);
        self.flights.iter_mut().for_each(|flight| flight.stopped = true);
        self.backoff = Default::default();
        if meant.is_none() {
            self.end_commands(|command| !command.background && command.task_id.is_none());
        }
        self.begin_stop(None);
        let outcome = self.stop.is_none().then_some(StopOutcome::Idle);
        self.proceed();
        Ok(outcome)
    }

    pub(super) fn begin_stop(&mut self, verdict: Option<Failure>) {
        let has_target = self.phase != Phase::Idle || !self.jobs.dying.is_empty();
        if has_target && self.stop.is_none() {
            self.stop = Some(Stop { stage: Stage::Begun, verdict });
        }
    }

    pub(super) fn pursue_stop(&mut self) {
        let Some(stop) = &self.stop else { return };
        let until = self.now.moment.plus(limits::STOP_WAIT);
        let is_overdue = stop.deadline().is_some_and(|deadline| self.has_come(deadline));
        match (self.phase.clone(), &stop.stage) {
            (_, Stage::Killing) => {}
            (Phase::Idle, _) if !self.jobs.dying.is_empty() => self.enter(Stage::EndingCommands),
            (Phase::Idle, _) => self.finish_stop(StopOutcome::Ended),
            (Phase::CompactionDue { .. }, _) => {
                self.end_turn(Ending::Interrupted);
                self.finish_stop(StopOutcome::Ended);
            }
            _ if is_overdue => self.kill_for_stop(),
            (Phase::Running(open), Stage::AwaitingEnd { turn, .. }) if open == *turn => {}
            (Phase::Running(turn), _) => {
                self.command(ProviderCall::Interrupt(turn.clone()));
                self.enter(Stage::AwaitingEnd { turn, until });
            }
            (_, Stage::AwaitingOpen { .. }) => {}
            // An interrupt before the turn opens would be refused, and the turn would then run.
            _ => self.enter(Stage::AwaitingOpen { until }),
        }
    }

    pub(super) fn on_interrupt_failed(&mut self, failed: &Handle) {
        let stage = self.stop.as_ref().map(|stop| &stop.stage);
        if matches!(stage, Some(Stage::AwaitingEnd { turn, .. }) if turn == failed) {
            self.kill_for_stop();
        }
    }

    /// Ends a Stop that was waiting for the provider's end.
    pub(super) fn finish_kill(&mut self, confirmed: bool) {
        if self.stop.as_ref().is_some_and(|stop| stop.stage == Stage::Killing) {
            let message = "the provider was ended because its turn would not stop";
            let failure = self.own_failure(FailureReason::ProviderExited, message);
            self.abandon_turn(Some(&failure), Ending::Interrupted);
            self.finish_stop(match confirmed {
                true => StopOutcome::Killed,
                false => StopOutcome::KillUnconfirmed,
            });
        }
    }

    fn kill_for_stop(&mut self) {
        self.enter(Stage::Killing);
        self.kill_provider();
    }

    fn enter(&mut self, stage: Stage) {
        if let Some(stop) = &mut self.stop {
            stop.stage = stage;
        }
    }

    fn finish_stop(&mut self, outcome: StopOutcome) {
        self.stop = None;
        self.effects.push(Effect::Stopped(outcome));
    }
}
