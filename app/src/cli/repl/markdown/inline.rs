//! Emphasis, code and links within one line.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::cli::repl::text::{BOLD, CYAN, DIM, ITALIC, Line, STRIKE, Style, UNDERLINE};

/// Around the text, these keep its outer spaces, and keep it from being read as a block.
const BEFORE: &str = "x ";
const AFTER: &str = " x";

pub(super) fn render(text: &str, base: Style) -> Line {
    let padded = padded(text);
    let mut spans: Vec<(Style, String)> = Vec::new();
    // The style inside each open span, and its URL if it is a link.
    let mut open: Vec<(Style, String)> = Vec::new();
    for event in Parser::new_ext(&padded, Options::ENABLE_STRIKETHROUGH) {
        let style = open.last().map_or(base, |(style, _)| *style);
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                open.push((style | UNDERLINE, dest_url.into_string()));
            }
            Event::Start(Tag::Strong) => open.push((style | BOLD, String::new())),
            Event::Start(Tag::Emphasis) => open.push((style | ITALIC, String::new())),
            Event::Start(Tag::Strikethrough) => open.push((style | STRIKE, String::new())),
            Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
            Event::End(_) => {
                let url = open.pop().map(|(_, url)| url).unwrap_or_default();
                if !url.is_empty() && spans.last().is_none_or(|(_, label)| *label != url) {
                    spans.push((base | DIM, format!(" ({url})")));
                }
            }
            Event::Code(code) => spans.push((style | CYAN, code.into_string())),
            Event::Text(text) | Event::InlineHtml(text) => spans.push((style, text.into_string())),
            _ => {}
        }
    }
    if let Some((_, last)) = spans.last_mut() {
        last.truncate(last.strip_suffix(AFTER).map_or(last.len(), str::len));
    }
    let mut line = Line::default();
    for (place, (style, text)) in spans.iter().enumerate() {
        line.push(*style, text.strip_prefix(BEFORE).filter(|_| place == 0).unwrap_or(text));
    }
    line
}

/// The latest place, at least `lookahead` bytes from the end, where `text` can be drawn in two parts.
pub(super) fn safe_cut(text: &str, lookahead: usize) -> usize {
    let limit = text.floor_char_boundary(text.len().saturating_sub(lookahead));
    let padded = padded(text);
    let (mut cut, mut span_end) = (None, 0);
    for (event, range) in Parser::new_ext(&padded, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        let (start, end) =
            (range.start.saturating_sub(BEFORE.len()), range.end.saturating_sub(BEFORE.len()));
        match event {
            Event::Start(Tag::Paragraph) => {}
            Event::Start(_) => span_end = span_end.max(end),
            Event::Text(_) if start >= span_end => {
                let space = text.get(start..end.min(limit)).and_then(|plain| plain.rfind(' '));
                cut = space.map(|space| start + space + 1).or(cut);
            }
            _ => {}
        }
    }
    // With no such place nearby, a span loses its style rather than the line its progress.
    cut.filter(|cut| limit - cut < lookahead).unwrap_or(limit)
}

fn padded(text: &str) -> String {
    // A carriage return would end the paragraph. This stands in for it at the same length.
    [BEFORE, &text.replace('\r', " "), AFTER].concat()
}
