//! A scope's sequence and totals, and which of its records must go.

use serde::{Deserialize, Serialize};

use super::{Limits, Record, Status, stored};
use crate::client::Error;
use crate::ids::ExecutionId;

/// A full scope frees this fraction more than it must, so that the next append need not list it.
const HEADROOM: u64 = 64;

/// Sums up a scope, so that an append can tell that nothing must go without reading other records.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    sequence: u64,
    bytes: u64,
    records: usize,
    finished: usize,
    /// No record finished before this. `None` when the totals cannot be trusted.
    oldest_ms: Option<u64>,
}

impl Ledger {
    /// Reads what is stored for a scope, if anything is.
    pub fn decode(text: Option<&str>) -> Result<Self, Error> {
        text.map_or_else(|| Ok(Self::default()), stored::decode)
    }

    /// The text to store.
    pub fn encode(&self) -> Result<String, Error> {
        stored::encode(self)
    }

    /// The number of the latest change.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// Counts a change to one record.
    pub fn enter(&mut self, before: Option<&Record>, after: &Record) {
        if let Some(before) = before {
            self.subtract(before);
        }
        self.add(after);
        self.sequence = after.changed;
        // A lost command tells of a crash, which may have come between a record and its ledger.
        let trusted = self.oldest_ms.filter(|_| after.status != Status::Unknown);
        self.oldest_ms = trusted.map(|oldest| oldest.min(after.observed_at));
    }

    /// Counts one step in the copying of a record from another scope.
    pub fn enter_copy(&mut self, record: &Record, is_first_step: bool) {
        let next = self.sequence.saturating_add(1);
        self.enter((!is_first_step).then_some(record), record);
        self.sequence = self.sequence.max(next);
    }

    /// Whether some record may have to go.
    pub fn needs_tidying(&self, limits: &Limits, now_ms: u64) -> bool {
        let is_full = self.bytes > limits.scope_bytes || self.records > limits.scope_records;
        (is_full && self.finished > 0)
            || self.oldest_ms.is_none_or(|oldest| limits.is_too_old(oldest, now_ms))
    }

    /// Counts anew, from all of the scope's records, and says which of them stay.
    pub fn tidy(&mut self, mut all: Vec<Record>, limits: &Limits, now_ms: u64) -> Vec<ExecutionId> {
        let latest = all.iter().map(|record| record.changed).max().unwrap_or(0);
        *self = Self { sequence: self.next_sequence(now_ms).max(latest), ..Self::default() };
        all.retain(|record| !record.has_expired(limits, now_ms));
        all.iter().for_each(|record| self.add(record));

        let is_full = self.bytes > limits.scope_bytes;
        let room = limits.scope_bytes - if is_full { limits.scope_bytes / HEADROOM } else { 0 };
        all.sort_by_key(|record| record.changed);
        all.retain(|record| {
            let fits = self.bytes <= room && self.records <= limits.scope_records;
            let stays = fits || !record.is_finished();
            if !stays {
                self.subtract(record);
            }
            stays
        });

        let finished = all.iter().filter(|record| record.is_finished());
        self.oldest_ms = Some(finished.map(|record| record.observed_at).fold(now_ms, u64::min));
        all.into_iter().map(|record| record.id).collect()
    }

    /// It keeps up with the clock, so that no number returns after a ledger was removed or lost.
    pub(super) fn next_sequence(&self, now_ms: u64) -> u64 {
        const EXACT_IN_JSON: u64 = 1 << 53;
        (self.sequence + 1).max(now_ms.saturating_mul(1_000).min(EXACT_IN_JSON))
    }

    fn add(&mut self, record: &Record) {
        self.bytes += record.bytes();
        self.records += 1;
        self.finished += usize::from(record.is_finished());
    }

    fn subtract(&mut self, record: &Record) {
        self.bytes = self.bytes.saturating_sub(record.bytes());
        self.records = self.records.saturating_sub(1);
        self.finished = self.finished.saturating_sub(usize::from(record.is_finished()));
    }
}
