//! What a state knows of its segments, and which of them a piece of work needs.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::ids::RowId;
use crate::journal::Entry;
use crate::limits;
use crate::state::SessionState;

/// How much of a session's past is in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// What a snapshot shows.
    Recent,
    /// Also what a provider is given.
    Context,
    Whole,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::state) struct SegmentIndex {
    /// The oldest first.
    all: Vec<SegmentInfo>,
    /// How many of the latest are in memory.
    #[serde(skip)]
    loaded: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SegmentInfo {
    pub last_row: RowId,
    pub rows: usize,
    pub checksum: u32,
    /// The [`digest`] of every id in it. As one text, they cost next to nothing to read.
    pub ids: String,
}

pub(super) fn digest(id: &str) -> String {
    format!("{:08x},", crc32fast::hash(id.as_bytes()))
}

impl SegmentIndex {
    /// That of a state which has nothing up to `last_row`.
    pub fn ending_at(last_row: RowId) -> Self {
        let info = SegmentInfo { last_row, rows: 0, checksum: 0, ids: String::new() };
        Self { all: vec![info], loaded: 0 }
    }

    /// The last row that is not in memory.
    pub fn row_before(&self) -> Option<RowId> {
        self.all.get(self.unloaded().checked_sub(1)?).map(|info| info.last_row)
    }

    pub(super) fn get(&self, number: usize) -> Option<&SegmentInfo> {
        self.all.get(number)
    }

    /// Adds a segment, and gives its number.
    pub(super) fn push(&mut self, info: SegmentInfo) -> usize {
        self.all.push(info);
        self.all.len() - 1
    }

    /// Notes that one more is in memory. Once all are, the state is like one that never had any.
    pub(super) fn note_loaded(&mut self) {
        self.loaded += 1;
        if self.unloaded() == 0 {
            *self = Self::default();
        }
    }

    /// How many there are up to the one in which `row` is or would be.
    pub(super) fn count_through(&self, row: RowId) -> usize {
        (self.all.partition_point(|info| info.last_row < row) + 1).min(self.all.len())
    }

    fn unloaded(&self) -> usize {
        self.all.len().saturating_sub(self.loaded)
    }
}

impl SessionState {
    /// Whether a segment may have a message, turn, approval, task or request with this id.
    pub fn segments_may_have(&self, id: &str) -> bool {
        let segments = &self.segments.all;
        !segments.is_empty() && {
            let digest = digest(id);
            segments.iter().any(|info| info.ids.contains(&digest))
        }
    }

    /// Whether a request about `id` may need a segment. An old message can stay in the head, while
    /// its resend or its turn does not.
    pub fn is_old(&self, id: &str) -> bool {
        let message = id.parse().ok().and_then(|id| self.submissions.get(&id));
        let last_row = self.segments.all.last().map(|info| info.last_row);
        message.is_some_and(|it| Some(it.row) <= last_row) || self.segments_may_have(id)
    }

    /// Whether all that `depth` asks for is in memory.
    pub fn reaches(&self, depth: Depth) -> bool {
        self.missing_segments(depth).is_empty()
    }

    /// The depth that a machine needs to go on with what is under way.
    pub fn depth_for_its_work(&self) -> Depth {
        let underway = || self.submissions.queued().chain(self.submissions.sent());
        let live = self.transcript.live_id().and_then(|id| self.transcript.turn(id));
        let continued = underway().map(|it| &it.continues).chain(live.map(|it| &it.continues));
        let mut ids =
            underway().map(|it| it.id.as_str()).chain(continued.flatten().map(|id| id.as_str()));
        if ids.any(|id| self.segments_may_have(id)) {
            Depth::Whole
        } else if self.is_settled() {
            Depth::Recent
        } else {
            Depth::Context
        }
    }

    /// Whether it holds some segments' worth of rows that neither a snapshot nor a provider needs.
    pub fn has_rows_to_spare(&self) -> bool {
        let rows = &self.transcript.rows;
        let spare = 2 * limits::SEGMENT_ROWS;
        let Some(row) = rows.keys().nth(spare) else { return false };
        match self.is_told_the_conversation() {
            true => rows.len() > spare + limits::SNAPSHOT_ROWS && *row < self.context_start(),
            false => rows.len() > spare + limits::AGENT_CONTEXT_ROWS,
        }
    }

    pub(super) fn missing_segments(&self, depth: Depth) -> Range<usize> {
        let SegmentIndex { all, .. } = &self.segments;
        let end = self.segments.unloaded();
        let start = match depth {
            Depth::Recent => end,
            Depth::Whole => 0,
            Depth::Context if self.is_told_the_conversation() => {
                all.partition_point(|info| info.last_row < self.context_start())
            }
            Depth::Context => {
                let mut rows = self.transcript.rows.len();
                let is_enough = |info: &SegmentInfo| {
                    let before = rows;
                    rows += info.rows;
                    before >= limits::AGENT_CONTEXT_ROWS
                };
                let start = all[..end].iter().rposition(is_enough).map_or(0, |spare| spare + 1);
                // The agent may yet turn out to have an unknown message, which then gets its old place.
                let places = self.submissions.unknown().map(|it| it.row);
                places
                    .map(|row| all.partition_point(|info| info.last_row < row))
                    .fold(start, usize::min)
            }
        };
        start.min(end)..end
    }

    /// Whether `entry` adds to what a segment has, or changes it, or has to look it up.
    pub(in crate::state) fn changes_segment(&self, entry: &Entry) -> bool {
        let Some(last) = self.segments.all.last() else { return false };
        let (id, row) = match entry {
            Entry::Queued { resend_of, .. } => (resend_of.as_ref().map(|id| id.as_str()), None),
            Entry::Accepted { input, .. } => (None, self.submissions.get(input).map(|it| it.row)),
            Entry::TurnStarted { turn, .. } => (Some(turn.as_str()), None),
            Entry::TurnEnded(turn) => (Some(turn.turn_id.as_str()), None),
            Entry::Delta { row, .. }
            | Entry::RowEnded { row, .. }
            | Entry::CallChanged { row, .. }
            | Entry::Attached { row, .. }
            | Entry::Changed { row, .. }
            | Entry::CallStarted { row, .. }
            | Entry::Round { first: row, .. } => (None, Some(*row)),
            Entry::CommandStarted { command, .. } => (None, command.row_id),
            Entry::CommandEnded { answers, .. } => (None, *answers),
            Entry::TaskEnded(result) => (Some(result.task_id.as_str()), None),
            // What these do to the folds does not depend on anything that has settled.
            Entry::Waiting { .. }
            | Entry::Sent { .. }
            | Entry::Rejected { .. }
            | Entry::Unknown { .. }
            | Entry::Dismissed { .. }
            | Entry::Created { .. }
            | Entry::Updated(_)
            | Entry::Rerouted(_)
            | Entry::ClientTools(_)
            | Entry::Pinned(_)
            | Entry::Thread(_)
            | Entry::Inherited { .. }
            | Entry::ThreadForked(_)
            | Entry::Stopping
            | Entry::Paused
            | Entry::Continued { .. }
            | Entry::Used(_)
            | Entry::Spent { .. }
            | Entry::Notice { .. }
            | Entry::Row { .. }
            | Entry::Summarized { .. }
            | Entry::Asked(_)
            | Entry::Settled { .. }
            | Entry::TaskStarted { .. } => (None, None),
        };
        let mut ids = id.into_iter().chain(entry.message().map(|id| id.as_str()));
        row.is_some_and(|row| row <= last.last_row) || ids.any(|id| self.segments_may_have(id))
    }

    fn is_told_the_conversation(&self) -> bool {
        self.route.capabilities.stateless || self.untold().is_some()
    }

    /// The first row that a stateless model is given.
    fn context_start(&self) -> RowId {
        self.transcript.summary.as_ref().map_or(RowId(0), |summary| summary.1)
    }
}
