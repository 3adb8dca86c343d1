//! Text before and after redaction.

use std::fmt::{self, Write};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::span::{Mask, Span};
use super::view;

const MAX_CHARS: usize = 300;
/// Escaping can double a cause, and the log line around it has a limit too.
const MAX_ESCAPED_CHARS: usize = 360;

/// Text from a provider. It has no `Display`, and its `Debug` shows nothing of it.
#[derive(Clone)]
pub struct UnsafeText(String);

/// One short line that says why something failed, with secrets and quoted prompts removed.
///
/// It has single spaces, no control or invisible characters, and at most 300 characters, followed
/// by `…` if it was cut.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Cause(String);

impl UnsafeText {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// `prefix: text`, or the prefix alone where the text is blank.
    pub(crate) fn prefixed(&self, prefix: &str) -> Self {
        if self.0.trim().is_empty() {
            Self::new(prefix)
        } else {
            Self(format!("{prefix}: {}", self.0))
        }
    }

    pub(super) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for UnsafeText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("UnsafeText(..)")
    }
}

impl Cause {
    /// The line.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The line as a log prints it: in double quotes, with `"` and `\` escaped. That is at most 363
    /// characters.
    #[doc(hidden)]
    pub fn quoted(&self) -> impl fmt::Display + '_ {
        fmt::from_fn(|f| {
            f.write_char('"')?;
            for ch in self.0.chars() {
                if needs_escape(ch) {
                    f.write_char('\\')?;
                }
                f.write_char(ch)?;
            }
            f.write_char('"')
        })
    }

    /// `text` on one line, with the merged `spans` replaced, and capped.
    pub(super) fn new(text: &str, spans: &[Span]) -> Self {
        Self::draw(text, spans, |_| {})
    }

    /// Whether [`new`](Self::new) keeps a character from `part` of `text`.
    pub(super) fn shows_any_of(text: &str, spans: &[Span], part: &Range<usize>) -> bool {
        let mut shows = false;
        Self::draw(text, spans, |at| shows |= part.contains(&at));
        shows
    }

    pub(super) fn unredactable() -> Self {
        Self(Mask::Unredactable.to_string())
    }

    fn draw(text: &str, spans: &[Span], mut on_kept: impl FnMut(usize)) -> Self {
        let mut line = CappedLine::default();
        let mut spans = spans.iter().peekable();
        let mut removed_until = 0;
        for (at, ch) in view::one_line(text) {
            while let Some(span) = spans.next_if(|span| span.range.start <= at) {
                line.push(&span.mask.to_string());
                removed_until = span.range.end;
            }
            if line.is_cut {
                break;
            }
            if at >= removed_until {
                on_kept(at);
                line.push(ch.encode_utf8(&mut [0; 4]));
            }
        }
        Self(line.finish())
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Takes each piece whole or not at all, so that the cap never cuts a mask in two.
#[derive(Default)]
struct CappedLine {
    text: String,
    chars: usize,
    escapes: usize,
    is_cut: bool,
}

impl CappedLine {
    fn push(&mut self, piece: &str) {
        let is_space = piece == " ";
        if self.is_cut || (is_space && (self.text.is_empty() || self.text.ends_with(' '))) {
            return;
        }
        self.chars += piece.chars().count();
        self.escapes += piece.matches(needs_escape).count();
        // A space over the limit cuts nothing yet: it may be the last character.
        self.is_cut =
            !is_space && (self.chars > MAX_CHARS || self.chars + self.escapes > MAX_ESCAPED_CHARS);
        if !self.is_cut {
            self.text.push_str(piece);
        }
    }

    fn finish(self) -> String {
        format!("{}{}", self.text.trim_end(), if self.is_cut { "…" } else { "" })
    }
}

fn needs_escape(ch: char) -> bool {
    matches!(ch, '"' | '\\')
}
