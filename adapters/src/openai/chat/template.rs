//! A shortcut for the bulk of a stream: chunks that differ only in their text, and in the random
//! `obfuscation` that OpenAI pads them with.
//!
//! Swapping one JSON string for another changes nothing else about a document, so such a chunk
//! needs a few comparisons in place of a parse.

use serde_json::from_str;

use super::chunk::Chunk;
use crate::shared::lenient_json::LenientJson;

/// The bytes around the string of a chunk that carried text and nothing else.
pub(super) struct Template {
    before: String,
    /// Up to the end, or else up to the characters of the padding.
    after: String,
    after_padding: Option<String>,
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
        let (before, after) = around(json, text)?;
        let (before, after) = (before.strip_suffix('"')?, after.strip_prefix('"')?);
        let (after, after_padding) = match around(after, chunk.obfuscation.text()) {
            Some((between, rest)) => (between, Some(rest.to_owned())),
            None => (after, None),
        };
        Some(Self { before: before.to_owned(), after: after.to_owned(), after_padding })
    }

    /// The text in `json`, if only that and the padding differ from the template.
    pub(super) fn fill<'a>(&self, json: &'a str) -> Option<LenientJson<'a>> {
        let mut rest = json.strip_prefix(&self.before)?;
        if let Some(end) = &self.after_padding {
            rest = rest.strip_suffix(end)?.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
        }
        let string = rest.strip_suffix(&self.after)?;
        let text = string.strip_prefix('"')?.strip_suffix('"')?;
        if text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
            return Some(LenientJson::Text(text.into()));
        }
        from_str(string).ok()
    }
}

/// What stands before and after `part`, if it is a slice of `json`, as a string without escapes is.
fn around<'a>(json: &'a str, part: &str) -> Option<(&'a str, &'a str)> {
    let start = part.as_ptr().addr().checked_sub(json.as_ptr().addr())?;
    Some((json.get(..start)?, json.get(start + part.len()..)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn padded(text: &str, padding: &str) -> String {
        format!(r#"{{"choices":[{{"delta":{{"content":"{text}"}}}}],"obfuscation":"{padding}"}}"#)
    }

    #[test]
    fn only_the_text_and_the_padding_may_differ() {
        for first in [padded("a", "Zx9"), padded("a", "")] {
            let template = Template::of(&first, &from_str(&first).unwrap()).unwrap();
            let fill = |json: String| template.fill(&json).map(|text| text.text().to_owned());
            assert_eq!(fill(padded("b\\n", "q")), Some("b\n".into()));
            assert_eq!(fill(padded("c", "")), Some("c".into()));
            assert_eq!(fill(padded("d", r#"q","error":"no"#)), None);
            assert_eq!(fill(padded(r#"e","refusal":"no"#, "q")), None);
            assert_eq!(fill(padded("f", "q\\")), None);
            assert_eq!(fill(padded("g\\", "q")), None);
            assert_eq!(fill(padded("h\n", "q")), None);
        }
    }
}
