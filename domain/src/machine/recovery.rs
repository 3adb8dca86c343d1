//! Taking a session over from a host that is gone, and leaving it in good order.

use std::time::Duration;

use super::parts::{Ending, InFlightMessage, Purpose, TurnProgress};
use super::{Audience, Effect, Machine, Now, Rules};
use crate::client::{Error, RowKind, SessionChanges};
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
        machine.reroute(route);
        machine.run_pending();
        machine
    }

    /// Changes the route and the settings of a session, and leaves all else to its next owner.
    pub fn rerouted(
        state: SessionState,
        route: Route,
        changes: SessionChanges,
        fence: Fence,
        now: Now,
    ) -> Result<Self, Error> {
        let mut machine = Self::idle(state, Rules::default(), fence, now);
        machine.reroute(route);
        machine.record_changes(changes)?;
        machine.effects.push(Effect::Sync);
        Ok(machine)
    }

    /// Has the session remember another profile or endpoint for its provider.
    fn reroute(&mut self, route: Route) {
        if self.state.route != route {
            self.record(Entry::Rerouted(route));
        }
    }

    /// A machine whose records nobody stores, on a copy of a session or on a new one.
    pub(super) fn for_side_agent(
        state: SessionState,
        rules: Rules,
        fence: Fence,
        now: Now,
        transcript_preface: Option<String>,
    ) -> Self {
        let mut machine = Self::recovered(state, rules, fence, now);
        machine.reject_queue(&Rejection::WITHDRAWN);
        Self { effects: Vec::new(), audience: Audience::Parent, transcript_preface, ..machine }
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
        self.side_agents.iter_mut().for_each(|agent| agent.machine_mut().shut_down());
        self.begin_stop(None);
        self.run_pending();
    }

    /// A shutdown that somebody asked for, so no message is worth keeping.
    pub(super) fn withdraw_and_shut_down(&mut self) {
        self.withdraw_messages();
        self.shut_down();
    }

    /// A send can come back to the queue until the provider is gone, so this follows each input.
    pub(super) fn reject_queue_if_leaving(&mut self) {
        if self.is_leaving() && self.rules.on_restart == OnRestart::Reject {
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

    fn recovered(state: SessionState, rules: Rules, fence: Fence, now: Now) -> Self {
        let transcript = &state.transcript;
        let started_ms = transcript.live.as_ref().map_or(u64::MAX, |live| live.started_ms);
        let ran_for = Duration::from_millis(state.latest.at_ms.saturating_sub(started_ms));
        let mut progress = TurnProgress::starting_at(now.moment.minus(ran_for));
        // A compaction's notice is its last row, and must not be drawn a second time.
        if transcript.rows.values().next_back().is_some_and(|row| {
            row.kind == RowKind::Notice && Some(&row.turn_id) == transcript.live_id()
        }) {
            progress.on_compacted();
        }
        let mut machine = Self { progress, ..Self::idle(state, rules, fence, now) };
        for sent in machine.state.submissions.sent() {
            let purpose = if sent.steered_into.is_some() { Purpose::Steer } else { Purpose::Open };
            let message =
                InFlightMessage::new(sent.id.clone(), purpose, now.moment, machine.provider());
            machine.in_flight.push(message);
        }
        let failure = (!machine.in_flight.is_empty()).then(|| machine.restart_failure());
        machine.abandon_turn(failure.as_ref(), Ending::Interrupted);
        machine.lose_commands();
        machine.lose_tasks();
        // They ended with their host.
        machine.effects.retain(|effect| !matches!(effect, Effect::EndCommand(_)));
        machine
    }
}
