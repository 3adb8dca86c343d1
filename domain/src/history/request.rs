//! What callers ask for, and the checks that come before any I/O.

use std::collections::HashSet;
use std::fmt;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::time::Duration;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{Changes, Record, cursor};
use crate::client::{Error, ErrorKind};
use crate::ids::{ExecutionId, SessionId};

const ITEMS: RangeInclusive<usize> = 1..=32;
const REQUEST_BYTES: usize = 65_536;
/// The smallest page holds any one character, so paging always gets on.
const PAGE_BYTES: RangeInclusive<usize> = 4..=REQUEST_BYTES;
const DEFAULT_PAGE_BYTES: usize = 2_048;

/// Where commands are recorded. The same id in another scope is another record.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scope {
    /// The session.
    pub session: SessionId,
    /// The root of its workspace. It is a name only, and is never opened.
    pub workspace: String,
}

impl Scope {
    /// The scope of a session in a workspace. Doubled and trailing slashes make no difference.
    pub fn new(session: SessionId, workspace: Utf8PathBuf) -> Self {
        Self { session, workspace: workspace.components().collect::<Utf8PathBuf>().into() }
    }
}

/// How much is kept, and for how long.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes kept of each source of a command. Past that, the tail is kept. 8 MiB by default.
    pub output_bytes: u64,
    /// The bytes kept in a scope. Past that, the oldest finished records go. 256 MiB by default.
    pub scope_bytes: u64,
    /// The records kept in a scope. Past that, the oldest finished ones go. 1,024 by default.
    pub scope_records: usize,
    /// How long a finished record is kept after its last change. 24 hours by default.
    pub max_age: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            output_bytes: 8 << 20,
            scope_bytes: 256 << 20,
            scope_records: 1_024,
            max_age: Duration::from_hours(24),
        }
    }
}

impl Limits {
    pub(super) fn is_too_old(&self, then_ms: u64, now_ms: u64) -> bool {
        Duration::from_millis(now_ms.saturating_sub(then_ms)) >= self.max_age
    }
}

/// Something that happened to a command.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Update {
    /// It started. A known id begins anew.
    #[non_exhaustive]
    Start {
        /// What to call it, usually the command line. The first 4,096 bytes are kept.
        label: String,
        /// The directory that it runs in.
        cwd: Utf8PathBuf,
    },
    /// It printed more.
    Append(String),
    /// A whole snapshot of its output. Cursors stay valid if this extends the output so far.
    Replace(String),
    /// What its screen shows now.
    Screen(String),
    /// The text to judge its activity from, from now on in place of the screen.
    Detection(String),
    /// Some of its output could not be recorded.
    Incomplete,
    /// It ended, with its exit code if it has one.
    Exit(Option<i32>),
    /// Nobody follows it any more. A running record becomes `unknown`; otherwise nothing happens.
    Lost,
}

impl Update {
    /// An [`Update::Start`].
    pub fn start(label: impl Into<String>, cwd: impl Into<Utf8PathBuf>) -> Self {
        Self::Start { label: label.into(), cwd: cwd.into() }
    }
}

impl fmt::Debug for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start { .. } => f.write_str("Start"),
            Self::Incomplete => f.write_str("Incomplete"),
            Self::Append(text) => write!(f, "Append({} bytes)", text.len()),
            Self::Replace(text) => write!(f, "Replace({} bytes)", text.len()),
            Self::Screen(text) => write!(f, "Screen({} bytes)", text.len()),
            Self::Detection(text) => write!(f, "Detection({} bytes)", text.len()),
            Self::Exit(code) => write!(f, "Exit({code:?})"),
            Self::Lost => f.write_str("Lost"),
        }
    }
}

/// One of the texts of a command.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// Everything that it printed.
    #[default]
    Output = 0,
    /// Its latest screen.
    Screen = 1,
    /// The text that its activity is judged from: the screen's, unless another was recorded.
    Detection = 2,
}

/// One page to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// The command.
    pub execution_id: ExecutionId,
    /// Which of its texts.
    #[serde(default)]
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    page_bytes: Option<usize>,
}

impl Item {
    /// The first 2,048 bytes that are kept of a command's output.
    pub fn new(execution_id: ExecutionId) -> Self {
        Self { execution_id, source: Source::Output, cursor: None, offset: None, page_bytes: None }
    }

    /// Reads another text than the output.
    #[must_use]
    pub fn source(self, source: Source) -> Self {
        Self { source, ..self }
    }

    /// Goes on from the `next_cursor` of an earlier page.
    #[must_use]
    pub fn cursor(self, cursor: String) -> Self {
        Self { cursor: Some(cursor), ..self }
    }

    /// Begins at a byte offset, moved on to a character boundary, or at the end if it is past that.
    /// Unlike a cursor, an offset cannot tell that the text was replaced.
    #[must_use]
    pub fn offset(self, offset: u64) -> Self {
        Self { offset: Some(offset), ..self }
    }

    /// The most that the page may hold: 4 to 65,536 bytes.
    #[must_use]
    pub fn page_bytes(self, page_bytes: usize) -> Self {
        Self { page_bytes: Some(page_bytes), ..self }
    }

    pub(super) fn size(&self) -> usize {
        self.page_bytes.unwrap_or(DEFAULT_PAGE_BYTES)
    }
}

/// Checks the items of one request.
pub fn check_items(items: &[Item]) -> Result<(), Error> {
    let keys = items.iter().map(|item| (&item.execution_id, item.source));
    check_distinct(keys, "items", "the same source of one execution")?;
    for item in items {
        if !PAGE_BYTES.contains(&item.size()) {
            let (least, most) = PAGE_BYTES.into_inner();
            return Err(invalid(format!("a page is {least} to {most} bytes, not {}", item.size())));
        }
        if item.cursor.is_some() && item.offset.is_some() {
            return Err(invalid("an item takes a cursor or an offset, not both".to_owned()));
        }
    }
    match items.iter().map(Item::size).sum() {
        0..=REQUEST_BYTES => Ok(()),
        total => {
            Err(invalid(format!("pages are at most {REQUEST_BYTES} bytes in all, not {total}")))
        }
    }
}

/// A checked request for changes.
#[derive(Debug)]
pub struct Watch<'a> {
    scope: &'a Scope,
    ids: &'a [ExecutionId],
    since: u64,
}

impl<'a> Watch<'a> {
    /// Checks the ids and the change cursor.
    pub fn new(scope: &'a Scope, cursor: &str, ids: &'a [ExecutionId]) -> Result<Self, Error> {
        check_distinct(ids.iter(), "ids", "the same execution")?;
        Ok(Self { scope, ids, since: cursor::parse_change(scope, cursor)? })
    }

    /// The answer, from the scope's sequence and the record of each id, read in that order.
    pub fn answer(self, sequence: u64, records: Vec<Option<Record>>) -> Changes {
        let (mut changed, mut missing_ids) = (Vec::new(), Vec::new());
        for (id, record) in self.ids.iter().zip(records) {
            match record {
                Some(record) if record.changed > self.since => changed.push(record.execution()),
                Some(_) => {}
                None => missing_ids.push(id.clone()),
            }
        }
        // A scope that was emptied has forgotten its sequence.
        let sequence = sequence.max(self.since);
        Changes {
            records: changed,
            resync_required: !missing_ids.is_empty(),
            missing_ids,
            sequence,
            cursor: cursor::change(self.scope, sequence),
        }
    }
}

fn check_distinct(
    keys: impl ExactSizeIterator<Item = impl Eq + Hash>,
    what: &str,
    repeated: &str,
) -> Result<(), Error> {
    let count = keys.len();
    if !ITEMS.contains(&count) {
        let (least, most) = ITEMS.into_inner();
        return Err(invalid(format!("a request takes {least} to {most} {what}, not {count}")));
    }
    if keys.collect::<HashSet<_>>().len() < count {
        return Err(invalid(format!("two {what} name {repeated}")));
    }
    Ok(())
}

fn invalid(detail: String) -> Error {
    Error::new(ErrorKind::InvalidParams, detail)
}
