//! Styled lines. Text enters one only through [`Line::push`], which leaves no control character but tabs.

use std::ops::BitOr;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::cli::terminal::push_inert;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Style(u16);

pub(super) const PLAIN: Style = Style(0);
pub(super) const BOLD: Style = Style(1);
pub(super) const DIM: Style = Style(1 << 1);
pub(super) const ITALIC: Style = Style(1 << 2);
pub(super) const UNDERLINE: Style = Style(1 << 3);
pub(super) const STRIKE: Style = Style(1 << 4);
pub(super) const RED: Style = Style(1 << 5);
pub(super) const GREEN: Style = Style(1 << 6);
pub(super) const YELLOW: Style = Style(1 << 7);
pub(super) const CYAN: Style = Style(1 << 8);
pub(super) const MAGENTA: Style = Style(1 << 9);

/// The terminal's code for each bit of a style. The colours come last.
const CODES: [&str; 10] = ["1", "2", "3", "4", "9", "31", "32", "33", "36", "35"];

/// What the output can show.
#[derive(Clone, Copy)]
pub(super) enum Palette {
    Colour,
    Monochrome,
    Bare,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Line(Vec<(Style, String)>);

impl BitOr for Style {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Line {
    pub fn new(style: Style, text: &str) -> Self {
        Self::default().and(style, text)
    }

    #[must_use]
    pub fn and(mut self, style: Style, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub fn push(&mut self, style: Style, text: &str) {
        let mut inert = String::new();
        push_inert(&mut inert, text, false);
        self.extend(style, &inert.replace('\n', " ⏎ "));
    }

    pub fn append(&mut self, other: &Self) {
        other.0.iter().for_each(|(style, text)| self.extend(*style, text));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn width(&self) -> usize {
        self.glyphs().map(|(_, glyph)| glyph.width()).sum()
    }

    /// The rows that it fills, broken anywhere.
    pub fn rows(&self, width: usize) -> Vec<Self> {
        let (mut rows, mut row, mut used) = (Vec::new(), Self::default(), 0);
        for (style, glyph) in self.glyphs() {
            if used + glyph.width() > width && used > 0 {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            used += glyph.width();
            row.extend(style, glyph);
        }
        rows.push(row);
        rows
    }

    /// The rows that it fills, broken between words. Those after the first begin with `indent` spaces.
    pub fn wrapped(&self, width: usize, indent: usize) -> Vec<Self> {
        let mut wrapper = Wrapper::new(Self::default(), Self::new(PLAIN, &" ".repeat(indent)));
        let mut rows = Vec::new();
        wrapper.feed(self, width, &mut rows);
        wrapper.finish(width, &mut rows);
        rows
    }

    /// As much as fits in one row.
    #[must_use]
    pub fn clipped(self, width: usize) -> Self {
        let (mut head, mut used) = (Self::default(), 0);
        let mut glyphs = self.glyphs().peekable();
        while let Some((style, glyph)) = glyphs.next() {
            used += glyph.width();
            if used + usize::from(glyphs.peek().is_some()) > width {
                return head.and(DIM, "…");
            }
            head.extend(style, glyph);
        }
        head
    }

    pub fn write(&self, palette: Palette, out: &mut String) {
        let shown = match palette {
            Palette::Colour => u16::MAX,
            Palette::Monochrome => RED.0 - 1,
            Palette::Bare => 0,
        };
        for (style, text) in &self.0 {
            let is_set = |(bit, _): &(usize, &str)| style.0 & shown & (1 << bit) != 0;
            let codes: Vec<&str> =
                CODES.into_iter().enumerate().filter(is_set).map(|c| c.1).collect();
            match codes.is_empty() {
                true => out.push_str(text),
                false => out.extend(["\x1b[", &codes.join(";"), "m", text, "\x1b[m"]),
            }
        }
    }

    /// A tab stays one only in a line that is printed as it is, and so can be copied exactly.
    fn glyphs(&self) -> impl Iterator<Item = (Style, &str)> {
        let spaced = |glyph| if glyph == "\t" { "    " } else { glyph };
        self.0.iter().flat_map(move |(style, text)| {
            text.graphemes(true).map(move |glyph| (*style, spaced(glyph)))
        })
    }

    fn extend(&mut self, style: Style, inert: &str) {
        match self.0.last_mut() {
            _ if inert.is_empty() => {}
            Some((last, text)) if *last == style => text.push_str(inert),
            _ => self.0.push((style, inert.to_owned())),
        }
    }
}

/// Breaks a paragraph between words, as it arrives.
#[derive(Clone)]
pub(super) struct Wrapper {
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

/// The lines as plain text, with emphasis as `<codes>text</>`.
#[cfg(test)]
pub(super) fn shown(lines: &[Line]) -> String {
    let mut text = String::new();
    for line in lines {
        line.write(Palette::Colour, &mut text);
        text.push('\n');
    }
    let text = text.replace("\x1b[m", "</>");
    text.split("\x1b[").enumerate().fold(String::new(), |all, (place, part)| match place {
        0 => part.to_owned(),
        _ => all + "<" + &part.replacen('m', ">", 1),
    })
}
