//! Runs the built-in rules over a text.
//!
//! One pass looks for the rules' trigger words. Only a line that has one is looked at again, and
//! only by the rules that it triggered. No span crosses a line end, so a text gives the same spans
//! whole as line by line.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::private_key::KeyTracker;
use super::rules::{Finder, RULES, TOKEN_START};
use super::span::{Found, Span};
use super::triggers::TRIGGERS;

/// Which rules run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Everything,
    /// Only those that do not mangle source code.
    Code,
}

impl Mode {
    pub fn runs(self, spares_code: bool) -> bool {
        spares_code || self == Self::Everything
    }
}

/// Adds the secrets in `text` to `spans`. `key` carries a private key over from the text before.
pub(super) fn find(text: &[u8], mode: Mode, key: &mut KeyTracker, spans: &mut Vec<Span>) {
    let triggers = &*TRIGGERS;
    let mut start = 0;
    while start < text.len() {
        let mut first_trigger = 0;
        if !key.is_open() {
            let Some(hit) = triggers.first_in(&text[start..]) else { return };
            let skipped = &text[start..start + hit];
            let line_start = memchr::memrchr2(b'\n', b'\r', skipped).map_or(0, |end| end + 1);
            start += line_start;
            first_trigger = hit - line_start;
        }
        let rest = &text[start..];
        let line = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
        let triggered = triggers.rules_for(&line[first_trigger..]);
        for (index, rule) in RULES.iter().enumerate() {
            let is_due =
                triggered[index] || (key.is_open() && matches!(rule.finder, Finder::PrivateKey));
            if is_due && mode.runs(rule.spares_code) && rule.needs.is_none_or(|b| line.contains(&b))
            {
                run(index, line, key, &mut |range| {
                    spans.push(Span::secret(range, rule.kind).shifted(start));
                });
            }
        }
        start += line.len() + 1;
    }
}

/// Compiles a built-in pattern, which matches bytes and knows only ASCII classes.
#[expect(clippy::expect_used, reason = "the patterns are constants, and tests run each")]
pub(super) fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a built-in pattern is valid")
}

fn run(index: usize, line: &[u8], key: &mut KeyTracker, found: Found<'_>) {
    static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    let (regex, is_secret): (_, fn(&str) -> bool) = match RULES[index].finder {
        Finder::PrivateKey => return key.find(line, found),
        Finder::Assignment(find) => return find(line, found),
        Finder::Token(pattern, is_secret) => (
            COMPILED[index].get_or_init(|| compile(&format!("{TOKEN_START}({pattern})"))),
            is_secret,
        ),
        Finder::After(lead, value, is_secret) => {
            (COMPILED[index].get_or_init(|| compile(&format!("{lead}{value}"))), is_secret)
        }
    };
    // Most triggered lines hold no secret, and this test allocates nothing.
    if !regex.is_match(line) {
        return;
    }
    for value in regex.captures_iter(line).filter_map(|groups| groups.get(1)) {
        if is_secret(&String::from_utf8_lossy(value.as_bytes())) {
            found(value.range());
        }
    }
}
