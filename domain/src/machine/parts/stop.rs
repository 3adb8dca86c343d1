//! A Stop that is under way: what it waits for, and for how long.

use super::phase::Phase;
use crate::failure::Failure;
use crate::limits;
use crate::machine::time::Moment;
use crate::provider::Handle;

#[derive(Debug)]
pub struct Stop {
    stage: Stage,
    cause: StopCause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StopCause {
    Client,
    Shutdown,
    /// The host itself stops the turn, for this failure.
    Verdict(Failure),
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

/// What a Stop needs done next.
#[derive(Debug, PartialEq, Eq)]
pub enum StopStep {
    Wait,
    Interrupt(Handle),
    Kill,
    /// The provider knows nothing of this turn, so the host can end it alone.
    EndTurn,
    Finish,
}

impl Stop {
    pub fn new(cause: StopCause) -> Self {
        Self { stage: Stage::Begun, cause }
    }

    pub fn is_shutdown(&self) -> bool {
        self.cause == StopCause::Shutdown
    }

    /// A shutdown could leave the turn for the next owner, so any other cause takes its place.
    pub fn add_cause(&mut self, cause: StopCause) {
        if self.is_shutdown() {
            self.cause = cause;
        }
    }

    pub fn deadline(&self) -> Option<Moment> {
        match self.stage {
            Stage::AwaitingOpen { until } | Stage::AwaitingEnd { until, .. } => Some(until),
            Stage::Begun | Stage::Killing | Stage::EndingCommands => None,
        }
    }

    pub fn is_killing(&self) -> bool {
        self.stage == Stage::Killing
    }

    pub fn take_verdict(&mut self) -> Option<Failure> {
        let StopCause::Verdict(failure) = self.cause.clone() else { return None };
        self.cause = StopCause::Client;
        Some(failure)
    }

    /// `busy_until` is the end of the time that a call which must finish may still take.
    pub fn next_step(
        &mut self,
        phase: &Phase,
        has_ending_commands: bool,
        busy_until: Option<Moment>,
        now: Moment,
    ) -> StopStep {
        let until = busy_until.unwrap_or(now).max(now).plus(limits::STOP_WAIT);
        let is_overdue = self.deadline().is_some_and(|deadline| deadline <= now);
        let (stage, step) = match (phase, &self.stage) {
            (_, Stage::Killing) => return StopStep::Wait,
            (Phase::Paused, _) if !self.is_shutdown() => return StopStep::EndTurn,
            (Phase::Idle | Phase::Paused, _) if has_ending_commands => {
                (Stage::EndingCommands, StopStep::Wait)
            }
            (Phase::Idle | Phase::Paused, _) => return StopStep::Finish,
            (Phase::CompactionDue { .. }, _) => return StopStep::EndTurn,
            _ if is_overdue => (Stage::Killing, StopStep::Kill),
            (Phase::Running(open), Stage::AwaitingEnd { turn, .. }) if open == turn => {
                return StopStep::Wait;
            }
            (Phase::Running(turn), _) => (
                Stage::AwaitingEnd { turn: turn.clone(), until },
                StopStep::Interrupt(turn.clone()),
            ),
            (_, Stage::AwaitingOpen { .. }) => return StopStep::Wait,
            // An interrupt before the turn opens would be refused, and the turn would then run.
            _ => (Stage::AwaitingOpen { until }, StopStep::Wait),
        };
        self.stage = stage;
        step
    }

    pub fn on_interrupt_failed(&mut self, failed: &Handle) -> StopStep {
        if !matches!(&self.stage, Stage::AwaitingEnd { turn, .. } if turn == failed) {
            return StopStep::Wait;
        }
        self.stage = Stage::Killing;
        StopStep::Kill
    }
}
