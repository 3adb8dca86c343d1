//! Which bytes a page needs, and the page that they make.

use super::track::{CONTINUATION_BYTES, Track, split_character};
use super::{Item, Page, Record, Scope, Span, cursor};
use crate::client::{Error, ErrorKind};

/// Where an item asks to begin.
#[derive(Debug, Clone, Copy)]
pub enum Position {
    /// At the first byte that is kept.
    Start,
    /// At a byte of the text as it is now.
    Offset(u64),
    /// Where an earlier page ended.
    Cursor {
        /// Dates the text that the page was from.
        generation: u64,
        /// The end of the page.
        offset: u64,
    },
}

impl Position {
    /// Checks the item's cursor, if it has one.
    pub fn of(scope: &Scope, item: &Item) -> Result<Self, Error> {
        let Some(text) = &item.cursor else {
            return Ok(item.offset.map_or(Self::Start, Self::Offset));
        };
        let [generation, offset] = cursor::parse_page(scope, item, text)?;
        Ok(Self::Cursor { generation, offset })
    }
}

/// One page, waiting for its bytes.
pub struct Reading<'a> {
    item: &'a Item,
    track: &'a Track,
    from: Result<u64, Resync>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Resync {
    Dropped,
    Replaced,
}

impl<'a> Reading<'a> {
    /// Finds `position` in the item's source.
    pub fn new(record: &'a Record, item: &'a Item, position: Position) -> Self {
        let track = record.track(item.source);
        let from = match position {
            Position::Start => Ok(track.start),
            // A cursor is past the end when power loss took the text that it had seen.
            Position::Cursor { generation, offset }
                if generation != track.generation || offset > track.end =>
            {
                Err(Resync::Replaced)
            }
            Position::Offset(offset) | Position::Cursor { offset, .. } if offset < track.start => {
                Err(Resync::Dropped)
            }
            Position::Offset(offset) | Position::Cursor { offset, .. } => Ok(offset.min(track.end)),
        };
        Self { item, track, from }
    }

    /// The bytes to fetch, if it needs any.
    pub fn span(&self) -> Option<Span> {
        let from = self.from.ok()?;
        // The rest of a character that `from` splits, the page, and a look at the byte after it.
        let to = self.track.end.min(from + CONTINUATION_BYTES + self.item.size() as u64 + 1);
        (from < to).then(|| Span::new(self.track.generation, from..to))
    }

    /// The page, from the bytes of [`Self::span`].
    pub fn page(&self, scope: &Scope, bytes: &[u8]) -> Result<Page, Error> {
        let wanted = self.span().map_or(0, |span| span.range.end - span.range.start);
        let (split, rest) = bytes.split_at(split_character(bytes));
        let text = whole_characters(rest, self.item.size())
            .filter(|_| bytes.len() as u64 == wanted)
            .ok_or_else(|| {
                Error::new(ErrorKind::StorageUnavailable, "the stored text is damaged")
            })?;
        let next_offset = self.from.unwrap_or(self.track.start) + (split.len() + text.len()) as u64;
        Ok(Page {
            source: self.item.source,
            text: text.to_owned(),
            next_cursor: cursor::page(scope, self.item, self.track.generation, next_offset),
            next_offset,
            has_more: next_offset < self.track.end,
            gap: self.from == Err(Resync::Dropped),
            resync_required: self.from.is_err(),
            retained_start: self.track.start,
        })
    }
}

fn whole_characters(bytes: &[u8], most: usize) -> Option<&str> {
    let mut end = bytes.len().min(most);
    while split_character(&bytes[end..]) > 0 {
        end = end.checked_sub(1)?;
    }
    str::from_utf8(&bytes[..end]).ok()
}
