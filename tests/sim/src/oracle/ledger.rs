//! The oracle's own reading of the journal, which shares no code with the fold under test.

use std::collections::BTreeMap;

use turnkeep_domain::client::{Delivery, Mode, Settlement};
use turnkeep_domain::ids::{ApprovalId, InputId, TurnId};
use turnkeep_domain::journal::{Entry, Record};

use super::{Invariant, Verdict, ensure};

/// What the stored records say.
#[derive(Default)]
pub struct Ledger {
    /// Every message.
    pub messages: BTreeMap<InputId, Message>,
    /// The turn that has started and not ended.
    pub live_turn: Option<TurnId>,
    /// The number of the record that last ended a turn.
    pub turn_ended_in: u64,
    /// The approval for each of the provider's requests.
    pub asked: BTreeMap<String, ApprovalId>,
    /// The answer to each approval, and the number of its record.
    pub settled: BTreeMap<ApprovalId, (Settlement, u64)>,
}

/// A stored message.
pub struct Message {
    /// Its mode.
    pub mode: Mode,
    /// Its text.
    pub text: String,
    /// Its state.
    pub state: State,
    /// The number of the record that queued it, which is also its place in the order.
    pub queued_in: u64,
    /// The number of the record that gave it its state.
    pub changed_in: u64,
}

/// A [`Delivery`] without its details.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Queued,
    Sent,
    Accepted,
    Rejected,
    Unknown,
}

impl Ledger {
    /// Reads one more record, and refuses a change of state that the rules do not have.
    pub fn read(&mut self, record: &Record) -> Verdict {
        use State::{Accepted, Queued, Rejected, Sent, Unknown};
        let seq = record.stamp.seq;
        match &record.entry {
            Entry::Queued { input, mode, content, .. } => {
                let (mode, text) = (*mode, content.text().into_owned());
                let new = Message { mode, text, state: Queued, queued_in: seq, changed_in: seq };
                let is_new = self.messages.insert(input.clone(), new).is_none();
                ensure(is_new, Invariant::NeverTwice, || format!("{input} is stored twice"))?;
            }
            Entry::Waiting { input, .. } => self.change(input, &[Queued, Sent], Queued, seq)?,
            Entry::Sent { input, .. } => self.change(input, &[Queued], Sent, seq)?,
            Entry::Accepted { input, .. } => self.change(input, &[Sent, Unknown], Accepted, seq)?,
            Entry::Rejected { input, .. } => self.change(input, &[Queued, Sent], Rejected, seq)?,
            Entry::Unknown { input, .. } => self.change(input, &[Sent], Unknown, seq)?,
            Entry::TurnStarted { turn, .. } => self.live_turn = Some(turn.clone()),
            Entry::TurnEnded(_) => (self.live_turn, self.turn_ended_in) = (None, seq),
            Entry::Asked(asked) => {
                self.asked.insert(asked.summary.clone(), asked.approval_id.clone());
            }
            Entry::Settled { approval, answer } => {
                let is_new = self.settled.insert(approval.clone(), (answer.clone(), seq)).is_none();
                ensure(is_new, Invariant::Approval, || format!("{approval} is settled twice"))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The state of `input`, if it is stored.
    pub fn state(&self, input: &InputId) -> Option<State> {
        self.messages.get(input).map(|message| message.state)
    }

    /// The messages that are in `state`.
    pub fn all_in(&self, state: State) -> impl Iterator<Item = (&InputId, &Message)> {
        self.messages.iter().filter(move |(_, message)| message.state == state)
    }

    fn change(&mut self, input: &InputId, from: &[State], to: State, seq: u64) -> Verdict {
        let Some(message) = self.messages.get_mut(input) else {
            return Err(Invariant::NothingLost.broken(format!("{input} was never queued")));
        };
        let was = message.state;
        (message.state, message.changed_in) = (to, seq);
        ensure(from.contains(&was), Invariant::FinalIsFinal, || {
            format!("{input} goes from {was:?} to {to:?}")
        })
    }
}

impl From<&Delivery> for State {
    fn from(delivery: &Delivery) -> Self {
        match delivery {
            Delivery::Queued { .. } => Self::Queued,
            Delivery::Sent => Self::Sent,
            Delivery::Accepted { .. } => Self::Accepted,
            Delivery::Rejected { .. } => Self::Rejected,
            Delivery::Unknown { .. } => Self::Unknown,
        }
    }
}
