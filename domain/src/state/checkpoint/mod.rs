//! A checkpoint: the fold of a journal up to some record, so that only the rest has to be read.
//!
//! Its *head* is the state with its recent items, which is all that a snapshot needs. Older items
//! lie in *segments*, which are written once and read only when they are needed. The head's index
//! says which rows and ids each has. All of it is a cache: whatever cannot be read, or does not fit
//! the journal, is worked out from the records again.

mod index;
mod page;
mod sealed;
mod segment;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::index::Depth;
pub(super) use self::index::SegmentIndex;
pub use self::page::PageReader;
pub use self::segment::{NewSegment, Segment};
use super::SessionState;
use crate::ids::{RowId, SessionId};
use crate::journal::{Entry, Record, Stamp};
use crate::limits;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub state: SessionState,
    /// Where the store has the last record that was applied.
    pub position: u64,
    /// Those since the last segment.
    pub marks: Vec<Mark>,
}

/// A turn's end at which nothing was under way, so that later events need nothing from before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub stamp: Stamp,
    pub position: u64,
    pub(super) last_row: Option<RowId>,
}

/// How much a head keeps, and how finely the rest is divided.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    pub rows: usize,
    pub receipts: usize,
    pub tasks: usize,
    pub segment_rows: usize,
    pub records_between_marks: u64,
}

impl Sizes {
    pub const USUAL: Self = Self {
        rows: limits::SNAPSHOT_ROWS,
        receipts: limits::SNAPSHOT_RECEIPTS,
        tasks: limits::SNAPSHOT_TASKS,
        segment_rows: limits::SEGMENT_ROWS,
        records_between_marks: 64,
    };

    /// For tests, in which a few turns must already fill segments.
    pub const TINY: Self =
        Self { rows: 1, receipts: 0, tasks: 0, segment_rows: 2, records_between_marks: 1 };
}

impl Checkpoint {
    /// That of a journal with no records.
    pub fn empty(id: SessionId) -> Self {
        Self { state: SessionState::fold(id, []), position: 0, marks: Vec::new() }
    }

    /// Nothing if the text is damaged, or from another version.
    pub fn decode(head: &str) -> Option<Self> {
        sealed::open(head).map(|(checkpoint, _)| checkpoint)
    }

    /// Moves what has grown old into new segments, and gives those and the head, to be stored in
    /// that order. Either no segment is in memory, or all are.
    pub fn encode(mut self, sizes: Sizes) -> Result<(Vec<NewSegment>, String), serde_json::Error> {
        let segments = self.cut(sizes)?;
        Ok((segments, sealed::seal(&self)?.0))
    }

    /// Whether `entry` can be applied only once the checkpoint is [whole](Depth::Whole).
    pub fn lacks_past_of(&self, entry: &Entry) -> bool {
        self.state.changes_segment(entry)
    }

    pub fn apply(&mut self, record: &Record, position: u64, sizes: Sizes) {
        self.state.apply(record);
        self.position = position;
        let stamp = record.stamp;
        let is_far =
            |last: &Mark| stamp.seq.abs_diff(last.stamp.seq) >= sizes.records_between_marks;
        if matches!(record.entry, Entry::TurnEnded(_))
            && self.state.is_settled()
            && self.marks.last().is_none_or(is_far)
        {
            let last_row = self.state.transcript.rows.keys().next_back().copied();
            self.marks.push(Mark { stamp, position, last_row });
        }
    }

    /// The segments to [put back](Self::put_back) for `depth`, which must be done from the last.
    pub fn missing(&self, depth: Depth) -> Range<usize> {
        self.state.missing_segments(depth)
    }

    /// The segment with this number, if `text` is the one that the head was written with.
    pub fn segment(&self, number: usize, text: &str) -> Option<Segment> {
        let (segment, checksum) = sealed::open(text)?;
        (self.state.segments.get(number)?.checksum == checksum).then_some(segment)
    }

    /// The segments that may have a mark at or before the record `seq`. The last is the best.
    pub fn segments_with_marks_before(&self, seq: u64) -> Range<usize> {
        0..self.state.segments.count_through(RowId(seq))
    }
}

impl Mark {
    /// The latest of `marks` that is at or before the record `seq`.
    pub fn before(marks: &[Self], seq: u64) -> Option<Self> {
        marks.iter().rfind(|mark| mark.stamp.seq <= seq).copied()
    }
}

impl SessionState {
    pub fn has_live_turn(&self) -> bool {
        self.transcript.live.is_some()
    }

    /// Whether no turn, message, approval or task is under way.
    pub fn is_settled(&self) -> bool {
        self.due_ms().is_none()
            && !self.has_live_turn()
            && self.transcript.streaming.is_empty()
            && self.approvals.pending.is_empty()
            && !self.has_running_tasks()
    }
}
