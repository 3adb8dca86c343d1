//! Markdown, drawn as it streams. A line that has scrolled away cannot change, so each is judged
//! alone, and the work for a frame never grows with the reply.

mod block;
mod code;
mod inline;
mod table;

use self::block::{CodeFence, Lead};
use self::code::Highlighter;
use super::text::{DIM, Line, Style, Wrapper};

/// An unfinished line is drawn for good up to this many bytes from its end, where no span is open.
const LOOKAHEAD: usize = 200;
/// The same for a line of code or of a table, which a break would spoil.
const LONGEST_RIGID_LINE: usize = 4096;
const TABLE_ROWS: usize = 200;

#[derive(Clone)]
pub(super) struct Markdown {
    base: Style,
    /// The part of the current line that is not yet drawn.
    pending: String,
    /// The part that is, if it is long.
    begun: Option<(Wrapper, Style)>,
    fence: Option<(CodeFence, Highlighter)>,
    table: Vec<String>,
    has_drawn: bool,
    owes_blank: bool,
}

impl Markdown {
    pub fn new(base: Style) -> Self {
        let (pending, table) = (String::new(), Vec::new());
        Self { base, pending, begun: None, fence: None, table, has_drawn: false, owes_blank: false }
    }

    /// Adds `text`, and moves the lines that it settles to `out`.
    pub fn push(&mut self, text: &str, width: usize, out: &mut Vec<Line>) {
        for piece in text.split_inclusive('\n') {
            self.pending.push_str(piece.trim_end_matches('\n'));
            if piece.ends_with('\n') {
                self.end_line(width, out);
            }
        }
        self.relieve(width, out);
    }

    pub fn finish(mut self, width: usize, out: &mut Vec<Line>) {
        if !self.pending.is_empty() || self.begun.is_some() {
            self.end_line(width, out);
        }
        self.end_table(width, out);
    }

    /// The unsettled lines, as they would be if the text ended here.
    pub fn preview(&self, width: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        self.clone().finish(width, &mut lines);
        lines
    }

    fn end_line(&mut self, width: usize, out: &mut Vec<Line>) {
        let line = std::mem::take(&mut self.pending);
        let line = line.trim_end_matches('\r');
        if let Some((fence, highlighter)) = &mut self.fence {
            return out.push(match fence.code(line) {
                Some(code) => highlighter.line(code, self.base),
                None => {
                    self.fence = None;
                    Line::new(DIM, "──")
                }
            });
        }
        if self.begun.is_none() {
            if is_table_row(line) {
                self.table.push(line.to_owned());
                if self.table.len() == TABLE_ROWS {
                    self.end_table(width, out);
                }
                return;
            }
            self.end_table(width, out);
            if line.trim().is_empty() {
                self.owes_blank = self.has_drawn;
                return;
            } else if let Some((fence, language)) = CodeFence::opened_by(line) {
                self.fence = Some((fence, Highlighter::of(language)));
                return self.draw([Line::new(DIM, format!("── {language}").trim_end())], out);
            } else if block::is_rule(line) {
                return self.draw([Line::new(DIM, &"─".repeat(width.min(24)))], out);
            }
        }
        self.feed(line, width, out);
        if let Some((wrapper, _)) = self.begun.take() {
            wrapper.finish(width, out);
        }
    }

    /// Draws the start of a line that is getting long.
    fn relieve(&mut self, width: usize, out: &mut Vec<Line>) {
        let is_rigid =
            self.fence.is_some() || (self.begun.is_none() && is_table_row(&self.pending));
        if self.pending.len() <= if is_rigid { LONGEST_RIGID_LINE } else { 2 * LOOKAHEAD } {
            return;
        }
        if self.fence.is_some() {
            return self.end_line(width, out);
        }
        let rest = self.pending.split_off(inline::safe_cut(&self.pending, LOOKAHEAD));
        let head = std::mem::replace(&mut self.pending, rest);
        self.end_table(width, out);
        self.feed(&head, width, out);
    }

    fn feed(&mut self, mut text: &str, width: usize, out: &mut Vec<Line>) {
        if self.begun.is_none() {
            let Lead { first, later, style, rest } = Lead::of(text, self.base, width);
            (self.begun, text) = (Some((Wrapper::new(first, later), style)), rest);
            self.draw([], out);
        }
        if let Some((wrapper, style)) = &mut self.begun {
            wrapper.feed(&inline::render(text, *style), width, out);
        }
    }

    fn end_table(&mut self, width: usize, out: &mut Vec<Line>) {
        if !self.table.is_empty() {
            let rows = table::render(&std::mem::take(&mut self.table), self.base, width);
            self.draw(rows, out);
        }
    }

    fn draw(&mut self, lines: impl IntoIterator<Item = Line>, out: &mut Vec<Line>) {
        out.extend(std::mem::take(&mut self.owes_blank).then(Line::default));
        out.extend(lines);
        self.has_drawn = true;
    }
}

fn is_table_row(line: &str) -> bool {
    line.trim_start().starts_with('|')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::repl::text::{PLAIN, shown};

    fn drawn(text: &str, chunk: usize, width: usize) -> String {
        let (mut markdown, mut lines) = (Markdown::new(PLAIN), Vec::new());
        for chars in text.chars().collect::<Vec<char>>().chunks(chunk) {
            markdown.push(&chars.iter().collect::<String>(), width, &mut lines);
            assert!(markdown.preview(width).len() < 20);
        }
        markdown.finish(width, &mut lines);
        shown(&lines)
    }

    #[test]
    fn each_kind_of_line_is_drawn_the_same_however_it_arrives() {
        let text = "\n## A *title*\r\n\n\n- a **bold** item that is long enough to wrap\n  2. `a*b*` \
                    and snake_case_name\n> see [this](http://a.b) <b>&#27;[2J\n---\n  ```rust\n  # a * b\n\n  \
                    ```\n| 茶 | n |\n|---|--:|\n| green | 2 |\n3 * 4 ~~no~~ \\*";
        let expected = "<1>A </><1;3>title</>\n\n• a <1>bold</> item that is long\n  enough to wrap\n  \
                        2. <36>a*b*</> and snake_case_name\n<2>│ </>see <4>this</><2> (http://a.b)</>\n\
                        <2>│ </><b>␛[2J\n<2>────────────────────────</>\n<2>── rust</>\n# a * b\n\n\
                        <2>──</>\n<1>茶</>     <1>n</>\n<2>─────  ─</>\ngreen  2\n3 * 4 <9>no</> *\n";
        for chunk in [1, 7, 1000] {
            assert_eq!(drawn(text, chunk, 30), expected);
        }
    }

    #[test]
    fn a_wide_table_wraps_within_its_columns_and_keeps_their_alignment() {
        let text = "| tea | note | n |\n|:-:|---|--:|\n| a | mild and rather sweet | 100 |\n| green | b | 2 |";
        let expected = " <1>tea</>   <1>note</>            <1>n</>\n<2>─────  ────────────  ───</>\n  a    \
                        mild and      100\n       rather sweet\ngreen  b               2\n";
        assert_eq!(drawn(text, 1000, 24), expected);
    }

    #[test]
    fn a_line_with_no_end_is_drawn_as_it_grows_and_keeps_its_spans() {
        for unit in ["some **bold words** - # here ", "茶葉", "x"] {
            let text = unit.repeat(900);
            let whole = drawn(&format!("{text}\n"), usize::MAX, 40);
            assert!(!whole.contains('*'));
            for chunk in [1, 50, 700] {
                assert_eq!(drawn(&text, chunk, 40), whole);
            }
        }
    }
}
