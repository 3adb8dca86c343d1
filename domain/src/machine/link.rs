//! The provider's life: started on demand, retired when idle, and never two at once.

use super::flight::Purpose;
use super::turn::Ending;
use super::{Audience, LinkAction, Machine, Moment, Phase};
use crate::failure::{Failure, FailureReason, ProviderError};
use crate::ids::InputId;
use crate::journal::Entry;
use crate::limits;
use crate::rejection::{Rejection, RejectionKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    Down,
    Connecting {
        since: Moment,
    },
    Up {
        retire_at: Option<Moment>,
    },
    Ending,
    /// The last provider may be alive. Another beside it could run the same conversation.
    Unconfirmed,
    EndingAgain,
}

impl Link {
    pub fn retire_at(self) -> Option<Moment> {
        match self {
            Self::Up { retire_at } => retire_at,
            _ => None,
        }
    }
}

impl Machine {
    /// The provider is ready on `thread`, and has `found` in its history.
    pub fn connected(&mut self, thread: Option<String>, found: &[InputId]) {
        self.link = Link::Up { retire_at: None };
        self.has_stray_start = false;
        if let Some(thread) = thread.filter(|thread| self.state.thread.as_ref() != Some(thread)) {
            self.record(Entry::Thread(thread));
        }
        found.iter().for_each(|input| self.on_echo(input));
        self.proceed();
    }

    /// Comes before `connected`, if the thread is a copy of the session's.
    pub fn forked(&mut self) {
        self.briefing = None;
    }

    pub fn connect_failed(&mut self, error: &ProviderError) {
        self.fail_start(self.redact(error));
        self.link = Link::Down;
        self.proceed();
    }

    /// A `Retire` or a `Kill` is over. Unless `confirmed`, the provider may still be running.
    pub fn disconnected(&mut self, confirmed: bool) {
        if !confirmed && self.link == Link::EndingAgain {
            let message = "the provider's earlier process could not be ended";
            self.fail_start(self.own_failure(FailureReason::ProviderExited, message));
        }
        self.link = if confirmed { Link::Down } else { Link::Unconfirmed };
        self.lose_observed();
        self.finish_kill(confirmed);
        self.proceed();
    }

    pub(super) fn on_exit(&mut self, error: &ProviderError) {
        self.link = Link::Down;
        self.lose_observed();
        let failure = self.redact(error);
        let ending = match self.stop {
            Some(_) => Ending::Interrupted,
            None => Ending::Failed(failure.clone()),
        };
        self.abandon_turn(Some(&failure), ending);
    }

    /// Whether the provider is ready. If it is not, this sets about it.
    pub(super) fn ensure_link(&mut self) -> bool {
        match self.link {
            Link::Up { .. } => return true,
            Link::Down => {
                self.link = Link::Connecting { since: self.now.moment };
                self.order(LinkAction::Connect);
            }
            Link::Unconfirmed => {
                self.link = Link::EndingAgain;
                self.order(LinkAction::Kill);
            }
            Link::Connecting { .. } | Link::Ending | Link::EndingAgain => {}
        }
        false
    }

    pub(super) fn kill_provider(&mut self) {
        self.link = Link::Ending;
        self.order(LinkAction::Kill);
    }

    pub(super) fn retire_if_idle(&mut self) {
        let retire_at = match self.link {
            Link::Up { .. } if self.has_work() || self.audience == Audience::Parent => None,
            Link::Up { retire_at } if self.audience == Audience::Watching => {
                retire_at.or(Some(self.now.moment.plus(limits::PROVIDER_IDLE)))
            }
            Link::Up { .. } => Some(self.now.moment),
            Link::Connecting { .. } if !self.has_work() => Some(self.now.moment),
            _ => return,
        };
        if retire_at.is_some_and(|deadline| self.has_come(deadline)) {
            self.give_up_on_answers();
            self.link = Link::Ending;
            self.order(LinkAction::Retire);
        } else {
            self.link = Link::Up { retire_at };
        }
    }

    /// Only a shutdown retires a provider that still owes an answer.
    fn give_up_on_answers(&mut self) {
        if !self.flights.is_empty() {
            self.lose_flights(Some(&self.closed_failure()));
        }
    }

    /// Rejects everything that waits for the provider, so that a broken one is not started in a loop.
    fn fail_start(&mut self, failure: Failure) {
        let rejection = Rejection::new(RejectionKind::StartFailed, failure.clone());
        if matches!(self.phase, Phase::CompactionDue { .. }) {
            self.end_turn(Ending::Failed(failure));
        } else if let Some(input) = self.next_opener() {
            let mut opener = self.flight(input, Purpose::Open);
            if let Link::Connecting { since } = self.link {
                opener.since = since;
            }
            self.reject(&opener, rejection.clone());
        }
        self.reject_queue(&rejection);
    }
}
