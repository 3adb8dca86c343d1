//! Snapshots and pages of a session.

use std::ops::Bound;

use super::{SessionState, Submission};
use crate::client::{Cursor, MessagePage, Row, Snapshot};
use crate::ids::{Fence, RowId};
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
            cursor: Cursor { record: self.latest, remaining: 0 },
            title: self.title.clone(),
            source: self.origin.source.clone(),
            cwd: self.origin.cwd.clone(),
            provider: self.route.provider.clone(),
            profile: self.route.profile.clone(),
            endpoint: self.route.endpoint.clone(),
            key_origin: self.route.key_origin.clone(),
            model: self.model.clone(),
            capabilities: self.route.capabilities,
            running: live_turn_id.is_some() || self.submissions.sent().next().is_some(),
            live_turn_id,
            turns: self.transcript.turns_from(next_page.map(|_| messages.as_slice())).to_vec(),
            messages,
            next_page,
            submissions: self.submissions.of_interest(receipts).map(Submission::receipt).collect(),
            approvals: self.approvals.pending.clone(),
            tasks: self.tasks.of_interest(tasks).cloned().collect(),
            executions: self.commands.running.iter().map(|(command, _)| command.clone()).collect(),
            last_failure: self.last_failure.clone(),
            damage: Vec::new(),
        }
    }

    /// The last `limit` rows before `before`, or before the end.
    pub fn page(&self, before: Option<RowId>, limit: usize) -> MessagePage {
        let end = before.map_or(Bound::Unbounded, Bound::Excluded);
        let mut rows = self.transcript.rows.range((Bound::Unbounded, end)).rev();
        let mut messages: Vec<Row> =
            rows.by_ref().take(limit).map(|(_, row)| row.clone()).collect();
        messages.reverse();
        let next_page = rows.next().and(messages.first()).map(|first| first.id);
        MessagePage { messages, next_page }
    }
}
