//! What the start of a line makes of it.

use crate::cli::repl::text::{BOLD, DIM, Line, PLAIN, Style};

/// An open block of code.
#[derive(Clone)]
pub(super) struct CodeFence {
    marks: String,
    indent: usize,
}

/// The marks before a line's text.
pub(super) struct Lead<'a> {
    pub first: Line,
    /// What its further rows begin with.
    pub later: Line,
    pub style: Style,
    pub rest: &'a str,
}

impl CodeFence {
    /// The fence that `line` opens, and the language that it names.
    pub fn opened_by(line: &str) -> Option<(Self, &str)> {
        let text = line.trim_start();
        let mark = text.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let (marks, language) = text.split_at(text.len() - text.trim_start_matches(mark).len());
        let fence = Self { marks: marks.to_owned(), indent: line.len() - text.len() };
        (marks.len() >= 3 && !language.contains('`')).then_some((fence, language.trim()))
    }

    /// The code on `line`, or `None` if it closes the fence.
    pub fn code<'a>(&self, line: &'a str) -> Option<&'a str> {
        let text = line.trim();
        if text.starts_with(&self.marks) && text.chars().all(|c| self.marks.starts_with(c)) {
            return None;
        }
        let spaces = line.len() - line.trim_start_matches(' ').len();
        line.get(spaces.min(self.indent)..)
    }
}

impl<'a> Lead<'a> {
    pub fn of(line: &'a str, base: Style, width: usize) -> Self {
        let (mut first, mut rest) = (Line::default(), line);
        while let Some(quoted) =
            rest.trim_start().strip_prefix('>').filter(|_| first.width() < width / 4)
        {
            first.push(DIM, "│ ");
            rest = quoted.strip_prefix(' ').unwrap_or(quoted);
        }
        let text = rest.trim_start_matches([' ', '\t']);
        let indent = Line::new(PLAIN, rest.strip_suffix(text).unwrap_or_default()).width();
        first.push(PLAIN, &" ".repeat(indent.min(width / 2)));
        let mut later = first.clone();
        let (word, after) = text.split_once(' ').unwrap_or_default();
        let number = word.strip_suffix(['.', ')']).filter(|digits| (1..10).contains(&digits.len()));
        let marker = match word {
            "#" | "##" | "###" | "####" | "#####" | "######" => {
                return Self { first, later, style: base | BOLD, rest: after.trim_start() };
            }
            "-" | "*" | "+" => "•",
            _ if number.is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_digit())) => word,
            _ => return Self { first, later, style: base, rest: text },
        };
        first.push(base, &format!("{marker} "));
        later.push(PLAIN, &" ".repeat(marker.chars().count() + 1));
        Self { first, later, style: base, rest: after.trim_start() }
    }
}

pub(super) fn is_rule(line: &str) -> bool {
    let marks = || line.chars().filter(|c| !c.is_whitespace());
    ['-', '*', '_'].into_iter().any(|mark| marks().all(|c| c == mark)) && marks().count() >= 3
}
