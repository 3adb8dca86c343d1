//! Checks of what a crash, a shutdown or lost storage does to the work, and of how it goes on.

use std::collections::BTreeSet;

use turnkeep_domain::client::{Decider, Mode, TurnStatus};
use turnkeep_domain::failure::FailureReason;
use turnkeep_domain::ids::{InputId, TurnId};
use turnkeep_domain::journal::Entry;
use turnkeep_domain::machine::OnRestart;
use turnkeep_domain::rejection::RejectionKind;

use super::ledger::State;
use super::{Invariant, Oracle, Verdict, ensure};
use crate::clients::Request;
use crate::config::Kind;
use crate::coverage::Situation;
use crate::env::Env;

/// What is known of cuts beyond the journal.
#[derive(Default)]
pub struct Cuts {
    /// Whether the session's new owner has yet to serve a request.
    pub is_recovering: bool,
    /// Whether its owner drains.
    pub is_draining: bool,
    /// The messages that came back to the queue from a cut.
    pub taken_back: BTreeSet<InputId>,
    /// The journal's length at the last request to end something.
    stopped_at: u64,
}

impl Oracle {
    /// The host serves `request`.
    pub fn request_came(&mut self, request: &Request) {
        self.cuts.is_recovering = false;
        self.cuts.stopped_at = self.cuts.stopped_at.min(self.ledger.length);
        match request {
            Request::Stop(_)
            | Request::Cancel(_)
            | Request::Submit(_, Mode::Interrupt)
            | Request::Retry(_)
            | Request::Resolve(..) => {
                self.cuts.stopped_at = self.ledger.length;
            }
            Request::Drain => self.cuts.is_draining = true,
            _ => {}
        }
    }

    /// A Stop that could not be stored is repeated, as its host takes the session again.
    pub fn stop_repeated(&mut self) {
        self.cuts.stopped_at = u64::MAX;
    }

    /// The owner lets the session go. It leaves a turn only to an approval or to its successor.
    pub fn released(&self, is_leaving: bool, env: &mut Env) -> Verdict {
        let mut asked = self.ledger.asked.values();
        let waits = asked.any(|it| it.waits && !self.is_settled(&it.approval_id));
        env.count_if(waits && !is_leaving, Situation::ReleasedWhileWaiting);
        let is_handed_over = is_leaving && env.config.on_restart == OnRestart::Continue;
        ensure(self.ledger.live_turn.is_none() || waits || is_handed_over, Invariant::Cut, || {
            "a turn is left that nobody will take up".to_owned()
        })
    }

    /// This comes before the ledger reads `entry`.
    pub(super) fn check_cut_entry(&mut self, entry: &Entry, env: &mut Env) -> Verdict {
        let is_cut = self.is_leaving || self.cuts.is_recovering;
        let no_stop_since = |record: u64| is_cut && self.cuts.stopped_at < record;
        let (is_wrong, what) = match entry {
            Entry::Continued { turn, after } => return self.check_continuation(turn, *after, env),
            Entry::Queued { continues: Some(turn), .. } => {
                let is_live = self.ledger.live_turn.as_ref() == Some(turn);
                env.count_if(!is_live, Situation::ContinuedOnRequest);
                return Ok(());
            }
            Entry::Sent { input, .. } => {
                env.count_if(self.cuts.taken_back.contains(input), Situation::SentAgainAfterCut);
                return Ok(());
            }
            Entry::Waiting { input, .. }
                if is_cut && self.ledger.state(input) == Some(State::Sent) =>
            {
                self.cuts.taken_back.insert(input.clone());
                return Ok(());
            }
            Entry::TurnEnded(turn) if turn.status == TurnStatus::Interrupted => {
                env.count_if(
                    is_cut && self.ledger.continuations == 3,
                    Situation::ContinuationsUsedUp,
                );
                let mut messages = self.ledger.messages.iter();
                let opener = messages.find(|(id, _)| id.as_str() == turn.turn_id.as_str());
                let began = opener.map_or(0, |(_, message)| message.queued_in);
                let is_mute = turn.failure.is_none() && no_stop_since(began);
                (is_mute, "a turn is cut, and does not say why")
            }
            Entry::Rejected { input, rejection } => {
                let queued_in = self.ledger.messages.get(input).map_or(0, |it| it.queued_in);
                let goes_again = env.config.kind == Kind::Stateless
                    && env.config.on_restart != OnRestart::Reject;
                let is_wrong = match rejection.kind {
                    RejectionKind::Withdrawn => no_stop_since(queued_in),
                    RejectionKind::Undelivered => is_cut && goes_again,
                    _ => false,
                };
                (is_wrong, "a cut withdraws a message, or loses its place")
            }
            Entry::Settled { approval, answer } if answer.by == Decider::Closed => {
                let waits = self.ledger.asked.get(approval).is_some_and(|it| it.waits);
                let is_lost = self.cuts.is_recovering && no_stop_since(self.ledger.turn_ended_in);
                (waits && is_lost, "an approval that waits is closed by a restart")
            }
            _ => return Ok(()),
        };
        ensure(!is_wrong, Invariant::Cut, || what.to_owned())
    }

    fn check_continuation(&self, turn: &TurnId, after: FailureReason, env: &mut Env) -> Verdict {
        let is_agent = env.config.kind != Kind::Stateless;
        env.count(if is_agent { Situation::AgentTurnContinued } else { Situation::TurnContinued });
        env.count_if(after == FailureReason::StorageUnavailable, Situation::ContinuedAfterOutage);
        let problem = if env.config.on_restart != OnRestart::Continue {
            "nobody asked for that"
        } else if self.ledger.live_turn.as_ref() != Some(turn) {
            "it has ended"
        } else if self.ledger.continuations >= 3 {
            "it has got no further three times"
        } else if is_agent && !self.ledger.opened.contains(turn) {
            "its opener was not accepted"
        } else {
            return Ok(());
        };
        Err(Invariant::Continuation.broken(format!("{turn} is continued, but {problem}")))
    }
}
