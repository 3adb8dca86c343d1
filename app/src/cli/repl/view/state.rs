//! The view's lines, and what is still being written into them.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::time::Instant;

use crate::cli::repl::markdown::Markdown;
use crate::cli::repl::text::{Line, Style};
use crate::{ExecutionId, Failure, RowId, Snapshot};

pub(in crate::cli::repl) struct View {
    pub width: usize,
    pub(super) settled: Vec<Line>,
    /// Whose lines were printed last. A blank line parts them from anyone else's.
    pub(super) speaker: Option<Speaker>,
    pub(super) is_after_blank: bool,
    pub(super) streams: BTreeMap<RowId, Markdown>,
    pub(super) outputs: BTreeMap<ExecutionId, LiveOutput>,
    pub(super) drawn_tools: HashSet<RowId>,
    /// The calls whose change an approval has shown.
    pub(super) shown_diffs: HashSet<RowId>,
    /// A turn's failure also rejects its messages, and is explained once.
    pub(super) last_failure: Option<Failure>,
}

#[derive(PartialEq, Eq)]
pub(super) enum Speaker {
    Row(RowId),
    Command(ExecutionId),
    Approval,
}

pub(super) struct LiveOutput {
    pub is_own: bool,
    pub since: Instant,
    /// How many bytes have been heard or skipped.
    pub offset: u64,
    pub unfinished: String,
    pub tail: VecDeque<String>,
}

impl View {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            settled: Vec::new(),
            speaker: None,
            is_after_blank: true,
            streams: BTreeMap::new(),
            outputs: BTreeMap::new(),
            drawn_tools: HashSet::new(),
            shown_diffs: HashSet::new(),
            last_failure: None,
        }
    }

    pub fn take_settled(&mut self) -> Vec<Line> {
        std::mem::take(&mut self.settled)
    }

    /// The lines that may yet change, and a blank one after them.
    pub fn unsettled(&self, session: Option<&Snapshot>) -> Vec<Line> {
        let previews = self.streams.iter().flat_map(|(row, stream)| {
            let preview = stream.preview(self.width);
            let goes_on = self.is_after_blank || self.speaker == Some(Speaker::Row(*row));
            (!goes_on && !preview.is_empty()).then(Line::default).into_iter().chain(preview)
        });
        let mut lines: Vec<Line> = previews.chain(self.unfinished_output()).collect();
        let part = |lines: &mut Vec<Line>| {
            if !lines.last().map_or(self.is_after_blank, Line::is_empty) {
                lines.push(Line::default());
            }
        };
        part(&mut lines);
        lines.extend(session.into_iter().flat_map(|session| self.running_tools(session)));
        part(&mut lines);
        lines
    }

    /// Begins a paragraph with `text`.
    pub fn say(&mut self, style: Style, text: &str) {
        self.part();
        self.add(style, text);
    }

    /// Adds `text` to the last paragraph, broken between words.
    pub fn add(&mut self, style: Style, text: &str) {
        text.lines().for_each(|line| self.add_line(&Line::new(style, line), 2));
    }

    pub fn add_line(&mut self, line: &Line, indent: usize) {
        self.print(line.wrapped(self.width, indent));
    }

    /// Adds lines that the terminal breaks itself, so that a copy of them is exact.
    pub fn print(&mut self, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            self.is_after_blank = line.is_empty();
            self.settled.push(line);
        }
    }

    pub fn part(&mut self) {
        self.speaker = None;
        if !self.is_after_blank {
            self.print([Line::default()]);
        }
    }

    /// Settles what is unfinished, since no more of this session will be heard.
    pub fn leave_session(&mut self) {
        while let Some(row) = self.streams.keys().next().copied() {
            self.end_stream(row);
        }
        let unfinished: Vec<Line> = self.unfinished_output().collect();
        self.print(unfinished);
        self.outputs.clear();
        self.drawn_tools.clear();
        self.shown_diffs.clear();
    }

    pub(super) fn print_as(&mut self, speaker: Speaker, lines: Vec<Line>) {
        if self.speaker.as_ref() != Some(&speaker) && !lines.is_empty() {
            self.part();
            self.speaker = Some(speaker);
        }
        self.print(lines);
    }
}
