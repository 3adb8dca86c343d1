//! Colours for a block of code, a line at a time. It knows only what most languages have in common.

use crate::cli::repl::text::{CYAN, DIM, GREEN, Line, MAGENTA, PLAIN, RED, Style, YELLOW};

const KEYWORDS: &str = "and as async await break case catch class const continue def default defer do \
    done elif else end enum esac except export extends false False fi finally fn for from func \
    function if impl import in interface is lambda let loop match mod mut new nil None not null or \
    package private pub public raise return self static struct switch then this throw trait true True \
    try type use var void where while with yield AND AS BY CREATE DELETE FROM GROUP INSERT INTO JOIN \
    LIMIT NOT NULL ON OR ORDER SELECT SET TABLE UPDATE VALUES WHERE";

/// Languages, with what begins a comment in them and what begins a string.
const SYNTAXES: [(&str, &str, &str); 4] = [
    ("rust rs", "//", "\""),
    (
        "c cpp c++ cs csharp css dart go java javascript js json jsonc jsx kotlin php scala swift ts tsx typescript zig",
        "//",
        "\"'`",
    ),
    (
        "bash dockerfile elixir fish make makefile perl py python r rb ruby sh shell toml yaml yml zsh",
        "#",
        "\"'",
    ),
    ("haskell lua sql", "--", "\"'"),
];

#[derive(Clone)]
pub(super) enum Highlighter {
    Unknown,
    Diff,
    Code { comment: &'static str, quotes: &'static str, is_in_comment: bool },
}

impl Highlighter {
    /// For what follows a fence's marks, such as `rust,ignore`.
    pub fn of(info: &str) -> Self {
        let name = info.split([' ', ',', '{']).next().unwrap_or_default().to_lowercase();
        match SYNTAXES.iter().find(|(names, ..)| names.split(' ').any(|known| known == name)) {
            Some(&(_, comment, quotes)) => Self::Code { comment, quotes, is_in_comment: false },
            None if name == "diff" || name == "patch" => Self::Diff,
            None => Self::Unknown,
        }
    }

    pub fn line(&mut self, mut rest: &str, base: Style) -> Line {
        let mut line = Line::default();
        while !rest.is_empty() {
            let (style, length) = self.next_token(rest);
            let token;
            (token, rest) = rest.split_at(length);
            line.push(base | style, token);
        }
        line
    }

    fn next_token(&mut self, text: &str) -> (Style, usize) {
        let first = text.chars().next().unwrap_or_default();
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let (comment, quotes, is_in_comment) = match (self, first) {
            (Self::Code { comment, quotes, is_in_comment }, _) => {
                (*comment, *quotes, is_in_comment)
            }
            (Self::Diff, '+') => return (GREEN, text.len()),
            (Self::Diff, '-') => return (RED, text.len()),
            (Self::Unknown, _) | (Self::Diff, '@') => return (CYAN, text.len()),
            (Self::Diff, _) => return (PLAIN, text.len()),
        };
        if *is_in_comment || (comment == "//" && text.starts_with("/*")) {
            let end = text.find("*/");
            *is_in_comment = end.is_none();
            (DIM, end.map_or(text.len(), |end| end + 2))
        } else if text.starts_with(comment) {
            (DIM, text.len())
        } else if quotes.contains(first) {
            let mut is_escaped = false;
            let closes = |c: char| {
                let was_escaped = is_escaped;
                is_escaped = c == '\\' && !was_escaped;
                c == first && !was_escaped
            };
            text[1..].find(closes).map_or((PLAIN, 1), |end| (GREEN, end + 2))
        } else if is_word(first) {
            let word = text.split(|c| !is_word(c)).next().unwrap_or(text);
            let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword == word);
            let style = if is_keyword { MAGENTA } else { PLAIN };
            (if first.is_ascii_digit() { YELLOW } else { style }, word.len())
        } else {
            (PLAIN, first.len_utf8())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::repl::text::shown;

    fn drawn(language: &str, code: &str) -> String {
        let mut highlighter = Highlighter::of(language);
        shown(&code.lines().map(|line| highlighter.line(line, PLAIN)).collect::<Vec<Line>>())
    }

    #[test]
    fn keywords_strings_numbers_comments_and_changes_have_colours() {
        assert_eq!(
            drawn("Rust,ignore", "let é1 = \"a\\\"//\" + 2; /* b\nc */ &'d"),
            "<35>let</> é1 = <32>\"a\\\"//\"</> + <33>2</>; <2>/* b</>\n<2>c */</> &'d\n"
        );
        assert_eq!(drawn("diff", "@@\n-a\n+b\n c"), "<36>@@</>\n<31>-a</>\n<32>+b</>\n c\n");
    }
}
