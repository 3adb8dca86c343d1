//! Snapshots, pages and replies of a session.

use std::ops::Bound;

use super::{SessionState, Submission};
use crate::client::{
    Cursor, Delivery, MessagePage, Reply, ReplyError, Row, RowKind, Snapshot, Turn, TurnStatus,
};
use crate::ids::{Fence, InputId, RowId};
use crate::limits;

/// How much of a session a snapshot holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Recent,
    Whole,
}

impl SessionState {
    pub fn snapshot(&self, fence: Fence, extent: Extent) -> Snapshot {
        let (rows, receipts, tasks) = match extent {
            Extent::Recent => {
                (limits::SNAPSHOT_ROWS, limits::SNAPSHOT_RECEIPTS, limits::SNAPSHOT_TASKS)
            }
            Extent::Whole => (usize::MAX, usize::MAX, usize::MAX),
        };
        let MessagePage { messages, next_page } = self.page(None, rows);
        let live_turn_id = self.transcript.live_id().cloned();
        Snapshot {
            session_id: self.id.clone(),
            fence,
            cursor: self.cursor(),
            title: self.title.clone(),
            source: self.origin.source.clone(),
            forked_from: self.origin.forked_from.clone(),
            owner: self.origin.owner.clone(),
            metadata: self.origin.metadata.clone(),
            cwd: self.origin.cwd.clone(),
            provider: self.route.provider.clone(),
            profile: self.route.profile.clone(),
            endpoint: self.route.endpoint.clone(),
            key_origin: self.route.key_origin.clone(),
            model: self.model.clone(),
            params: self.params,
            approve: self.approve,
            isolation: self.isolation,
            capabilities: self.route.capabilities,
            running: live_turn_id.is_some() || self.submissions.sent().next().is_some(),
            live_turn_id,
            turns: self
                .transcript
                .turns_from(next_page.map(|_| messages.as_slice()))
                .cloned()
                .collect(),
            messages,
            next_page,
            submissions: self.submissions.of_interest(receipts).map(Submission::receipt).collect(),
            approvals: self.approvals.for_people().cloned().collect(),
            tool_requests: (self.approvals.pending.iter())
                .filter_map(|approval| self.tool_request(approval))
                .collect(),
            tasks: self.tasks.of_interest(tasks).cloned().collect(),
            executions: self.commands.running.iter().map(|(command, _)| command.clone()).collect(),
            last_failure: self.last_failure.clone(),
            damage: Vec::new(),
            agent_commands: Vec::new(),
        }
    }

    /// The place after the last event.
    pub fn cursor(&self) -> Cursor {
        Cursor { record: self.latest, remaining: 0 }
    }

    /// What came of a message, unless it is still on its way or its turn still runs.
    pub fn reply_to(&self, input: &InputId) -> Option<Result<Reply, ReplyError>> {
        let submission = self.submissions.get(input)?;
        let turn = match &submission.state {
            Delivery::Queued { .. } | Delivery::Sent => return None,
            Delivery::Accepted { turn_id } => turn_id,
            Delivery::Rejected { .. } | Delivery::Unknown { .. } => {
                return Some(Err(ReplyError::NotAccepted(Box::new(submission.receipt()))));
            }
        };
        // A message that is found in an agent's history later has no record of its turn.
        let unrecorded = || Turn::new(turn.clone(), TurnStatus::Interrupted);
        let turn = self.transcript.turn(turn).cloned().unwrap_or_else(unrecorded);
        if turn.status == TurnStatus::Running {
            return None;
        }
        let rows = self.transcript.rows.range(submission.row..).map(|(_, row)| row);
        let replies =
            rows.filter(|row| row.turn_id == turn.turn_id && row.kind == RowKind::Assistant);
        let text = replies.map(|row| row.text.as_str()).collect::<Vec<&str>>().join("\n\n");
        Some(match turn.status {
            TurnStatus::Complete => Ok(Reply { text, turn }),
            _ => Err(ReplyError::Unfinished(Box::new(Reply { text, turn }))),
        })
    }

    /// A [`page`](Self::page), unless part of it is in a segment.
    pub fn whole_page(&self, before: Option<RowId>, limit: usize) -> Option<MessagePage> {
        let page = self.page(before, limit);
        (page.messages.len() == limit || self.segments.row_before().is_none()).then_some(page)
    }

    /// The last `limit` rows before `before`, or before the end, of those in memory.
    pub fn page(&self, before: Option<RowId>, limit: usize) -> MessagePage {
        let end = before.map_or(Bound::Unbounded, Bound::Excluded);
        let mut rows = self.transcript.rows.range((Bound::Unbounded, end)).rev();
        let mut messages: Vec<Row> =
            rows.by_ref().take(limit).map(|(_, row)| row.clone()).collect();
        messages.reverse();
        let has_more = rows.next().is_some() || self.segments.row_before().is_some();
        let next_page = messages.first().filter(|_| has_more).map(|first| first.id);
        MessagePage { messages, next_page }
    }
}
