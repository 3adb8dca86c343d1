//! Rules that an embedder adds.

use std::error::Error;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::scan::Mode;
use super::span::Span;

const MAX_KIND_CHARS: usize = 40;

/// Finds one more kind of secret.
///
/// If a rule fails, panics, or reports a range that is out of bounds or off a character boundary,
/// the text that it was given becomes `<unredactable>`. The process's panic hook still sees a
/// panic, so keep the text out of its message.
pub trait RedactionRule: Send + Sync {
    /// The `kind` in `[redacted:kind]`: up to 40 letters, digits, `-`, `_` and `.`.
    fn kind(&self) -> &str;

    /// The byte ranges of the secrets in `text`, in any order.
    ///
    /// A stream asks line by line. A cause asks about the error as it came, and again about its
    /// unescaped and one-line forms.
    fn find(&self, text: &str) -> Result<Vec<Range<usize>>, Box<dyn Error + Send + Sync>>;

    /// Whether the rule leaves ordinary source code alone. One that does not is left out of
    /// [`Redactor::stream_for_code`](super::Redactor::stream_for_code).
    fn spares_code(&self) -> bool {
        true
    }
}

/// A rule gave no usable answer. Its error is dropped, since it may quote the text.
pub(super) struct RuleFailed;

/// Runs `rule` and checks its answer.
pub(super) fn find(
    rule: &dyn RedactionRule,
    text: &str,
    mode: Mode,
) -> Result<Vec<Span>, RuleFailed> {
    let run = || {
        if !mode.runs(rule.spares_code()) {
            return Ok(Vec::new());
        }
        let mut spans = Vec::new();
        for range in rule.find(text).map_err(|_| RuleFailed)? {
            if !text.get(range.clone()).ok_or(RuleFailed)?.is_empty() {
                spans.push(Span::secret(range, printable_kind(rule.kind())));
            }
        }
        Ok(spans)
    };
    catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err(RuleFailed))
}

fn printable_kind(kind: &str) -> String {
    let printable = |ch: char| if ch.is_alphanumeric() || "_.".contains(ch) { ch } else { '-' };
    match kind.trim() {
        "" => "secret".to_owned(),
        kind => kind.chars().take(MAX_KIND_CHARS).map(printable).collect(),
    }
}
