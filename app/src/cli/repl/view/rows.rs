//! The transcript's rows.

use turnkeep_domain::output::is_shortened;

use super::reports::style_of;
use super::state::{Speaker, View};
use crate::cli::repl::markdown::Markdown;
use crate::cli::repl::text::{BOLD, CYAN, DIM, ITALIC, Line, PLAIN, RED, YELLOW};
use crate::cli::show::{fate, stranded, tool_mark, with_files};
use crate::cli::terminal::approvals::draw_diff;
use crate::{Delivery, Row, RowId, RowKind, RowStatus, Snapshot, TurnStatus};

const RESUMED_ROWS: usize = 30;
const PROMPT_LINES: usize = 15;
const RESULT_LINES: usize = 3;
const DIFF_LINES: usize = 40;
const RUNNING_TOOLS: usize = 4;

impl View {
    /// Draws the end of a session's transcript, less what was `drawn` before.
    pub fn resume(&mut self, session: &Snapshot, drawn: Option<RowId>) {
        let (_, rows) = session
            .messages
            .split_at(session.messages.partition_point(|row| Some(row.id) <= drawn));
        let (older, recent) = rows.split_at(rows.len().saturating_sub(RESUMED_ROWS));
        if !older.is_empty() {
            self.say(
                DIM,
                &format!("… `turnkeep show {}` has what came before", session.session_id),
            );
        }
        for rows in recent.chunk_by(|a, b| a.turn_id == b.turn_id) {
            rows.iter().for_each(|row| self.put_row(row, None, session));
            let turn =
                session.turns.iter().find(|turn| rows.iter().any(|r| r.turn_id == turn.turn_id));
            if let Some(turn) =
                turn.filter(|t| matches!(t.status, TurnStatus::Interrupted | TurnStatus::Error))
            {
                self.end_turn(turn, None, &session.provider);
            }
        }
        for receipt in stranded(session).filter(|r| matches!(r.state, Delivery::Rejected { .. })) {
            self.prompt(&with_files(&receipt.text, &receipt.attachments));
            self.add(YELLOW, &fate(receipt).unwrap_or_default());
        }
        if !session.tasks.is_empty() {
            self.say(DIM, "/tasks has what this session's side agents said");
        }
        session.executions.iter().for_each(|command| self.begin_command(command));
    }

    /// Draws `row`, of which `before` is what had been heard so far.
    pub fn put_row(&mut self, row: &Row, before: Option<&Row>, session: &Snapshot) {
        match row.kind {
            RowKind::User => {
                self.settle_streams();
                // The row also has the output of `!` commands, which was drawn when they ran.
                let mut receipts = session.submissions.iter();
                let receipt = receipts.rfind(|r| Some(&r.input_id) == row.input_id.as_ref());
                let text = receipt.map_or(&row.text, |receipt| &receipt.text);
                self.prompt(&with_files(text, &row.attachments));
            }
            RowKind::Assistant | RowKind::Reasoning => self.put_text(row, before),
            RowKind::Tool if row.status == RowStatus::Streaming => {}
            RowKind::Tool => self.end_tool(row),
            _ => {
                self.settle_streams();
                self.say(if row.status == RowStatus::Error { RED } else { DIM }, &row.text);
            }
        }
    }

    pub fn prompt(&mut self, text: &str) {
        let lines = text.trim_end().lines().enumerate().flat_map(|(place, line)| {
            Line::new(CYAN | BOLD, if place == 0 { "❯ " } else { "  " })
                .and(BOLD, line)
                .wrapped(self.width, 2)
        });
        let lines = folded(lines.collect(), PROMPT_LINES, more_lines);
        self.last_failure = None;
        self.part();
        self.print(lines);
    }

    pub fn stream(&mut self, row: RowId, text: &str) {
        let mut lines = Vec::new();
        if let Some(stream) = self.streams.get_mut(&row) {
            stream.push(text, self.width, &mut lines);
        }
        self.print_as(Speaker::Row(row), lines);
    }

    pub(super) fn end_stream(&mut self, row: RowId) {
        let mut lines = Vec::new();
        if let Some(stream) = self.streams.remove(&row) {
            stream.finish(self.width, &mut lines);
        }
        self.print_as(Speaker::Row(row), lines);
    }

    pub(super) fn running_tools(&self, session: &Snapshot) -> Vec<Line> {
        let of_turn = |row: &&Row| Some(&row.turn_id) == session.live_turn_id.as_ref();
        let is_running =
            |row: &&Row| row.kind == RowKind::Tool && row.status == RowStatus::Streaming;
        // The call that is being asked about is in the scrollback, whole.
        let is_asked =
            |row: &Row| session.approvals.iter().any(|asked| asked.row_id == Some(row.id));
        let rows: Vec<&Row> =
            session.messages.iter().rev().take_while(of_turn).filter(is_running).collect();
        let drawn = |row: &Row| {
            let heading = Line::new(CYAN, tool_mark(row)).and(PLAIN, &row.text).clipped(self.width);
            let command = row.tool.as_ref().and_then(|tool| tool.execution_id.as_ref());
            [heading].into_iter().chain(command.map(|id| self.tail_of(id)).unwrap_or_default())
        };
        rows.into_iter()
            .rev()
            .filter(|row| !is_asked(row))
            .take(RUNNING_TOOLS)
            .flat_map(drawn)
            .collect()
    }

    fn put_text(&mut self, row: &Row, before: Option<&Row>) {
        let heard = before.filter(|_| self.streams.contains_key(&row.id));
        let rest = heard.and_then(|heard| row.text.strip_prefix(&heard.text));
        if rest.is_none() {
            if heard.is_some() {
                self.end_stream(row.id);
                self.say(DIM, "The provider then gave this as the whole text:");
            }
            let style = if row.kind == RowKind::Reasoning { DIM | ITALIC } else { PLAIN };
            self.settle_streams();
            self.streams.insert(row.id, Markdown::new(style));
            self.part();
        }
        self.stream(row.id, rest.unwrap_or(&row.text));
        if row.status != RowStatus::Streaming {
            self.end_stream(row.id);
        }
    }

    /// Prints the text that has come so far, which would otherwise follow what is printed next.
    pub(super) fn settle_streams(&mut self) {
        let begun = self.streams.iter().filter(|(_, text)| !text.preview(self.width).is_empty());
        for row in begun.map(|(row, _)| *row).collect::<Vec<RowId>>() {
            self.stream(row, "\n");
        }
    }

    fn end_tool(&mut self, row: &Row) {
        // A stopped call is put again once its command has ended.
        let Some(tool) = row.tool.as_ref().filter(|_| self.drawn_tools.insert(row.id)) else {
            return;
        };
        let colour = if row.status == RowStatus::Complete { CYAN } else { RED };
        let heading = row.text.lines().enumerate().map(|(place, line)| {
            Line::new(colour, if place == 0 { tool_mark(row) } else { "  " }).and(PLAIN, line)
        });
        let mut lines = folded(heading.collect(), RESULT_LINES, more_lines);
        let command = tool.execution_id.as_ref();
        let indented = |line: &str| Line::new(DIM, "  ").and(DIM, line).clipped(self.width);
        // One that was approved is on the screen already.
        let diff = tool.diff.as_ref().filter(|_| !self.shown_diffs.remove(&row.id));
        let diff = diff
            .iter()
            .flat_map(|it| draw_diff(it))
            .map(|(part, line)| Line::new(style_of(part), &line));
        lines.extend(folded(diff.collect(), DIFF_LINES, |count| {
            more_lines(count) + ": `turnkeep show` has them"
        }));
        match &tool.result {
            Some(result) => {
                let look = command.map(|id| format!(": /jobs {id}")).unwrap_or_default();
                // Nobody has counted the lines that a result has already left out.
                let note = |count| match is_shortened(result) {
                    true => format!("more{look}"),
                    false => more_lines(count) + &look,
                };
                lines.extend(folded(result.lines().map(indented).collect(), RESULT_LINES, note));
            }
            None => lines.extend(command.map(|id| self.tail_of(id)).unwrap_or_default()),
        }
        lines.extend(with_files("", &row.attachments).lines().map(indented));
        self.print_as(Speaker::Row(row.id), lines);
    }
}

/// The first and last `kept` of `lines`, with a `note` of how many are between.
fn folded(mut lines: Vec<Line>, kept: usize, note: impl Fn(usize) -> String) -> Vec<Line> {
    if let Some(hidden @ 2..) = lines.len().checked_sub(2 * kept) {
        lines.splice(kept..kept + hidden, [Line::new(DIM, &format!("  … {}", note(hidden)))]);
    }
    lines
}

fn more_lines(count: usize) -> String {
    format!("{count} more lines")
}
