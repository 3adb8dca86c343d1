//! A turn's beginning, its name and its end.

use std::collections::HashMap;

use super::{Effect, Machine, Moment, Phase, TurnLog};
use crate::client::{RowStatus, Turn, TurnStatus};
use crate::conversation::Usage;
use crate::failure::{Failure, FailureReason, ProviderError};
use crate::ids::{ApprovalId, InputId, RowId, TurnId};
use crate::journal::{Entry, TurnKind};
use crate::limits::{TURN_ITEMS, TURN_TEXT_BYTES};
use crate::provider::{Handle, Outcome};
use crate::rejection::{Rejection, RejectionKind};

/// What is known of the current turn beyond the journal.
#[derive(Debug, Default)]
pub(super) struct Work {
    pub since: Moment,
    pub items: HashMap<Handle, RowId>,
    pub asks: Vec<(Handle, ApprovalId)>,
    pub text_bytes: usize,
    pub items_made: usize,
    pub compacted: bool,
    usage: Option<Usage>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Ending {
    Completed,
    Interrupted,
    Failed(Failure),
}

impl Work {
    pub fn starting_at(since: Moment) -> Self {
        Self { since, ..Self::default() }
    }

    /// The limit that the turn has passed, in words.
    pub fn excess(&self) -> Option<String> {
        if self.text_bytes > TURN_TEXT_BYTES {
            return Some(format!(
                "the turn's text is over the limit of {} MiB",
                TURN_TEXT_BYTES >> 20
            ));
        }
        (self.items_made > TURN_ITEMS).then(|| {
            format!("the turn is over the limit of {TURN_ITEMS} rows, notices and approvals")
        })
    }

    pub fn add_usage(&mut self, usage: Usage) {
        self.usage = Some(self.usage.unwrap_or_default().plus(usage));
    }
}

impl Machine {
    /// The log line for the turn under way, should the session be dropped with `failure`.
    pub fn unfinished_turn(&self, failure: Failure) -> Option<TurnLog> {
        Some(TurnLog {
            turn_id: self.current_turn()?,
            status: TurnStatus::Error,
            duration: self.now.moment.since(self.work.since),
            failure: Some(failure),
        })
    }

    /// The live turn, or the one that a message in flight is about to open.
    pub(super) fn current_turn(&self) -> Option<TurnId> {
        let live = self.state.transcript.live_id().cloned();
        live.or_else(|| Some(self.opener()?.input.clone().into()))
    }

    pub(super) fn on_opened(&mut self, turn: Handle) {
        match &self.phase {
            Phase::Running(open) if *open == turn => return,
            Phase::Running(_) => {
                let message = "the provider opened a turn without ending the one before";
                let failure = self.own_failure(FailureReason::Protocol, message);
                self.abandon_turn(Some(&failure), Ending::Failed(failure.clone()));
                self.work = Work::starting_at(self.now.moment);
            }
            Phase::Idle => self.work = Work::starting_at(self.now.moment),
            Phase::Opening | Phase::CompactionOpening { .. } | Phase::CompactionDue { .. } => {}
        }
        self.phase = Phase::Running(turn);
    }

    /// Records an opened turn before its first echo, where it can only be the opener's.
    ///
    /// While any message is unknown the turn might be that one's, and the first echo names it.
    pub(super) fn name_turn_after_opener(&mut self) {
        if matches!(self.phase, Phase::Running(_))
            && self.state.submissions.unknown().next().is_none()
        {
            self.record_openers_turn();
        }
    }

    /// The live turn, which is begun now if need be, and named after `opener` if that name is free.
    pub(super) fn ensure_turn(&mut self, opener: Option<InputId>) -> TurnId {
        match self.state.transcript.live_id() {
            Some(live) => live.clone(),
            None => self.begin_turn(opener, TurnKind::Conversation),
        }
    }

    pub(super) fn begin_turn(&mut self, opener: Option<InputId>, kind: TurnKind) -> TurnId {
        let mut number = self.next_seq();
        let mut turn = opener.map_or_else(|| TurnId::numbered(number), TurnId::from);
        while self.state.transcript.has_turn(&turn) {
            turn = TurnId::numbered(number);
            number = number.wrapping_add(1);
        }
        self.record(Entry::TurnStarted { turn: turn.clone(), kind });
        turn
    }

    pub(super) fn on_failed_before_opening(&mut self, error: &ProviderError) {
        if !matches!(self.phase, Phase::Opening | Phase::CompactionOpening { .. }) {
            return;
        }
        // The failure may be the stray start's. The opener's own would follow its answer.
        if self.has_stray_start && self.opener().is_some_and(|opener| !opener.is_taken()) {
            return;
        }
        let failure = self.redact(error);
        for flight in std::mem::take(&mut self.flights) {
            self.reject(&flight, Rejection::new(RejectionKind::Refused, failure.clone()));
        }
        self.end_turn(Ending::Failed(failure));
    }

    pub(super) fn on_ended(&mut self, turn: &Handle, outcome: Outcome) {
        if !matches!(&self.phase, Phase::Running(open) if open == turn) {
            return;
        }
        let has_results = matches!(outcome, Outcome::Continues);
        let ending = match outcome {
            Outcome::Continues if self.stop.is_some() => Ending::Interrupted,
            Outcome::Completed | Outcome::Continues => Ending::Completed,
            Outcome::Interrupted => Ending::Interrupted,
            Outcome::Failed(error) => Ending::Failed(self.redact(&error)),
        };
        if ending == Ending::Completed {
            self.accept_without_echo();
        }
        self.record_openers_turn();
        self.settle_flights(&ending);
        self.backoff = Default::default();
        if ending == Ending::Completed && self.state.transcript.live.is_some() {
            self.close_rows(&ending);
            if self.continue_turn(has_results) {
                return;
            }
        }
        self.end_turn(ending);
    }

    /// Ends the turn without the provider's word on it, so nothing in flight can be settled.
    pub(super) fn abandon_turn(&mut self, why_unknown: Option<&Failure>, ending: Ending) {
        let opener = self.opener().map(|flight| flight.input.clone());
        if opener.is_some() && !self.capabilities().stateless {
            self.ensure_turn(opener);
        }
        self.lose_flights(why_unknown);
        self.end_turn(ending);
    }

    pub(super) fn end_turn(&mut self, ending: Ending) {
        let verdict = self.stop.as_mut().and_then(|stop| stop.verdict.take());
        let ending = verdict.map_or(ending, Ending::Failed);
        self.work.asks.clear();
        self.close_approvals(None);
        self.end_commands(|command| command.row_id.is_some() && !command.background);
        self.close_rows(&ending);
        self.draw_compaction_outcome(&ending);
        self.phase = if self.opener().is_some() { Phase::Opening } else { Phase::Idle };
        let work = std::mem::replace(&mut self.work, Work::starting_at(self.now.moment));
        let Some(turn_id) = self.state.transcript.live_id().cloned() else { return };
        let (status, failure) = match ending {
            Ending::Completed => (TurnStatus::Complete, None),
            Ending::Interrupted => (TurnStatus::Interrupted, None),
            Ending::Failed(failure) => (TurnStatus::Error, Some(failure)),
        };
        let turn = Turn { turn_id, status, usage: work.usage, failure };
        self.record(Entry::TurnEnded(turn.clone()));
        let (duration, Turn { turn_id, failure, .. }) = (self.now.moment.since(work.since), turn);
        self.effects.push(Effect::Log(TurnLog { turn_id, status, duration, failure }));
    }

    /// A stateless provider's request is no turn until the model has answered it.
    fn record_openers_turn(&mut self) {
        if let Some(opener) = self.opener().filter(|flight| flight.is_taken())
            && !self.capabilities().stateless
        {
            self.ensure_turn(Some(opener.input.clone()));
        }
    }

    fn close_rows(&mut self, ending: &Ending) {
        for row in self.state.transcript.streaming.clone() {
            let is_tool =
                self.state.transcript.rows.get(&row).is_some_and(|row| row.tool.is_some());
            let status = match ending {
                Ending::Completed if !is_tool => RowStatus::Complete,
                Ending::Completed | Ending::Interrupted => RowStatus::Interrupted,
                Ending::Failed(_) => RowStatus::Error,
            };
            self.record(Entry::RowEnded { row, status, text: None });
        }
        self.work.items.clear();
    }
}
