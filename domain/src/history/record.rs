//! One command's stored metadata, and how an update changes it.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::track::{CONTINUATION_BYTES, Track, split_character};
use super::{Activity, Execution, Ledger, Limits, Source, Span, Status, Update, Write, stored};
use crate::client::{Error, ErrorKind};
use crate::ids::ExecutionId;

/// The label is written with every change, so it must not grow with the command.
const LABEL_BYTES: usize = 4_096;

/// All that is stored of a command, except its texts.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub(super) id: ExecutionId,
    label: String,
    cwd: Utf8PathBuf,
    pub(super) status: Status,
    exit_code: Option<i32>,
    is_incomplete: bool,
    activity: Activity,
    pub(super) observed_at: u64,
    /// The scope's sequence at the start.
    started: u64,
    /// The scope's sequence at the last change.
    pub(super) changed: u64,
    output: Track,
    screen: Track,
    detection: Option<Track>,
}

impl Record {
    /// Reads stored metadata.
    pub fn decode(text: &str) -> Result<Self, Error> {
        stored::decode(text)
    }

    /// The metadata to store.
    pub fn encode(&self) -> Result<String, Error> {
        stored::encode(self)
    }

    /// What clients see of the records that have not expired, oldest first.
    pub fn list(mut records: Vec<Self>, limits: &Limits, now_ms: u64) -> Vec<Execution> {
        records.retain(|record| !record.has_expired(limits, now_ms));
        records.sort_by_key(|record| record.started);
        records.iter().map(Self::execution).collect()
    }

    /// What clients see.
    pub fn execution(&self) -> Execution {
        Execution {
            execution_id: self.id.clone(),
            label: self.label.clone(),
            cwd: self.cwd.clone(),
            status: self.status,
            exit_code: self.exit_code,
            incomplete: self.is_incomplete,
            activity: if self.is_finished() { Activity::Unknown } else { self.activity },
            observed_at: self.observed_at,
            retained_start: self.output.start,
            total_bytes: self.output.end,
        }
    }

    /// As a copy has it, in which nothing runs.
    #[must_use]
    pub fn at_rest(self) -> Self {
        Self { status: if self.is_finished() { self.status } else { Status::Unknown }, ..self }
    }

    /// Whether it counts as gone, though it may still be stored.
    pub fn has_expired(&self, limits: &Limits, now_ms: u64) -> bool {
        self.is_finished() && limits.is_too_old(self.observed_at, now_ms)
    }

    /// The bytes that must stay stored.
    pub fn kept(&self) -> impl Iterator<Item = Span> {
        let tracks = [&self.output, &self.screen].into_iter().chain(&self.detection);
        tracks.map(Track::kept).filter(|span| !span.range.is_empty())
    }

    pub(super) fn bytes(&self) -> u64 {
        self.kept().map(|span| span.range.end - span.range.start).sum()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.status != Status::Running
    }

    pub(super) fn track(&self, source: Source) -> &Track {
        match source {
            Source::Output => &self.output,
            Source::Screen => &self.screen,
            Source::Detection => self.detection.as_ref().unwrap_or(&self.screen),
        }
    }

    fn start(id: &ExecutionId, label: &str, cwd: &Utf8Path, sequence: u64) -> Self {
        let (kept, rest) = label.split_at(label.floor_char_boundary(LABEL_BYTES));
        Self {
            id: id.clone(),
            label: [kept, if rest.is_empty() { "" } else { "…" }].concat(),
            cwd: cwd.to_owned(),
            status: Status::Running,
            exit_code: None,
            is_incomplete: false,
            activity: Activity::Unknown,
            observed_at: 0,
            started: sequence,
            changed: sequence,
            output: Track::new(sequence),
            screen: Track::new(sequence),
            detection: None,
        }
    }

    fn apply<'a>(&mut self, update: &'a Update, sequence: u64, limit: u64) -> Option<Write<'a>> {
        match update {
            Update::Start { label, cwd } => *self = Self::start(&self.id, label, cwd, sequence),
            Update::Append(text) => return Some(self.output.append(text, limit)),
            Update::Replace(snapshot) => {
                let added = self.output.extension(snapshot).unwrap_or_else(|| {
                    self.output = Track::new(sequence);
                    snapshot
                });
                return Some(self.output.append(added, limit));
            }
            Update::Screen(text) => {
                if self.detection.is_none() {
                    self.activity = Activity::judge(text);
                }
                return redraw(&mut self.screen, text, sequence, limit);
            }
            Update::Detection(text) => {
                self.activity = Activity::judge(text);
                let track = self.detection.get_or_insert_with(|| Track::new(sequence));
                return redraw(track, text, sequence, limit);
            }
            Update::Exit(code) => (self.status, self.exit_code) = (Status::Exited, *code),
            Update::Incomplete => self.is_incomplete = true,
            Update::Lost if self.is_finished() => {}
            Update::Lost => self.status = Status::Unknown,
        }
        None
    }
}

/// What one update does to a record.
pub struct Revision<'a> {
    /// The record as it will be.
    pub record: Record,
    /// The text to store with it.
    pub write: Option<Write<'a>>,
    /// The stored bytes at which the output was cut. Pass them to [`Self::align`].
    pub cut: Option<Span>,
}

impl<'a> Revision<'a> {
    /// Applies `update` to what is stored under `id`. `None` means that it changes nothing.
    pub fn of(
        id: &ExecutionId,
        stored: Option<&Record>,
        update: &'a Update,
        ledger: &Ledger,
        limits: &Limits,
        now_ms: u64,
    ) -> Result<Option<Self>, Error> {
        // After a crash, a record can be ahead of its ledger.
        let sequence = ledger.next_sequence(now_ms).max(stored.map_or(0, |old| old.changed + 1));
        let before = stored.filter(|record| !record.has_expired(limits, now_ms));
        let mut record = match (before, update) {
            (Some(record), _) => record.clone(),
            (None, Update::Start { label, cwd }) => Record::start(id, label, cwd, sequence),
            (None, Update::Lost) => return Ok(None),
            (None, _) => return Err(not_found(id)),
        };
        let write = record.apply(update, sequence, limits.output_bytes);
        if before == Some(&record) {
            return Ok(None);
        }
        (record.changed, record.observed_at) = (sequence, now_ms);
        let cut = before.and_then(|before| cut(&before.output, &record.output));
        Ok(Some(Self { record, write: write.filter(|write| !write.text.is_empty()), cut }))
    }

    /// Moves the start of the output on to a character boundary.
    pub fn align(&mut self, bytes_at_cut: &[u8]) {
        self.record.output.start += split_character(bytes_at_cut) as u64;
    }
}

/// The error for an id that has no record.
pub fn not_found(id: &ExecutionId) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no execution {:?}", id.as_str()))
        .with_hint("it may have expired; list the session's executions")
}

fn redraw<'a>(track: &mut Track, text: &'a str, sequence: u64, limit: u64) -> Option<Write<'a>> {
    (track.extension(text) != Some("")).then(|| {
        *track = Track::new(sequence);
        track.append(text, limit)
    })
}

fn cut(before: &Track, after: &Track) -> Option<Span> {
    let range = after.start..before.end.min(after.start + CONTINUATION_BYTES);
    let moved = after.generation == before.generation && after.start > before.start;
    (moved && !range.is_empty()).then(|| Span::new(after.generation, range))
}
