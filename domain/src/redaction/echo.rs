//! Finds what an error quotes from the conversation.
//!
//! Every window of 24 characters in the error is hashed into an index, and the conversation is
//! rolled past it. So memory depends on the error alone. Windows are compared by their 64-bit hash
//! only: a collision removes too much, never too little.

use std::ops::Range;

use super::span::{Mask, Span};
use super::view::{self, View};

/// The shortest run that counts as a quote.
const WINDOW: usize = 24;

/// The quotes of `conversation` in any of `views`, as spans of the original.
pub(super) fn find<'a>(
    views: &[View<'_>],
    conversation: impl IntoIterator<Item = &'a str>,
) -> Vec<Span> {
    let mut conversation = conversation.into_iter().filter(|text| text.len() >= WINDOW).peekable();
    if conversation.peek().is_none() {
        return Vec::new();
    }
    let mut index = Index::new(views);
    if index.hashes.is_empty() {
        return Vec::new();
    }
    for text in conversation {
        index.mark(text.char_indices());
        // A provider may quote tool arguments decoded, or shell output without its colours.
        if text.contains('\\') {
            index.mark(view::unescaped(text));
        }
        if text.contains('\x1b') {
            index.mark(view::one_line(text));
        }
    }
    views.iter().flat_map(|view| index.quotes_in(view)).collect()
}

/// The windows of an error, and which of them the conversation has too.
struct Index {
    /// Sorted, so that even hashes made to share a bucket are found quickly.
    hashes: Vec<u64>,
    is_quoted: Vec<bool>,
    /// One for each value of a hash's top bits.
    buckets: Vec<Bucket>,
    shift: u32,
}

#[derive(Clone, Copy)]
struct Bucket {
    /// Where its hashes start.
    start: usize,
    /// The union of their fingerprints, which turns most other hashes away without a second read.
    filter: u64,
}

impl Index {
    const HASHES_PER_BUCKET: usize = 4;
    const MIN_BUCKETS: usize = 1024;
    const BATCH: usize = 512;

    fn new(views: &[View<'_>]) -> Self {
        let mut hashes = Vec::new();
        for view in views {
            for_each_window(view.text().char_indices(), |hash, _| hashes.push(hash));
            hashes.sort_unstable();
            hashes.dedup();
        }
        let count = (hashes.len() / Self::HASHES_PER_BUCKET).max(Self::MIN_BUCKETS);
        let count = count.next_power_of_two();
        let shift = u64::BITS - count.ilog2();
        let mut buckets = Vec::with_capacity(count + 1);
        for (start, &hash) in hashes.iter().enumerate() {
            let bucket = (hash >> shift) as usize;
            buckets.resize(bucket + 1, Bucket { start, filter: 0 });
            buckets[bucket].filter |= fingerprint(hash);
        }
        buckets.resize(count + 1, Bucket { start: hashes.len(), filter: 0 });
        Self { is_quoted: vec![false; hashes.len()], hashes, buckets, shift }
    }

    #[inline]
    fn position(&self, hash: u64) -> Option<usize> {
        let bucket = (hash >> self.shift) as usize;
        let Bucket { start, filter } = self.buckets[bucket];
        if fingerprint(hash) & !filter != 0 {
            return None;
        }
        Some(start + self.hashes[start..self.buckets[bucket + 1].start].binary_search(&hash).ok()?)
    }

    fn mark(&mut self, chars: impl Iterator<Item = (usize, char)>) {
        let mut batch = Vec::with_capacity(Self::BATCH);
        for_each_window(chars, |hash, _| {
            batch.push(hash);
            if batch.len() == Self::BATCH {
                self.mark_all(&mut batch);
            }
        });
        self.mark_all(&mut batch);
    }

    /// Looking up many hashes in a row lets their cache misses overlap.
    fn mark_all(&mut self, batch: &mut Vec<u64>) {
        for hash in batch.drain(..) {
            if let Some(position) = self.position(hash) {
                self.is_quoted[position] = true;
            }
        }
    }

    fn quotes_in(&self, view: &View<'_>) -> Vec<Span> {
        let mut quotes: Vec<Range<usize>> = Vec::new();
        for_each_window(view.text().char_indices(), |hash, window| {
            if self.position(hash).is_some_and(|position| self.is_quoted[position]) {
                let earlier = quotes.pop_if(|last| window.start <= last.end);
                let start = earlier.map_or(window.start, |last| last.start.min(window.start));
                quotes.push(start..window.end);
            }
        });
        let without_outer_space = |quote: Range<usize>| {
            let text = view.text()[quote.clone()].trim_start();
            let start = quote.end - text.len();
            Span { range: start..start + text.trim_end().len(), mask: Mask::Prompt }
        };
        quotes.into_iter().map(|quote| view.to_original(without_outer_space(quote))).collect()
    }
}

/// Two bits out of 64, chosen by the middle of `hash`.
fn fingerprint(hash: u64) -> u64 {
    1 << (hash >> 24 & 63) | 1 << (hash >> 30 & 63)
}

/// Visits each window twice over: with a run of whitespace as one space, and with no whitespace,
/// which finds a quote that was rewrapped or minified.
fn for_each_window(
    chars: impl Iterator<Item = (usize, char)>,
    mut visit: impl FnMut(u64, Range<usize>),
) {
    let (mut spaced, mut packed) = (RollingHash::default(), RollingHash::default());
    let mut after_space = false;
    for (at, ch) in chars.filter(|&(_, ch)| !view::is_hidden(ch)) {
        let mut roll = |window: &mut RollingHash, symbol| {
            if let Some((hash, start)) = window.push(at, symbol) {
                visit(hash, start..at + ch.len_utf8());
            }
        };
        if !ch.is_whitespace() {
            roll(&mut spaced, ch);
            roll(&mut packed, ch);
        } else if !after_space {
            roll(&mut spaced, ' ');
        }
        after_space = ch.is_whitespace();
    }
}

/// A polynomial hash of the last [`WINDOW`] characters.
#[derive(Default)]
struct RollingHash {
    hash: u64,
    count: usize,
    /// A ring of offsets and characters.
    recent: [(usize, char); Self::RING],
}

impl RollingHash {
    const RING: usize = WINDOW.next_power_of_two();
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
    const OLDEST_WEIGHT: u64 = Self::BASE.wrapping_pow(WINDOW as u32);

    /// The hash and the offset of the window that `ch` completes, if any.
    fn push(&mut self, at: usize, ch: char) -> Option<(u64, usize)> {
        self.recent[self.count % Self::RING] = (at, ch);
        self.count += 1;
        let hash = self.hash.wrapping_add(ch.into()).wrapping_mul(Self::BASE);
        self.hash = hash;
        let (start, oldest) = self.recent[self.count.checked_sub(WINDOW)? % Self::RING];
        self.hash = hash.wrapping_sub(Self::OLDEST_WEIGHT.wrapping_mul(oldest.into()));
        Some((hash, start))
    }
}
