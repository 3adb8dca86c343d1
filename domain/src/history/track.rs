//! One text of a command: how long it is, and which part of it is kept.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The most bytes that can follow the first of a character.
pub(super) const CONTINUATION_BYTES: u64 = 3;

/// A range of stored bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// Names the payload within its record.
    pub payload: u64,
    /// Offsets from the payload's beginning. Dropping earlier bytes does not change them.
    pub range: Range<u64>,
}

impl Span {
    /// The bytes of `payload` in `range`.
    pub fn new(payload: u64, range: Range<u64>) -> Self {
        Self { payload, range }
    }
}

/// Text to store.
pub struct Write<'a> {
    /// The payload that it goes into.
    pub payload: u64,
    /// Where it goes.
    pub offset: u64,
    /// The text.
    pub text: &'a str,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Track {
    /// The sequence at which this text began. It names the payload, and dates cursors.
    pub generation: u64,
    pub start: u64,
    pub end: u64,
    /// Of the whole text, so that a snapshot can be compared even with what was dropped.
    checksum: u32,
}

impl Track {
    pub fn new(generation: u64) -> Self {
        Self { generation, start: 0, end: 0, checksum: 0 }
    }

    pub fn kept(&self) -> Span {
        Span::new(self.generation, self.start..self.end)
    }

    /// What `snapshot` adds, if it begins with the text so far.
    pub fn extension<'a>(&self, snapshot: &'a str) -> Option<&'a str> {
        let (known, added) = snapshot.split_at_checked(usize::try_from(self.end).ok()?)?;
        (crc32fast::hash(known.as_bytes()) == self.checksum).then_some(added)
    }

    /// Adds `text` and keeps the last `limit` bytes. A cut into earlier text may split a character.
    pub fn append<'a>(&mut self, text: &'a str, limit: u64) -> Write<'a> {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.checksum);
        checksum.update(text.as_bytes());
        self.checksum = checksum.finalize();

        let excess = text.len().saturating_sub(usize::try_from(limit).unwrap_or(usize::MAX));
        let (dropped, kept) = text.split_at(text.ceil_char_boundary(excess));
        let offset = self.end + dropped.len() as u64;
        self.end += text.len() as u64;
        self.start = match dropped {
            "" => self.start.max(self.end.saturating_sub(limit)),
            _ => offset,
        };
        Write { payload: self.generation, offset, text: kept }
    }
}

/// How many of the first bytes belong to a character that began earlier.
pub(super) fn split_character(bytes: &[u8]) -> usize {
    let first = bytes.iter().take(CONTINUATION_BYTES as usize);
    first.take_while(|&&byte| byte & 0xC0 == 0x80).count()
}
