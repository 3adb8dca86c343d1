//! Taking a session over from a host that is gone, and leaving it in good order.

use std::time::Duration;

use super::flight::Purpose;
use super::link::Link;
use super::turn::{Ending, Work};
use super::{Audience, Effect, Machine, Now, Phase, Rules};
use crate::client::RowKind;
use crate::failure::{Failure, FailureReason};
use crate::ids::{Fence, InputId};
use crate::journal::{Entry, Route};
use crate::rejection::{Rejection, RejectionKind};
use crate::state::SessionState;

/// What becomes of messages that were still queued when their host ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnRestart {
    /// Reject them as undelivered, so that a person decides whether they still apply.
    #[default]
    Reject,
    /// Deliver them, once, when the session is next opened.
    Deliver,
}

impl Machine {
    /// Takes a session over, and closes whatever its last owner left open.
    pub fn open(state: SessionState, route: Route, rules: Rules, fence: Fence, now: Now) -> Self {
        let has_history = state.latest.seq > 1;
        let mut machine = Self::recovered(state, rules, fence, now);
        // The last owner may have died between a write and its sync, and clients will see that write.
        if has_history {
            machine.effects.push(Effect::Sync);
        }
        if machine.rules.on_restart == OnRestart::Reject {
            machine.reject_undelivered(Self::restart_failure);
        }
        if machine.state.route != route {
            machine.record(Entry::Rerouted(route));
        }
        machine.proceed();
        machine
    }

    /// How a session without an owner reads. Its queue is left for the next owner to decide on.
    pub fn as_if_recovered(state: SessionState, fence: Fence) -> SessionState {
        let stored = state.latest;
        let now = Now { unix_ms: stored.at_ms, ..Now::default() };
        let mut state = Self::recovered(state, Rules::default(), fence, now).state;
        // A cursor has to name a record that exists.
        state.latest = stored;
        state
    }

    /// Marks each unsettled message as unknown, since a repair may have dropped its handover.
    pub fn after_repair(state: SessionState, fence: Fence, now: Now) -> Self {
        let unsettled = state.submissions.queued().chain(state.submissions.sent());
        let unsettled: Vec<InputId> = unsettled.map(|submission| submission.id.clone()).collect();
        let mut machine = Self::idle(state, Rules::default(), fence, now);
        let cause = "a repair dropped records that may have told of its delivery";
        let failure = Some(machine.own_failure(FailureReason::StorageUnavailable, cause));
        for input in unsettled {
            machine.record(Entry::Unknown { input, failure: failure.clone() });
        }
        machine.effects.push(Effect::Sync);
        machine
    }

    /// Ends the turn, the commands and the provider. [`is_at_rest`](Self::is_at_rest) says when it is done.
    pub fn shut_down(&mut self) {
        self.audience = Audience::Leaving;
        self.end_commands(|_| true);
        self.sides.iter_mut().for_each(|side| side.machine.shut_down());
        self.begin_stop(None);
        self.proceed();
    }

    /// A send can come back to the queue until the provider is gone, so this follows each input.
    pub(super) fn reject_queue_if_leaving(&mut self) {
        if self.audience == Audience::Leaving && self.rules.on_restart == OnRestart::Reject {
            self.reject_undelivered(Self::closed_failure);
        }
    }

    pub(super) fn closed_failure(&self) -> Failure {
        self.own_failure(FailureReason::HostRestarted, "the host shut down first")
    }

    pub(super) fn restart_failure(&self) -> Failure {
        self.own_failure(FailureReason::HostRestarted, "the host ended first")
    }

    /// The failure is made only if it is needed, since redaction is costly to set up.
    fn reject_undelivered(&mut self, failure: fn(&Self) -> Failure) {
        if self.state.has_queued_work() {
            self.reject_queue(&Rejection::new(RejectionKind::Undelivered, failure(self)));
        }
    }

    pub(super) fn recovered(state: SessionState, rules: Rules, fence: Fence, now: Now) -> Self {
        let transcript = &state.transcript;
        let started_ms = transcript.live.as_ref().map_or(u64::MAX, |live| live.started_ms);
        let ran_for = Duration::from_millis(state.latest.at_ms.saturating_sub(started_ms));
        let mut work = Work::starting_at(now.moment.minus(ran_for));
        // A compaction's notice is its last row, and must not be drawn a second time.
        work.compacted = transcript.rows.values().next_back().is_some_and(|row| {
            row.kind == RowKind::Notice && Some(&row.turn_id) == transcript.live_id()
        });
        let mut machine = Self { work, ..Self::idle(state, rules, fence, now) };
        let flights = machine.state.submissions.sent().map(|sent| {
            let purpose = if sent.steered_into.is_some() { Purpose::Steer } else { Purpose::Open };
            machine.flight(sent.id.clone(), purpose)
        });
        machine.flights = flights.collect();
        let failure = (!machine.flights.is_empty()).then(|| machine.restart_failure());
        machine.abandon_turn(failure.as_ref(), Ending::Interrupted);
        machine.lose_commands();
        machine.lose_tasks();
        // They ended with their host.
        machine.effects.retain(|effect| !matches!(effect, Effect::EndCommand(_)));
        machine
    }

    fn idle(state: SessionState, rules: Rules, fence: Fence, now: Now) -> Self {
        Self {
            state,
            rules,
            fence,
            now,
            effects: Vec::new(),
            link: Link::Down,
            phase: Phase::Idle,
            flights: Vec::new(),
            has_stray_start: false,
            work: Work::starting_at(now.moment),
            jobs: Default::default(),
            stop: None,
            backoff: Default::default(),
            audience: Audience::Nobody,
            sides: Vec::new(),
            briefing: None,
        }
    }
}
