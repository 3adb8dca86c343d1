//! Checks of what clients are told.

use turnkeep_domain::client::{Delivery, Receipt, RowKind, Snapshot};

use super::ledger::State;
use super::{Invariant, Oracle, Verdict, Violation, ensure};

impl Oracle {
    /// A client is shown `receipt`, which is the message's state now.
    pub fn shown(&mut self, receipt: &Receipt) -> Verdict {
        let input = &receipt.input_id;
        let stored = self.ledger.messages.get(input).filter(|it| it.queued_in <= self.synced);
        let Some(stored) = stored else {
            let detail = format!("{input} is acknowledged before it is synced");
            return Err(Invariant::NothingLost.broken(detail));
        };
        let state = State::from(&receipt.state);
        ensure(state == stored.state, Invariant::Replay, || {
            format!("{input} is shown as {state:?}, but stored as {:?}", stored.state)
        })?;
        let is_safe = state != State::Rejected || stored.changed_in <= self.synced;
        ensure(is_safe, Invariant::FinalIsFinal, || {
            format!("{input} is shown as rejected, which a power loss could still undo")
        })?;
        self.check_final(receipt)?;
        self.shown.insert(input.clone(), receipt.state.clone());
        Ok(())
    }

    /// A client is shown a turn's end, which puts that turn's `accepted` beyond a power loss.
    pub fn shown_turn_end(&self) -> Verdict {
        ensure(self.ledger.turn_ended_in <= self.synced, Invariant::FinalIsFinal, || {
            "a turn's end is shown, which a power loss could still undo".to_owned()
        })
    }

    /// Checks that `fresh` keeps every promise made so far.
    pub fn check_snapshot(&self, fresh: &Snapshot) -> Verdict {
        self.check_waiting_approvals(fresh)?;
        self.check_running_commands()?;
        let mut kept = 0;
        for receipt in &fresh.submissions {
            let input = &receipt.input_id;
            let is_as_stored = self.ledger.messages.get(input).is_some_and(|stored| {
                stored.text == receipt.text && stored.state == State::from(&receipt.state)
            });
            ensure(is_as_stored, Invariant::Replay, || format!("{input} is not as stored"))?;
            kept += usize::from(self.check_final(receipt)?);
        }
        ensure(kept == self.shown.len(), Invariant::NothingLost, || {
            "an acknowledged message is gone".to_owned()
        })?;
        let rows = fresh.messages.iter().filter(|row| row.kind == RowKind::User);
        let mut drawn: Vec<_> = rows.filter_map(|row| row.input_id.as_ref()).collect();
        drawn.sort();
        let accepted = self.ledger.all_in(State::Accepted).map(|(input, _)| input);
        ensure(accepted.eq(drawn), Invariant::Snapshot, || {
            "the rows do not show each accepted message exactly once".to_owned()
        })
    }

    /// Gives whether the message was shown before.
    fn check_final(&self, receipt: &Receipt) -> Result<bool, Violation> {
        let Some(earlier) = self.shown.get(&receipt.input_id) else { return Ok(false) };
        let is_final = matches!(earlier, Delivery::Accepted { .. } | Delivery::Rejected { .. });
        ensure(!is_final || *earlier == receipt.state, Invariant::FinalIsFinal, || {
            format!("{} was shown as {earlier:?}, and is {:?}", receipt.input_id, receipt.state)
        })?;
        Ok(true)
    }
}
