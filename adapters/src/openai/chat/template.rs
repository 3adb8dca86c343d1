//! A shortcut for the bulk of a stream: chunks that differ only in their text.
//!
//! Swapping one JSON string for another changes nothing else about a document, so such a chunk
//! needs two comparisons in place of a parse.

use serde_json::from_str;

use super::chunk::Chunk;
use crate::openai::loose::Loose;

/// The bytes around the string of a chunk that carried text and nothing else.
pub(super) struct Template {
    before: String,
    after: String,
}

impl Template {
    /// The template of `json`, which was parsed as `chunk`, if it has one.
    pub(super) fn of(json: &str, chunk: &Chunk<'_>) -> Option<Self> {
        let choice = chunk.choices.object()?;
        let delta = choice.delta.object()?;
        let others = [
            &choice.finish_reason,
            &choice.native_finish_reason,
            &delta.refusal,
            &delta.reasoning,
            &delta.reasoning_content,
        ];
        let only_text = others.iter().all(|field| field.text().is_empty())
            && delta.tool_calls.object().is_none()
            && delta.reasoning_details.object().is_none()
            && delta.extra_content.is_none()
            && chunk.usage.object().is_none();
        let text = delta.content.text();
        if !only_text || text.is_empty() {
            return None;
        }
        // Text without escapes is borrowed from `json`, so its address gives its place there.
        let start = text.as_ptr().addr().checked_sub(json.as_ptr().addr())?;
        let before = json.get(..start)?.strip_suffix('"')?;
        let after = json.get(start + text.len()..)?.strip_prefix('"')?;
        Some(Self { before: before.to_owned(), after: after.to_owned() })
    }

    /// The string in `json`, if that is all that differs from the template.
    pub(super) fn fill<'a>(&self, json: &'a str) -> Option<Loose<'a>> {
        let middle = json.strip_prefix(&self.before)?.strip_suffix(&self.after)?;
        from_str(middle).ok().filter(|value| matches!(value, Loose::Text(_)))
    }
}
