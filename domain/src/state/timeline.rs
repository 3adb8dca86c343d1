//! The events that tell why one turn went as it did.

use std::collections::HashMap;

use super::SessionState;
use crate::client::{Delivery, Event, EventKind, RowKind, RowStatus};
use crate::ids::{InputId, SessionId, TurnId};
use crate::journal::{Entry, Record};

/// Takes a session's records in order.
pub struct Timeline {
    state: SessionState,
    turn: TurnId,
    /// The receipts of messages that are not yet known to be this turn's or another's.
    undecided: HashMap<InputId, Vec<(u64, u64, Event)>>,
    /// Each with its record's number and time.
    found: Vec<(u64, u64, Event)>,
    is_live: bool,
}

impl Timeline {
    pub fn new(session: SessionId, turn: TurnId) -> Self {
        let (undecided, found, is_live) = Default::default();
        Self { state: SessionState::fold(session, []), turn, undecided, found, is_live }
    }

    pub fn take(&mut self, record: &Record) {
        if let Entry::Delta { .. } = record.entry {
            return self.state.apply(record);
        }
        for event in self.state.announce(record) {
            let moment = |event: &Event| (record.stamp.seq, record.stamp.at_ms, event.clone());
            let is_told = match &event.kind {
                EventKind::InputQueued(receipt)
                | EventKind::InputSent(receipt)
                | EventKind::InputAccepted(receipt)
                | EventKind::InputRejected(receipt)
                | EventKind::InputUnknown(receipt) => {
                    let mut earlier = self.undecided.remove(&receipt.input_id).unwrap_or_default();
                    earlier.push(moment(&event));
                    match &receipt.state {
                        Delivery::Accepted { turn_id } if *turn_id == self.turn => {
                            self.found.extend(earlier)
                        }
                        Delivery::Accepted { .. } => {}
                        _ if receipt.input_id.as_str() == self.turn.as_str() => {
                            self.found.extend(earlier)
                        }
                        _ => _ = self.undecided.insert(receipt.input_id.clone(), earlier),
                    }
                    false
                }
                EventKind::TurnStart { turn_id, .. } => {
                    self.is_live = *turn_id == self.turn;
                    self.is_live
                }
                EventKind::TurnComplete(_) => std::mem::take(&mut self.is_live),
                EventKind::TurnNotice { turn_id, .. } => *turn_id == self.turn,
                EventKind::ApprovalRequest(approval)
                | EventKind::ApprovalSettled { approval, .. } => {
                    self.is_live && approval.task_id.is_none()
                }
                EventKind::RowPut { row, .. } if row.turn_id == self.turn => {
                    let is_call_end =
                        row.kind == RowKind::Tool && row.status != RowStatus::Streaming;
                    matches!(
                        (&record.entry, is_call_end),
                        (Entry::Row { .. }, _) | (Entry::RowEnded { .. }, true)
                    )
                }
                _ => false,
            };
            self.found.extend(is_told.then(|| moment(&event)));
        }
    }

    /// The events in order, each with its time in milliseconds since the Unix epoch.
    pub fn finish(mut self) -> Vec<(u64, Event)> {
        self.found.sort_by_key(|(seq, ..)| *seq);
        self.found.into_iter().map(|(_, at_ms, event)| (at_ms, event)).collect()
    }
}
