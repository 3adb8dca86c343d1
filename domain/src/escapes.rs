//! Tells text from what only a terminal reads: control characters and escape sequences.
//!
//! Masking and cleaning share this one reading, so cleaning cannot join what masking saw apart.
//! A line end closes every sequence, so a stray escape hides no more than the rest of its line.

use std::iter;
use std::ops::Range;

pub const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;

/// What a stretch of bytes is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// What is shown, with its tabs and line ends.
    Text,
    /// Other control characters.
    Control,
    /// Some of an escape sequence, without its end.
    Sequence,
    /// An escape sequence, or the rest of one, up to its last byte.
    SequenceEnd,
    /// What a sequence carries, such as a title or a link's address.
    Payload,
}

/// Where a stream stands among its escape sequences.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Escapes {
    #[default]
    Outside,
    AfterEscape,
    InIntermediates,
    InParameters,
    InPayload,
}

impl Escapes {
    /// The parts of the stream's next bytes. They are cut only next to ASCII characters.
    pub fn parts(&mut self, bytes: &[u8]) -> impl Iterator<Item = (Part, Range<usize>)> {
        let mut at = 0;
        iter::from_fn(move || {
            while at < bytes.len() {
                let (part, len) = self.first_part(&bytes[at..]);
                at += len;
                if len > 0 {
                    return Some((part, at - len..at));
                }
            }
            None
        })
    }

    /// A part is empty where the first byte only shows that a sequence was broken off.
    fn first_part(&mut self, bytes: &[u8]) -> (Part, usize) {
        match (*self, bytes[0]) {
            (Self::Outside | Self::InPayload, ESC) => {
                *self = Self::AfterEscape;
                let (part, len) = self.rest_of_sequence(&bytes[1..]);
                (part, 1 + len)
            }
            (Self::Outside, byte) if is_control(byte) => {
                let run = bytes.iter().take_while(|&&byte| byte != ESC && is_control(byte));
                (Part::Control, run.count())
            }
            (Self::Outside, _) => (Part::Text, text_len(bytes)),
            (Self::InPayload, BELL | b'\n' | b'\r') => {
                *self = Self::Outside;
                (Part::Payload, 0)
            }
            (Self::InPayload, _) => {
                let end = bytes.iter().position(|byte| matches!(*byte, ESC | BELL | b'\n' | b'\r'));
                (Part::Payload, end.unwrap_or(bytes.len()))
            }
            _ => self.rest_of_sequence(bytes),
        }
    }

    fn rest_of_sequence(&mut self, bytes: &[u8]) -> (Part, usize) {
        for (at, byte) in bytes.iter().enumerate() {
            let (next, end) = match (*self, byte) {
                (Self::InParameters, b' '..=b'?') => continue,
                (Self::AfterEscape, b'[') => (Self::InParameters, None),
                (Self::AfterEscape, b']' | b'P' | b'X' | b'^' | b'_') => {
                    (Self::InPayload, Some((Part::Sequence, at + 1)))
                }
                (_, b' '..=b'/') => (Self::InIntermediates, None),
                (_, b'0'..=b'~') => (Self::Outside, Some((Part::SequenceEnd, at + 1))),
                _ => (Self::Outside, Some((Part::Sequence, at))),
            };
            *self = next;
            if let Some(end) = end {
                return end;
            }
        }
        (Part::Sequence, bytes.len())
    }
}

/// How many bytes come before the first that only a terminal reads.
pub fn text_len(bytes: &[u8]) -> usize {
    let skipped = bytes.as_chunks().0.iter().take_while(|block| !has_control(**block)).count() * 8;
    skipped + bytes[skipped..].iter().take_while(|&&byte| !is_control(byte)).count()
}

/// How many bytes come before a last character that is only begun.
pub fn whole_chars_len(bytes: &[u8]) -> usize {
    let is_begun = |at: &usize| {
        str::from_utf8(&bytes[*at..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len()).find(is_begun).unwrap_or(bytes.len())
}

fn is_control(byte: u8) -> bool {
    ((byte < b' ') & (byte != b'\t') & (byte != b'\n') & (byte != b'\r')) | (byte == 0x7f)
}

/// [`is_control`] for eight bytes at once, since a build for size makes no vector instructions.
/// Each test leaves its answer in the top bit of each byte.
fn has_control(block: [u8; 8]) -> bool {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let word = u64::from_ne_bytes(block);
    let low = word & each(0x7f);
    let is_not = |byte: u8| (low ^ each(byte)) + each(0x7f);
    let is_below_space = !(low + each(0x80 - b' '));
    let found = (is_below_space & is_not(b'\t') & is_not(b'\n') & is_not(b'\r')) | !is_not(0x7f);
    found & !word & each(0x80) != 0
}

#[test]
fn a_block_is_judged_as_its_bytes_are() {
    for (byte, other) in (0..=255).flat_map(|byte| (0..=255).map(move |other| (byte, other))) {
        let mut block = [other; 8];
        block[usize::from(other % 8)] = byte;
        assert_eq!(has_control(block), is_control(byte) || is_control(other), "{block:?}");
    }
}
