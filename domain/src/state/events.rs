//! The events that a record stands for. Live and replayed events both come from here.

use super::SessionState;
use crate::client::{Cursor, Delivery, Event, EventKind, RowKind, TaskKind};
use crate::failure::FailureReason;
use crate::ids::{InputId, RowId, TaskId};
use crate::journal::{Entry, Record};

impl SessionState {
    /// Applies `record`, and gives the events that clients see for it.
    pub(crate) fn announce(&mut self, record: &Record) -> Vec<Event> {
        self.apply(record);
        let kinds: Vec<EventKind> = self.kinds_of(record).into_iter().flatten().collect();
        let countdown = (0..kinds.len() as u64).rev();
        let events = kinds.into_iter().zip(countdown).map(|(kind, remaining)| Event {
            kind,
            session_id: self.id.clone(),
            cursor: Some(Cursor { record: record.stamp, remaining }),
        });
        events.collect()
    }

    fn kinds_of(&self, record: &Record) -> [Option<EventKind>; 2] {
        let only = |kind: Option<EventKind>| [kind, None];
        match &record.entry {
            Entry::Queued { input, resend_of, .. } => {
                [self.receipt(input), resend_of.as_ref().and_then(|id| self.receipt(id))]
            }
            Entry::Accepted { input, .. } => {
                let row = self.submissions.get(input).map(|submission| submission.row);
                [self.receipt(input), row.and_then(|row| self.row_put(row))]
            }
            Entry::Waiting { input, .. }
            | Entry::Sent { input, .. }
            | Entry::Rejected { input, .. }
            | Entry::Unknown { input, .. }
            | Entry::Dismissed { input } => only(self.receipt(input)),
            Entry::TurnStarted { turn, .. } => {
                let continues = self.transcript.turn(turn).and_then(|turn| turn.continues.clone());
                only(Some(EventKind::TurnStart { turn_id: turn.clone(), continues }))
            }
            Entry::Continued { turn, after } => {
                let text = match after {
                    FailureReason::StorageUnavailable => "storage is back, and the turn goes on",
                    _ => "the host restarted, and the turn goes on",
                };
                only(Some(EventKind::turn_notice(turn.clone(), text)))
            }
            Entry::Notice { turn, text } => {
                only(Some(EventKind::TurnNotice { turn_id: turn.clone(), text: text.clone() }))
            }
            Entry::Row { .. } => only(self.row_put(RowId(record.stamp.seq))),
            Entry::Delta { row, text } => only(self.delta(*row, text)),
            Entry::RowEnded { row, .. }
            | Entry::CallChanged { row, .. }
            | Entry::Attached { row, .. }
            | Entry::Changed { row, .. } => only(self.row_put(*row)),
            Entry::CommandStarted { command, .. } => [
                Some(EventKind::ExecutionStart(command.clone())),
                command.row_id.and_then(|row| self.row_put(row)),
            ],
            Entry::CommandEnded { execution, finished, answers } => {
                let (exit_code, status) = (finished.exit_code, finished.status());
                let exit =
                    EventKind::ExecutionExit { execution_id: execution.clone(), exit_code, status };
                [Some(exit), answers.and_then(|row| self.row_put(row))]
            }
            Entry::Asked(approval) if approval.is_for_client => {
                only(self.tool_request(approval).map(EventKind::ToolRequest))
            }
            Entry::Asked(approval) => only(Some(EventKind::ApprovalRequest(*approval.clone()))),
            Entry::Settled { approval, .. } => {
                let settled = self.approvals.settled.get(approval).cloned();
                only(settled.map(|(approval, answer)| match self.tool_request(&approval) {
                    Some(request) => EventKind::ToolSettled { call_key: request.call_key },
                    None => EventKind::ApprovalSettled { approval, answer },
                }))
            }
            Entry::TurnEnded(turn) => {
                only(self.transcript.turn(&turn.turn_id).cloned().map(EventKind::TurnComplete))
            }
            Entry::TaskStarted { task, .. } => {
                only(self.tasks.get(task).cloned().map(EventKind::TaskStart))
            }
            Entry::TaskEnded(result) => only(self.task_end(&result.task_id)),
            Entry::Updated(changes) => only(Some(EventKind::SessionUpdated(changes.clone()))),
            Entry::Created { .. }
            | Entry::Rerouted(_)
            | Entry::ClientTools(_)
            | Entry::Thread(_)
            | Entry::Inherited { .. }
            | Entry::ThreadForked(_)
            | Entry::Stopping
            | Entry::Paused
            | Entry::Used(_)
            | Entry::Spent { .. }
            | Entry::CallStarted { .. }
            | Entry::Pinned(_)
            | Entry::Round { .. }
            | Entry::Summarized { .. } => only(None),
        }
    }

    fn receipt(&self, id: &InputId) -> Option<EventKind> {
        let receipt = self.submissions.get(id)?.receipt();
        Some(match receipt.state {
            Delivery::Queued { .. } => EventKind::InputQueued(receipt),
            Delivery::Sent => EventKind::InputSent(receipt),
            Delivery::Accepted { .. } => EventKind::InputAccepted(receipt),
            Delivery::Rejected { .. } => EventKind::InputRejected(receipt),
            Delivery::Unknown { .. } => EventKind::InputUnknown(receipt),
        })
    }

    fn task_end(&self, id: &TaskId) -> Option<EventKind> {
        let task = self.tasks.get(id)?;
        Some(match task.kind {
            TaskKind::Background => EventKind::BackgroundComplete(task.result()),
            TaskKind::Btw => EventKind::BtwComplete(task.result()),
            TaskKind::Preview => EventKind::PreviewRestartComplete(task.result()),
        })
    }

    fn row_put(&self, id: RowId) -> Option<EventKind> {
        let rows = &self.transcript.rows;
        let after = rows.range(..id).next_back().map(|(id, _)| *id).or(self.segments.row_before());
        Some(EventKind::RowPut { row: rows.get(&id)?.clone(), after })
    }

    fn delta(&self, row_id: RowId, text: &str) -> Option<EventKind> {
        let text = text.to_owned();
        Some(match self.transcript.rows.get(&row_id)?.kind {
            RowKind::Reasoning => EventKind::ReasoningDelta { row_id, text },
            _ => EventKind::MessageDelta { row_id, text },
        })
    }
}
