//! PEM, OpenSSH and PGP private keys.
//!
//! A key may lack its end marker, sit in a JSON string, or have a line number or a timestamp before
//! each line. So a begin marker starts a watch for base64, which lapses when none comes. Each line
//! gets a mask of its own, and line numbers stay true.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::scan::compile;
use super::shape;
use super::span::Found;

/// How many bytes of other text end the watch: room for an encrypted key's headers.
const PATIENCE: usize = 240;
/// A run this long is taken for a line of the key, whatever stands around it.
const FULL_RUN: usize = 32;

/// A marker, an escaped line break, or a run of base64.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) -{4,5}\ ?(?:BEGIN|END)\ (?:[A-Z0-9]+\ ){0,3}PRIVATE\ KEY(?:\ BLOCK)?\ ?-{4,5}
        | \\+[nrt] | (?:[A-Za-z0-9+/=]|\\+/)+",
    )
});

/// Where a half-written line has what may be, or become, a begin marker.
pub(super) fn possible_start(line: &[u8]) -> Option<usize> {
    static BEGUN: LazyLock<Regex> = LazyLock::new(|| compile("-{4,5} ?(?:B|$)|-{1,3}$"));
    BEGUN.find(line).map(|marker| marker.start())
}

/// Follows a private key from line to line.
#[derive(Clone, Default)]
pub(super) struct KeyTracker {
    /// Bytes left before the watch lapses.
    patience: usize,
    /// Whether the last piece was part of the key.
    is_unbroken: bool,
    /// Whether the last part was a full run, so that the key's short last line may follow.
    awaits_tail: bool,
    has_body: bool,
}

impl KeyTracker {
    /// Whether the next line may belong to a key.
    pub fn is_open(&self) -> bool {
        self.patience > 0
    }

    /// Reports what `line` has of private keys.
    pub fn find(&mut self, line: &[u8], found: Found<'_>) {
        let mut pieces =
            PIECE.find_iter(line).filter(|piece| !is_line_break(piece.as_bytes())).peekable();
        // A begin marker is masked with what follows it. Alone, it may be a constant in a parser.
        let mut marker = None;
        let mut key: Option<Range<usize>> = None;
        let mut at = 0;
        let is_tail_due = self.awaits_tail;
        while let Some(piece) = pieces.next() {
            let text = str::from_utf8(piece.as_bytes()).unwrap_or_default();
            let gap = &line[at..piece.start()];
            let is_first = at == 0;
            at = piece.end();
            self.patience = self.patience.saturating_sub(gap.len());
            let is_marker = text.starts_with('-');
            if is_marker && text.contains("BEGIN") {
                key.take().map(&mut *found);
                marker = Some(piece.range());
                *self = Self { patience: PATIENCE, is_unbroken: true, ..Self::default() };
                continue;
            }
            let next = pieces.peek().map(|next| next.as_bytes());
            let place = Place {
                is_adjacent: self.is_unbroken && is_blank(gap),
                is_first,
                is_last: next.is_none(),
                is_before_marker: next.is_some_and(|next| next.starts_with(b"-")),
                is_tail_due,
            };
            let is_part = if is_marker { self.has_body } else { self.is_body(text, &place) };
            if self.is_open() && is_part {
                let start = key.take().or(marker.take()).unwrap_or(piece.range()).start;
                key = Some(start..piece.end());
                self.saw_body(text.len());
            } else {
                self.is_unbroken = false;
                self.patience = self.patience.saturating_sub(text.len());
            }
            if is_marker {
                *self = Self::default();
            }
            if !self.is_open() {
                marker = None;
                key.take().map(&mut *found);
            }
        }
        if at > 0 && key.is_none() {
            self.awaits_tail = false;
        }
        key.or(marker.filter(|marker| is_blank(&line[marker.end..]))).map(found);
    }

    fn is_body(&self, run: &str, place: &Place) -> bool {
        let is_mixed = run.contains(char::is_uppercase) && run.contains(char::is_lowercase);
        let is_base64 = !shape::is_plain_word(run) && run.contains(char::is_alphabetic);
        if place.is_adjacent {
            let ends_key = place.is_before_marker || (place.is_first && place.is_last);
            let is_tail = if place.is_first { ends_key && self.awaits_tail } else { ends_key };
            is_tail || run.len() >= 16 || (is_base64 && run.len() >= 4)
        } else {
            let is_tail = place.is_tail_due && place.is_last;
            (run.len() >= FULL_RUN && is_mixed) || (is_tail && is_base64)
        }
    }

    fn saw_body(&mut self, len: usize) {
        *self = Self {
            patience: PATIENCE,
            is_unbroken: true,
            awaits_tail: len >= FULL_RUN,
            has_body: true,
        };
    }
}

/// Where a run of base64 stands.
struct Place {
    /// Only whitespace parts it from the key so far.
    is_adjacent: bool,
    is_first: bool,
    is_last: bool,
    is_before_marker: bool,
    /// The line before was a full line of the key.
    is_tail_due: bool,
}

fn is_line_break(piece: &[u8]) -> bool {
    piece.starts_with(b"\\") && !piece.contains(&b'/')
}

/// Whether `gap` has only whitespace, escaped or not.
fn is_blank(gap: &[u8]) -> bool {
    let is_escape = |at: usize| gap[..at].ends_with(b"\\") && b"nrt".contains(&gap[at]);
    (0..gap.len()).all(|at| gap[at].is_ascii_whitespace() || gap[at] == b'\\' || is_escape(at))
}
