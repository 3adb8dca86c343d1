//! Finds what an error quotes from the conversation.
//!
//! An index of a long error is too large for the processor's caches, which makes rolling a long
//! conversation past it slow. A cause seldom shows any of the middle, so that is searched last.

use super::cause::Cause;
use super::span::{self, Span};
use super::view::View;
use super::windows::{Index, WINDOW};

/// How much of each end of an error is searched first.
const END_BYTES: usize = 2 * 1024;

/// The merged `spans`, with every quote of `conversation` that a cause of `error` would show.
pub(super) fn add<'a>(
    mut spans: Vec<Span>,
    error: &str,
    views: &[View<'_>],
    conversation: impl IntoIterator<Item = &'a str>,
) -> Vec<Span> {
    let mut conversation = conversation.into_iter().filter(|text| text.len() >= WINDOW).peekable();
    if conversation.peek().is_none() {
        return span::merge(spans);
    }
    let with_quotes = |mut spans: Vec<Span>, index: &Index| {
        spans.extend(views.iter().flat_map(|view| index.quotes_in(view)));
        span::merge(spans)
    };
    let middle = END_BYTES..error.len().saturating_sub(END_BYTES);
    let mut ends = Index::new(views, &middle);
    let (quoted, others): (Vec<&str>, Vec<&str>) = conversation.partition(|text| ends.mark(text));
    spans = with_quotes(spans, &ends);

    // What hides the middle is most likely the rest of a quote that begins at the start.
    let mut whole = None;
    for texts in [quoted, others] {
        if !Cause::shows_any_of(error, &spans, &middle) {
            break;
        }
        let whole = whole.get_or_insert_with(|| Index::new(views, &(0..0)));
        for text in texts {
            whole.mark(text);
        }
        spans = with_quotes(spans, whole);
    }
    spans
}
