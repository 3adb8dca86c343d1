//! Finds secrets in text that has escape sequences around or inside them.
//!
//! Such a line is read twice: as it is shown, which joins a secret that colours split, and with
//! blanks for the sequences, which parts it from its neighbours and bares a link's address.

use std::iter;
use std::ops::Range;

use super::private_key::KeyTracker;
use super::span::Span;
use crate::escapes::{self, Escapes, Part};

/// What `find_plain` finds in either reading of `text`. `key` follows the text as it is shown.
pub(super) fn find<E>(
    text: &[u8],
    key: &mut KeyTracker,
    mut find_plain: impl FnMut(&[u8], &mut KeyTracker) -> Result<Vec<Span>, E>,
) -> Result<Vec<Span>, E> {
    let Some(readings) = Readings::of(text) else { return find_plain(text, key) };
    let mut spans = find_plain(&readings.shown, key)?;
    for Span { range, .. } in spans.iter_mut().filter(|span| !span.range.is_empty()) {
        *range = readings.origin(range.start)..readings.origin(range.end - 1) + 1;
    }
    for line in styled_lines(text) {
        let found = find_plain(&readings.blanked[line.clone()], &mut KeyTracker::default())?;
        spans.extend(found.into_iter().map(|span| span.shifted(line.start)));
    }
    Ok(spans)
}

/// The two readings of a text.
pub(super) struct Readings {
    /// Without what only a terminal reads.
    pub shown: Vec<u8>,
    /// With a space for each such byte, other than a payload's.
    pub blanked: Vec<u8>,
    /// Where each stretch of `shown` starts, there and in the text.
    anchors: Vec<(usize, usize)>,
}

impl Readings {
    /// `None` if both are `text` itself.
    pub fn of(text: &[u8]) -> Option<Self> {
        if escapes::text_len(text) == text.len() {
            return None;
        }
        let mut shown = Vec::with_capacity(text.len());
        let (mut blanked, mut anchors) = (text.to_vec(), Vec::new());
        for (part, range) in Escapes::default().parts(text) {
            match part {
                Part::Text => {
                    anchors.push((shown.len(), range.start));
                    shown.extend_from_slice(&text[range]);
                }
                Part::Payload => {}
                Part::Control | Part::Sequence | Part::SequenceEnd => blanked[range].fill(b' '),
            }
        }
        anchors.push((shown.len(), text.len()));
        Some(Self { shown, blanked, anchors })
    }

    /// Where the byte at this offset of `shown`, or its end, is in the text.
    pub fn origin(&self, at: usize) -> usize {
        let passed = &self.anchors[..self.anchors.partition_point(|&(shown, _)| shown <= at)];
        passed.last().map_or(at, |&(shown, original)| original + (at - shown))
    }
}

fn styled_lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    iter::from_fn(move || {
        let control = Some(end + escapes::text_len(&text[end..])).filter(|&at| at < text.len())?;
        let start = memchr::memrchr2(b'\n', b'\r', &text[..control]).map_or(0, |at| at + 1);
        end = memchr::memchr2(b'\n', b'\r', &text[control..]).map_or(text.len(), |at| control + at);
        Some(start..end)
    })
}
