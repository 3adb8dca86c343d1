//! A Stop that is under way: what it waits for, and for how long.

use super::phase::Phase;
use crate::failure::Failure;
use crate::limits;
use crate::machine::time::Moment;
use crate::provider::Handle;

#[derive(Debug)]
pub struct Stop {
    stage: Stage,
    /// The failure for which the host itself stops the turn.
    verdict: Option<Failure>,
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
    pub fn new(verdict: Option<Failure>) -> Self {
        Self { stage: Stage::Begun, verdict }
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
        self.verdict.take()
    }

    pub fn next_step(&mut self, phase: &Phase, has_ending_commands: bool, now: Moment) -> StopStep {
        let until = now.plus(limits::STOP_WAIT);
        let is_overdue = self.deadline().is_some_and(|deadline| deadline <= now);
        let (stage, step) = match (phase, &self.stage) {
            (_, Stage::Killing) => return StopStep::Wait,
            (Phase::Idle, _) if has_ending_commands => (Stage::EndingCommands, StopStep::Wait),
            (Phase::Idle, _) => return StopStep::Finish,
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
