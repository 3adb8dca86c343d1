//! Compaction: on request a turn of its own, and otherwise a remark in the turn that needed it.

use super::parts::{Ending, Phase, TurnProgress};
use super::{Effect, Machine, Moment, ProviderCall};
use crate::client::{Error, ErrorKind, RowKind, RowStatus};
use crate::conversation::Content;
use crate::failure::FailureReason;
use crate::ids::{RowId, TurnId};
use crate::journal::{Entry, TurnKind};
use crate::limits;

const COMPACTED: &str = "Context compacted";

impl Machine {
    pub fn compact(&mut self) -> Result<TurnId, Error> {
        self.check_open()?;
        if !self.capabilities().compact {
            return Err(Error::new(ErrorKind::InvalidParams, "this provider cannot compact"));
        }
        if self.has_work() || self.phase == Phase::Paused {
            return Err(Error::new(ErrorKind::SessionBusy, "a turn is running or a message waits")
                .with_hint("compact when the session is idle"));
        }
        let turn = self.begin_turn(None, TurnKind::Compaction);
        self.draw(turn.clone(), RowKind::User, RowStatus::Complete, "/compact".to_owned());
        self.effects.push(Effect::Sync);
        self.progress = TurnProgress::starting_at(self.now.moment);
        let open_by = self.now.moment.plus(limits::COMPACTION_OPEN_WAIT);
        self.phase = Phase::CompactionDue { open_by };
        self.run_pending();
        Ok(turn)
    }

    pub(super) fn dispatch_compaction(&mut self, open_by: Moment) {
        if self.ensure_link() {
            self.phase = Phase::CompactionOpening { open_by };
            let needs_it = self.provider().is_sent_the_conversation();
            let conversation = needs_it.then(|| self.request(Vec::new()));
            self.call_provider(ProviderCall::Compact(conversation));
        }
    }

    /// A Stop has its own, shorter wait.
    pub(super) fn compaction_deadline(&self) -> Option<Moment> {
        match self.phase {
            Phase::CompactionDue { open_by } | Phase::CompactionOpening { open_by } => {
                self.stop.is_none().then_some(open_by)
            }
            Phase::Idle | Phase::Opening | Phase::Running(_) | Phase::Paused => None,
        }
    }

    pub(super) fn expire_compaction(&mut self) {
        if self.compaction_deadline().is_some_and(|deadline| self.has_come(deadline)) {
            if matches!(self.phase, Phase::CompactionOpening { .. }) {
                self.in_flight.on_start_abandoned();
                // A model echoes nothing by which a late compaction could be told from the next turn.
                if self.provider().is_sent_the_conversation() {
                    self.retire();
                }
            }
            let seconds = limits::COMPACTION_OPEN_WAIT.as_secs();
            let message = format!("the provider did not begin within {seconds} s");
            self.end_turn(Ending::Failed(self.own_failure(FailureReason::Timeout, &message)));
        }
    }

    pub(super) fn on_compacted(&mut self, summary: Option<Content>) {
        let Some(turn) = self.turn_for_output() else { return };
        if let Some(summary) = summary {
            let rows = self.state.transcript.rows.values().rev();
            let first_of_turn = rows.take_while(|row| row.turn_id == turn).last();
            let keep_from = first_of_turn.map_or(RowId(self.next_seq()), |row| row.id);
            self.record(Entry::Summarized { summary, keep_from });
        }
        if !(self.progress.has_compacted() && self.state.transcript.is_compacting()) {
            self.progress.on_compacted();
            self.draw(turn, RowKind::Notice, RowStatus::Complete, COMPACTED.to_owned());
        }
    }

    pub(super) fn draw_compaction_outcome(&mut self, ending: &Ending) {
        let Some(turn) = self.state.transcript.live_id().cloned() else { return };
        if !self.state.transcript.is_compacting() || self.progress.has_compacted() {
            return;
        }
        let (status, text) = match ending {
            Ending::Completed => (RowStatus::Complete, COMPACTED.to_owned()),
            Ending::Interrupted | Ending::Cut(_) => {
                (RowStatus::Interrupted, "Compaction stopped".to_owned())
            }
            Ending::Failed(failure) => {
                (RowStatus::Error, format!("{}: {failure}", crate::notices::COMPACTION_FAILED))
            }
        };
        self.draw(turn, RowKind::Notice, status, text);
    }
}
