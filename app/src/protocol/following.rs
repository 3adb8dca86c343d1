//! A session as a client of another protocol is told it: in steps that only ever add.

use std::collections::{BTreeMap, HashSet};

use crate::{
    Approval, Delivery, Event, EventKind, Failure, InputId, Receipt, Row, RowId, RowKind,
    RowStatus, Snapshot, ToolRequest, Turn, TurnId, TurnStatus,
};

pub enum Step {
    /// A reply or reasoning has its first text.
    TextBegan(RowKind, RowId),
    Text(RowKind, RowId, String),
    TextEnded(RowKind, RowId),
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only an editor is told of it"))]
    Message(Row),
    Notice(Row),
    /// A call is about to run, or has.
    CallBegan(Row),
    CallEnded(Row),
    Asked(Approval),
    Requested(ToolRequest),
}

/// How much of a row a client has already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    Nothing,
    /// So many bytes of a text, or a call without its result.
    Begun(usize),
    Whole,
}

/// Turns rows and their changes into steps.
#[derive(Default)]
pub struct Steps {
    /// The texts that may grow: their kind, the bytes told, and whether they were begun.
    texts: BTreeMap<RowId, (RowKind, usize, bool)>,
    running: HashSet<RowId>,
    /// A client takes a call that has begun for one that runs, and these wait for an earlier one.
    deferred: BTreeMap<RowId, Row>,
    /// Rows up to this one have been seen.
    latest: Option<RowId>,
}

impl Steps {
    /// Takes a row of a snapshot.
    pub fn replay(&mut self, row: &Row, known: Known, out: &mut Vec<Step>) {
        match (known, row.kind) {
            (Known::Whole, _) => self.latest = self.latest.max(Some(row.id)),
            (Known::Begun(_), RowKind::Tool) => _ = self.running.insert(row.id),
            (Known::Begun(bytes), kind) => _ = self.texts.insert(row.id, (kind, bytes, false)),
            (Known::Nothing, _) => {}
        }
        self.put(row, out);
    }

    pub fn take(&mut self, event: &EventKind, out: &mut Vec<Step>) {
        match event {
            EventKind::RowPut { row, .. } => self.put(row, out),
            EventKind::MessageDelta { row_id, text, .. }
            | EventKind::ReasoningDelta { row_id, text, .. } => {
                self.add_text(*row_id, text, out);
            }
            EventKind::ApprovalRequest(approval) => {
                approval.row_id.into_iter().for_each(|row| self.begin_call(row, out));
                out.push(Step::Asked(approval.clone()));
            }
            EventKind::ToolRequest(request) => {
                self.begin_call(request.row_id, out);
                out.push(Step::Requested(request.clone()));
            }
            _ => {}
        }
    }

    /// Ends the texts that are open, for a stream that ends before they do.
    pub fn close(&mut self, out: &mut Vec<Step>) {
        let open =
            std::mem::take(&mut self.texts).into_iter().filter(|(_, (.., is_begun))| *is_begun);
        out.extend(open.map(|(id, (kind, ..))| Step::TextEnded(kind, id)));
    }

    fn put(&mut self, row: &Row, out: &mut Vec<Step>) {
        let (is_new, has_ended) = (Some(row.id) > self.latest, row.status != RowStatus::Streaming);
        self.latest = self.latest.max(Some(row.id));
        match row.kind {
            RowKind::User => out.push(Step::Message(row.clone())),
            RowKind::Assistant | RowKind::Reasoning => {
                if is_new {
                    self.texts.entry(row.id).or_insert((row.kind, 0, false));
                }
                // What has been told cannot be taken back, if the whole turns out to differ.
                let told = self.texts.get(&row.id).map_or(usize::MAX, |text| text.1);
                self.add_text(row.id, row.text.get(told..).unwrap_or_default(), out);
                if has_ended && let Some((kind, _, true)) = self.texts.remove(&row.id) {
                    out.push(Step::TextEnded(kind, row.id));
                }
            }
            RowKind::Tool => {
                if (is_new && !self.running.contains(&row.id))
                    || self.deferred.contains_key(&row.id)
                {
                    self.deferred.insert(row.id, row.clone());
                }
                if has_ended {
                    self.begin_call(row.id, out);
                    out.extend(self.running.take(&row.id).map(|_| Step::CallEnded(row.clone())));
                }
                if let Some(next) = self.deferred.keys().next().filter(|_| self.running.is_empty())
                {
                    self.begin_call(*next, out);
                }
            }
            _ => out.extend(is_new.then(|| Step::Notice(row.clone()))),
        }
    }

    fn add_text(&mut self, id: RowId, text: &str, out: &mut Vec<Step>) {
        let Some((kind, told, is_begun)) = self.texts.get_mut(&id).filter(|_| !text.is_empty())
        else {
            return;
        };
        out.extend((!std::mem::replace(is_begun, true)).then_some(Step::TextBegan(*kind, id)));
        out.push(Step::Text(*kind, id, text.to_owned()));
        *told += text.len();
    }

    fn begin_call(&mut self, id: RowId, out: &mut Vec<Step>) {
        if let Some(row) = self.deferred.remove(&id) {
            self.running.insert(id);
            out.push(Step::CallBegan(row));
        }
    }
}

/// What came of a message.
pub enum Outcome {
    Complete,
    Stopped,
    /// The stable word, and the same with its cause.
    #[cfg_attr(not(feature = "ag-ui"), expect(dead_code, reason = "the AI SDK takes no word"))]
    Failed(&'static str, String),
}

/// A message whose outcome a client waits for.
pub struct Awaited {
    pub input: InputId,
    pub turn: Option<TurnId>,
}

impl Awaited {
    /// With its outcome, if the snapshot has that already.
    pub fn of(receipt: &Receipt, snapshot: &Snapshot) -> (Self, Option<Outcome>) {
        let mut awaited = Self { input: receipt.input_id.clone(), turn: None };
        let settled = awaited.on_receipt(receipt);
        let turn = snapshot.turns.iter().rfind(|it| Some(&it.turn_id) == awaited.turn.as_ref());
        // A message that was found in an agent's history later has no record of its turn.
        let is_unrecorded = turn.is_none() && awaited.turn.is_some() && !snapshot.running;
        (
            awaited,
            settled.or(turn.and_then(outcome_of)).or(is_unrecorded.then_some(Outcome::Stopped)),
        )
    }

    pub fn take(&mut self, event: &Event) -> Option<Outcome> {
        match &event.kind {
            EventKind::InputAccepted(receipt)
            | EventKind::InputRejected(receipt)
            | EventKind::InputUnknown(receipt)
                if receipt.input_id == self.input =>
            {
                self.on_receipt(receipt)
            }
            EventKind::TurnComplete(turn) if Some(&turn.turn_id) == self.turn.as_ref() => {
                outcome_of(turn)
            }
            _ => None,
        }
    }

    /// Whether this is its turn. An agent can begin that before it has confirmed the message.
    pub fn is_in(&self, turn: &TurnId) -> bool {
        self.turn.as_ref().map_or(turn.as_str() == self.input.as_str(), |own| own == turn)
    }

    fn on_receipt(&mut self, receipt: &Receipt) -> Option<Outcome> {
        match &receipt.state {
            Delivery::Accepted { turn_id, .. } => self.turn = Some(turn_id.clone()),
            Delivery::Rejected { failure, .. } => {
                return Some(failure.as_ref().map_or(Outcome::Stopped, failed));
            }
            Delivery::Unknown { failure, .. } => {
                let why = failure.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
                return Some(Outcome::Failed(
                    "unknown",
                    format!("unknown: the message may or may not have arrived{why}"),
                ));
            }
            _ => {}
        }
        None
    }
}

fn outcome_of(turn: &Turn) -> Option<Outcome> {
    match (turn.status, &turn.failure) {
        (TurnStatus::Running, _) => None,
        (_, Some(failure)) => Some(failed(failure)),
        (TurnStatus::Complete, _) => Some(Outcome::Complete),
        _ => Some(Outcome::Stopped),
    }
}

fn failed(failure: &Failure) -> Outcome {
    Outcome::Failed(failure.reason.as_str(), failure.to_string())
}
