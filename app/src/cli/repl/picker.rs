//! A list to choose from, narrowed by typing.

use super::editor::Editor;
use super::screen::Frame;
use super::text::{BOLD, CYAN, DIM, Line, PLAIN};

const ROWS: usize = 8;

pub(super) struct Picker {
    pub subject: Subject,
    pub filter: Editor,
    options: Vec<Pick>,
    selected: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Session,
    Message,
    Model,
    EarlierInput,
}

pub(super) struct Pick {
    pub label: String,
    pub remark: String,
    pub value: String,
}

impl Pick {
    pub fn plain(text: String) -> Self {
        Self { label: text.clone(), remark: String::new(), value: text }
    }
}

impl Picker {
    pub fn new(subject: Subject, options: Vec<Pick>) -> Self {
        Self { subject, filter: Editor::default(), options, selected: 0 }
    }

    pub fn move_by(&mut self, rows: isize) {
        let last = self.matches().len().saturating_sub(1);
        self.selected = self.selected.saturating_add_signed(rows).min(last);
    }

    pub fn select_first(&mut self) {
        self.selected = 0;
    }

    pub fn choice(&self) -> Option<String> {
        self.matches().get(self.selected).map(|option| option.value.clone())
    }

    pub fn layout(&self, width: usize, height: usize) -> Frame {
        let title = match self.subject {
            Subject::Session => "resume: ",
            Subject::Message => "go back to: ",
            Subject::Model => "model: ",
            Subject::EarlierInput => "search: ",
        };
        let mut frame = self.filter.layout(Line::new(BOLD, title), width, 1);
        let (matches, rows) = (self.matches(), ROWS.min(height.saturating_sub(2)).max(1));
        let first = (self.selected + 1).saturating_sub(rows);
        for (place, option) in matches.iter().enumerate().skip(first).take(rows) {
            let (style, mark) =
                if place == self.selected { (CYAN | BOLD, "› ") } else { (PLAIN, "  ") };
            let remark = Line::new(DIM, &option.remark).clipped(width / 2);
            let label = Line::new(style, mark).and(style, &option.label);
            let mut line = label.clipped(width.saturating_sub(remark.width() + 2)).and(PLAIN, "  ");
            line.append(&remark);
            frame.rows.push(line);
        }
        let help = format!("  {} of {} · ↑↓ · Enter · Esc", matches.len(), self.options.len());
        frame.rows.push(Line::new(DIM, &help));
        frame
    }

    fn matches(&self) -> Vec<&Pick> {
        let filter = self.filter.text().to_lowercase();
        let is_match = |option: &&Pick| {
            let text = format!("{} {}", option.label, option.remark).to_lowercase();
            filter.split_whitespace().all(|word| text.contains(word))
        };
        self.options.iter().filter(is_match).collect()
    }
}
