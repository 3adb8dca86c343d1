//! A message between its handover and its settlement.

use super::turn::Ending;
use super::{Effect, Machine, Moment, Phase, TurnLog};
use crate::client::{Delivery, TurnStatus, WaitingFor};
use crate::failure::{Failure, FailureReason};
use crate::ids::{InputId, TurnId};
use crate::journal::Entry;
use crate::limits;
use crate::provider::Answer;
use crate::rejection::{Rejection, RejectionKind};

#[derive(Debug)]
pub(super) struct Flight {
    pub input: InputId,
    pub purpose: Purpose,
    pub since: Moment,
    stage: Stage,
    /// A Stop came after the handover, so the message never returns to the queue.
    pub stopped: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Open,
    Steer,
}

#[derive(Debug, PartialEq, Eq)]
enum Stage {
    Unanswered,
    Taken,
    /// Its turn ended first. A refusal may still be on its way, so the answer decides.
    Outlived(Ending),
}

impl Flight {
    pub fn is_taken(&self) -> bool {
        self.stage == Stage::Taken
    }

    pub fn has_outlived_its_turn(&self) -> bool {
        matches!(self.stage, Stage::Outlived(_))
    }
}

impl Machine {
    pub(super) fn flight(&self, input: InputId, purpose: Purpose) -> Flight {
        let stage = if self.capabilities().stateless { Stage::Taken } else { Stage::Unanswered };
        Flight { input, purpose, since: self.now.moment, stage, stopped: false }
    }

    /// The unproven message that was sent to open a turn.
    pub(super) fn opener(&self) -> Option<&Flight> {
        self.flights.iter().find(|flight| flight.purpose == Purpose::Open)
    }

    pub(super) fn on_answer(&mut self, input: &InputId, answer: Answer) {
        let Some(place) = self.flights.iter().position(|flight| flight.input == *input) else {
            return self.on_answer_after_echo(input, &answer);
        };
        let mut flight = self.flights.remove(place);
        let was_opening = flight.purpose == Purpose::Open && self.phase == Phase::Opening;
        match answer {
            Answer::Taken => {
                match std::mem::replace(&mut flight.stage, Stage::Taken) {
                    Stage::Outlived(ending) => self.settle_unproven(&flight, &ending),
                    Stage::Unanswered | Stage::Taken => self.flights.insert(place, flight),
                }
                return;
            }
            Answer::Busy(_) if flight.stopped => self.reject(&flight, Rejection::WITHDRAWN),
            Answer::Busy(_) if !was_opening || self.backoff.refusals < limits::BUSY_REFUSALS => {
                self.requeue(flight);
            }
            Answer::Busy(error) | Answer::Refused(error) => {
                self.backoff = Default::default();
                self.reject(&flight, Rejection::new(RejectionKind::Refused, self.redact(&error)));
            }
            Answer::Lost(error) => {
                self.has_stray_start |= flight.purpose == Purpose::Open;
                self.lose(&flight, Some(self.redact(&error)));
                // Its turn may open yet, and a Stop has to outlast that.
                if self.stop.is_some() {
                    return;
                }
            }
        }
        if was_opening {
            self.phase = Phase::Idle;
        }
    }

    pub(super) fn on_echo(&mut self, input: &InputId) {
        let Some(submission) = self.state.submissions.get(input) else { return };
        if !matches!(submission.state, Delivery::Sent | Delivery::Unknown { .. }) {
            return;
        }
        let meant_for = submission.steered_into.clone().unwrap_or_else(|| input.clone().into());
        let flight = self.flights.extract_if(.., |flight| flight.input == *input).next();
        let is_in_open_turn = match self.phase {
            Phase::Running(_) => !self.state.transcript.is_compacting(),
            // An echo that overtakes `Opened` must still name the turn.
            Phase::Opening => flight.is_some(),
            Phase::Idle | Phase::CompactionDue { .. } | Phase::CompactionOpening { .. } => false,
        };
        let turn = if is_in_open_turn { self.ensure_turn(Some(input.clone())) } else { meant_for };
        self.backoff.refusals = 0;
        self.record(Entry::Accepted { input: input.clone(), turn });
    }

    /// For a provider without echoes, output or a successful end proves what it has taken.
    pub(super) fn accept_without_echo(&mut self) {
        if self.capabilities().echo {
            return;
        }
        while let Some(taken) = self.flights.iter().position(Flight::is_taken) {
            let flight = self.flights.remove(taken);
            self.on_echo(&flight.input);
        }
    }

    /// Settles what the provider had taken into a turn that has now ended.
    pub(super) fn settle_flights(&mut self, ending: &Ending) {
        for mut flight in std::mem::take(&mut self.flights) {
            match (&flight.stage, flight.purpose) {
                (Stage::Taken, _) => {
                    self.settle_unproven(&flight, ending);
                    continue;
                }
                (Stage::Unanswered, Purpose::Steer) => {
                    flight.stage = Stage::Outlived(ending.clone())
                }
                // An unanswered opener was not part of that turn, and waits on for its own.
                (Stage::Unanswered, Purpose::Open) | (Stage::Outlived(_), _) => {}
            }
            self.flights.push(flight);
        }
    }

    /// Gives up on proof for every message in flight.
    pub(super) fn lose_flights(&mut self, failure: Option<&Failure>) {
        for flight in std::mem::take(&mut self.flights) {
            self.lose(&flight, failure.cloned());
        }
    }

    pub(super) fn reject(&mut self, flight: &Flight, rejection: Rejection) {
        let failure = rejection.failure.clone();
        let status = match rejection.kind {
            RejectionKind::Withdrawn | RejectionKind::Undelivered => TurnStatus::Interrupted,
            RejectionKind::Refused | RejectionKind::StartFailed => TurnStatus::Error,
        };
        self.record(Entry::Rejected { input: flight.input.clone(), rejection });
        let turn_id = TurnId::from(flight.input.clone());
        if flight.purpose == Purpose::Open && !self.state.transcript.has_turn(&turn_id) {
            let duration = self.now.moment.since(flight.since);
            self.effects.push(Effect::Log(TurnLog { turn_id, status, duration, failure }));
        }
    }

    /// An echo settles an opener, but only its answer says that a turn will open for it.
    fn on_answer_after_echo(&mut self, input: &InputId, answer: &Answer) {
        let is_awaited = self.phase == Phase::Opening
            && self.state.transcript.live_id() == Some(&input.clone().into());
        if let Answer::Lost(error) = answer
            && is_awaited
            && self.stop.is_none()
        {
            self.has_stray_start = true;
            self.end_turn(Ending::Failed(self.redact(error)));
        }
    }

    fn settle_unproven(&mut self, flight: &Flight, ending: &Ending) {
        match ending {
            Ending::Completed => self.lose(flight, None),
            Ending::Interrupted => self.reject(flight, Rejection::WITHDRAWN),
            Ending::Failed(failure) => {
                self.reject(flight, Rejection::new(RejectionKind::Refused, failure.clone()));
            }
        }
    }

    fn lose(&mut self, flight: &Flight, failure: Option<Failure>) {
        if !self.capabilities().stateless {
            return self.record(Entry::Unknown { input: flight.input.clone(), failure });
        }
        // The journal is a stateless provider's whole conversation, so nothing is ever in doubt.
        let kind = match &failure {
            _ if flight.stopped => return self.reject(flight, Rejection::WITHDRAWN),
            Some(failure) if failure.reason != FailureReason::HostRestarted => {
                RejectionKind::Refused
            }
            _ => RejectionKind::Undelivered,
        };
        self.reject(flight, Rejection { kind, failure });
    }

    fn requeue(&mut self, flight: Flight) {
        // A steer that merely missed its turn can open the next one at once.
        if !flight.has_outlived_its_turn() && self.backoff.until.is_none() {
            self.backoff.lengthen(self.now.moment);
        }
        let waiting_for = WaitingFor::Provider;
        self.record(Entry::Waiting { input: flight.input, waiting_for });
    }
}
