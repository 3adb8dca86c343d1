//! A shortcut for the bulk of a stream: events that differ only in their text, and in the random
//! padding that hides its length.
//!
//! Swapping one JSON string for another changes nothing else about a document, so such an event
//! needs a few comparisons in place of a parse.

use serde_json::from_str;

use crate::shared::lenient_json::LenientJson;

/// The bytes around the string of an event that carried text and nothing else.
pub(crate) struct Template {
    before: String,
    /// Up to the end, or else up to the padding.
    after: String,
    after_padding: Option<String>,
    is_padding: fn(char) -> bool,
}

impl Template {
    /// For `json`, from which the string `text` was parsed. `padding` is a later slice of it, in
    /// whose place any characters that pass `is_padding` mean nothing.
    pub(crate) fn of(
        json: &str,
        text: &str,
        padding: &str,
        is_padding: fn(char) -> bool,
    ) -> Option<Self> {
        let (before, after) = around(json, text).filter(|_| !text.is_empty())?;
        let (before, after) = (before.strip_suffix('"')?.to_owned(), after.strip_prefix('"')?);
        let (after, after_padding) = match around(after, padding) {
            Some((between, rest)) => (between, Some(rest.to_owned())),
            None => (after, None),
        };
        Some(Self { before, after: after.to_owned(), after_padding, is_padding })
    }

    /// The text in `json`, if only that and the padding differ from the template.
    pub(crate) fn fill<'a>(&self, json: &'a str) -> Option<LenientJson<'a>> {
        let mut rest = json.strip_prefix(&self.before)?;
        if let Some(end) = &self.after_padding {
            rest = rest.strip_suffix(end)?.trim_end_matches(self.is_padding);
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
        format!(r#"["{text}","{padding}"]"#)
    }

    #[test]
    fn only_the_text_and_the_padding_may_differ() {
        for first in [padded("a", "Zx9"), padded("a", "")] {
            let [text, padding] = from_str(&first).unwrap();
            let template = Template::of(&first, text, padding, char::is_alphanumeric).unwrap();
            let fill = |json: String| template.fill(&json).map(|text| text.text().to_owned());
            assert_eq!(fill(padded("b\\n", "q")), Some("b\n".into()));
            assert_eq!(fill(padded("c", "")), Some("c".into()));
            assert_eq!(fill(padded("d", r#"q","no"#)), None);
            assert_eq!(fill(padded(r#"e","no"#, "q")), None);
            assert_eq!(fill(padded("f", "q\\")), None);
            assert_eq!(fill(padded("g\\", "q")), None);
            assert_eq!(fill(padded("h\n", "q")), None);
        }
    }
}
