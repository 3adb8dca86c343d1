//! Breaks a paragraph between words, as it arrives.

use unicode_width::UnicodeWidthStr;

use super::{Line, PLAIN, Style};

#[derive(Clone)]
pub(in crate::cli::repl) struct Wrapper {
    indent: Line,
    row: Line,
    row_width: usize,
    has_words: bool,
    /// The spaces before the word, which a break drops.
    gap: (Style, usize),
    word: Line,
    word_width: usize,
}

impl Wrapper {
    /// The first row begins with `lead`, and the others with `indent`.
    pub fn new(lead: Line, indent: Line) -> Self {
        let (row_width, word) = (lead.width(), Line::default());
        Self {
            indent,
            row: lead,
            row_width,
            has_words: false,
            gap: (PLAIN, 0),
            word,
            word_width: 0,
        }
    }

    /// Adds `text`, and moves the rows that it fills to `out`.
    pub fn feed(&mut self, text: &Line, width: usize, out: &mut Vec<Line>) {
        let room = width.saturating_sub(self.indent.width());
        for (style, glyph) in text.glyphs() {
            // Scripts of wide characters have no spaces, and break anywhere.
            if glyph == " " || glyph.width() > 1 || self.word_width + glyph.width() > room {
                self.place_word(width, out);
            }
            if glyph == " " {
                self.gap = (style, self.gap.1 + 1);
            } else {
                self.word.extend(style, glyph);
                self.word_width += glyph.width();
            }
        }
    }

    pub fn finish(mut self, width: usize, out: &mut Vec<Line>) {
        self.place_word(width, out);
        out.push(self.row);
    }

    fn place_word(&mut self, width: usize, out: &mut Vec<Line>) {
        if self.word.is_empty() {
            return;
        }
        let (style, mut spaces) = std::mem::take(&mut self.gap);
        if self.has_words && self.row_width + spaces + self.word_width > width {
            out.push(std::mem::replace(&mut self.row, self.indent.clone()));
            (self.row_width, spaces) = (self.indent.width(), 0);
        }
        self.row.extend(style, &" ".repeat(spaces));
        self.row.append(&std::mem::take(&mut self.word));
        self.row_width += spaces + std::mem::take(&mut self.word_width);
        self.has_words = true;
    }
}
