//! Finding words in a session's title, messages and replies.

use std::collections::BTreeSet;

use super::SessionState;
use crate::client::{Error, ErrorKind, RowKind};

const QUERY_WORDS: usize = 16;
/// Only so much of a word counts.
const WORD_CHARS: usize = 40;
/// How much of a line is shown before its first match, and in all.
const EXCERPT_CHARS: (usize, usize) = (40, 160);

/// Words, each of which must begin a word of the session, in any letter case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Query(Vec<String>);

impl Query {
    pub fn parse(typed: &str) -> Result<Self, Error> {
        let typed = lower(typed);
        let found: Vec<String> = words(&typed).take(QUERY_WORDS + 1).map(str::to_owned).collect();
        match found.len() {
            0 => Err(Error::new(ErrorKind::InvalidParams, "the search has no letter or digit")),
            1..=QUERY_WORDS => Ok(Self(found)),
            _ => Err(Error::new(
                ErrorKind::TooLarge,
                format!("a search has up to {QUERY_WORDS} words"),
            )),
        }
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    /// A bit for each word that `text`, which is in lower case, has.
    fn found_in(&self, text: &str) -> u32 {
        let has = |wanted: &String| {
            text.contains(wanted.as_str()) && words(text).any(|word| word.starts_with(wanted))
        };
        self.0.iter().enumerate().filter(|(_, word)| has(word)).map(|(at, _)| 1 << at).sum()
    }

    fn excerpt(&self, line: &str) -> String {
        let (line, (before, most)) = (line.trim(), EXCERPT_CHARS);
        let lowered = lower(line);
        let first = self.0.iter().filter_map(|word| lowered.find(word)).min().unwrap_or(0);
        let is_long = line.chars().nth(most).is_some();
        let skipped =
            lowered[..first].chars().count().saturating_sub(before) * usize::from(is_long);
        let mut chars = line.chars().skip(skipped);
        let shown: String = chars.by_ref().take(most).collect();
        let mark = |is_cut: bool| if is_cut { "…" } else { "" };
        format!("{}{shown}{}", mark(skipped > 0), mark(chars.next().is_some()))
    }
}

impl SessionState {
    /// If the session has all the words, the line that has the most. It needs its whole past.
    pub fn matching_line(&self, query: &Query) -> Option<String> {
        let (mut all, mut best) = (0, (0, ""));
        for text in self.searchable().filter(|text| query.found_in(&lower(text)) != 0) {
            for line in text.lines() {
                let found = query.found_in(&lower(line));
                all |= found;
                if found.count_ones() > best.0 {
                    best = (found.count_ones(), line);
                }
            }
        }
        (all.count_ones() as usize == query.0.len()).then(|| query.excerpt(best.1))
    }

    /// Every word that a search could find, for an index.
    pub fn words(&self) -> Vec<String> {
        let mut all = BTreeSet::new();
        for text in self.searchable().map(lower) {
            all.extend(words(&text).map(str::to_owned));
        }
        all.into_iter().collect()
    }

    fn searchable(&self) -> impl Iterator<Item = &str> {
        let rows = self.transcript.rows.values();
        let said = rows.filter(|row| matches!(row.kind, RowKind::User | RowKind::Assistant));
        said.map(|row| row.text.as_str()).chain(self.title.as_deref())
    }
}

/// A Greek word's last letter has a form of its own, which the start of a longer word lacks.
fn lower(text: &str) -> String {
    let text = text.to_lowercase();
    if text.contains('ς') { text.replace('ς', "σ") } else { text }
}

/// Runs of letters and digits. In a script that has no spaces, each character is a word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let stands_alone = |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}');
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(char::is_alphanumeric)?..];
        let end = match rest.chars().next().filter(|first| stands_alone(*first)) {
            Some(first) => first.len_utf8(),
            None => {
                rest.find(|c: char| !c.is_alphanumeric() || stands_alone(c)).unwrap_or(rest.len())
            }
        };
        let word;
        (word, rest) = rest.split_at(end);
        Some(word.char_indices().nth(WORD_CHARS).map_or(word, |(end, _)| &word[..end]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_by_its_start_in_any_case_and_script() {
        for (typed, text, is_found) in [
            ("PLUM", "Two plums.", true),
            ("lum", "Two plums.", false),
            ("snake_case", "a snake-case name", true),
            ("ΟΔΟΣ", "οδοστρωτήρας", true),
            ("緑茶", "今日は緑茶を飲む", true),
            ("rust", "これはRustです", true),
            (&("a".repeat(39) + "b"), &"a".repeat(50), false),
            (&("a".repeat(40) + "b"), &"a".repeat(50), true),
        ] {
            let query = Query::parse(typed).unwrap();
            let found = query.found_in(&lower(text)).count_ones() as usize;
            assert_eq!(found == query.words().len(), is_found, "{typed}");
        }
        assert!(Query::parse(" '&! ").is_err() && Query::parse(&"a ".repeat(17)).is_err());
    }

    #[test]
    fn a_long_line_is_shown_around_its_match() {
        let line = format!("{} plum {}", "é".repeat(500), "z".repeat(500));
        let shown = Query::parse("plum").unwrap().excerpt(&line);
        assert!(shown.starts_with("…é") && shown.contains(" plum ") && shown.ends_with("z…"));
    }
}
