//! The exact values of configured keys.

use std::sync::OnceLock;

use regex::bytes::Regex;

use super::span::Span;

const MIN_CHARS: usize = 8;
const MIN_CHARS_IF_NOT_A_WORD: usize = 6;
const MAX_PATTERN_BYTES: usize = 4096;

/// One value. It has no `Debug`, and neither may its pattern be printed.
pub(super) struct ConfiguredSecret {
    value: String,
    /// Its longest run of letters and digits, which every spelling has.
    fixed_part: String,
    /// `None` for a very long value, which is found only as written.
    spellings: OnceLock<Option<Regex>>,
    /// Matches any start of a spelling at the end of a text.
    beginnings: OnceLock<Option<Regex>>,
}

impl ConfiguredSecret {
    /// `None` if `value` is too short to tell from ordinary text.
    pub fn new(value: &str) -> Option<Self> {
        let value = value.trim();
        let is_word = value.chars().all(char::is_alphabetic);
        let needed = if is_word { MIN_CHARS } else { MIN_CHARS_IF_NOT_A_WORD };
        let runs = value.split(|ch: char| !ch.is_ascii_alphanumeric());
        (value.chars().count() >= needed).then(|| Self {
            value: value.to_owned(),
            fixed_part: runs.max_by_key(|run| run.len()).unwrap_or_default().to_owned(),
            spellings: OnceLock::new(),
            beginnings: OnceLock::new(),
        })
    }

    pub fn find(&self, text: &[u8], spans: &mut Vec<Span>) {
        if memchr::memmem::find(text, self.fixed_part.as_bytes()).is_none() {
            return;
        }
        let span = |range| Span::secret(range, "configured-key");
        match self.spellings.get_or_init(|| self.compile(spellings, "")) {
            Some(regex) => spans.extend(regex.find_iter(text).map(|found| span(found.range()))),
            None => spans.extend(
                memchr::memmem::find_iter(text, &self.value)
                    .map(|start| span(start..start + self.value.len())),
            ),
        }
    }

    /// Where `line` ends in what may become this value. For a very long value, that is anywhere.
    pub fn possible_start(&self, line: &[u8]) -> usize {
        let or_the_end = |ch: char| match ch.is_ascii_alphanumeric() {
            true => format!("(?:{ch}|$)"),
            false => format!(r"(?:{}|(?:[\\%][\\%u[:xdigit:]]*)?$)", spellings(ch)),
        };
        let beginnings = self.beginnings.get_or_init(|| self.compile(or_the_end, "$"));
        beginnings.as_ref().and_then(|regex| regex.find(line)).map_or(0, |found| found.start())
    }

    fn compile(&self, pattern_for: impl Fn(char) -> String, end: &str) -> Option<Regex> {
        let value = Some(&self.value).filter(|value| value.len() <= MAX_PATTERN_BYTES)?;
        Regex::new(&(value.chars().map(pattern_for).collect::<String>() + end)).ok()
    }
}

/// A pattern for `ch` however it is escaped. Encoders differ in which characters they escape, so
/// each character is free to choose.
fn spellings(ch: char) -> String {
    if ch.is_ascii_alphanumeric() {
        return ch.to_string();
    }
    let plain = regex::escape(&ch.to_string());
    let percent: String = ch.to_string().bytes().map(|b| format!("%(?:25)?{b:02x}")).collect();
    let json: String =
        ch.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\{{1,4}}u{unit:04x}")).collect();
    let short = match ch {
        ' ' => r"|\+",
        '\t' => r"|\\{1,4}t",
        _ => "",
    };
    format!(r"(?:(?i-u:{percent}|{json})|\\{{0,7}}{plain}{short})")
}
