//! The output of commands: a person's own as it comes, and of the others only the latest lines.

use std::time::Instant;

use turnkeep_domain::output::clean;

use super::reports::seconds;
use super::state::{LiveOutput, Speaker, View};
use crate::cli::repl::text::{BOLD, DIM, Line, PLAIN, RED, YELLOW};
use crate::{ExecutionId, RunningCommand};

/// Past this, even a person's own command is folded, so that a flood cannot bury the session.
const PRINTED_BYTES: u64 = 1 << 20;
const LONGEST_LINE: usize = 8 << 10;
const TAIL_LINES: usize = 5;

impl LiveOutput {
    fn is_printed(&self) -> bool {
        self.is_own && self.offset < PRINTED_BYTES
    }

    /// The lines that `text` finishes.
    fn split(&mut self, text: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for piece in text.split_inclusive('\n') {
            self.unfinished.push_str(piece);
            if self.unfinished.len() > LONGEST_LINE && !piece.ends_with('\n') {
                // A progress bar shrinks to its last state.
                self.unfinished =
                    clean(&self.unfinished) + if piece.ends_with('\r') { "\r" } else { "" };
            }
            if piece.ends_with('\n') || self.unfinished.len() > LONGEST_LINE {
                lines.push(
                    clean(&std::mem::take(&mut self.unfinished)).trim_end_matches('\n').to_owned(),
                );
            }
        }
        lines
    }
}

impl View {
    pub fn begin_command(&mut self, command: &RunningCommand) {
        let (id, is_own) =
            (&command.execution_id, command.row_id.is_none() && command.task_id.is_none());
        let (unfinished, tail) = Default::default();
        self.outputs.insert(
            id.clone(),
            LiveOutput { is_own, since: Instant::now(), offset: 0, unfinished, tail },
        );
        if is_own {
            let heading = command.command.lines().enumerate().map(|(place, line)| {
                Line::new(YELLOW | BOLD, if place == 0 { "! " } else { "  " }).and(BOLD, line)
            });
            self.print_as(Speaker::Command(id.clone()), heading.collect());
        }
    }

    /// Where the output goes on, if none of it may be skipped.
    pub fn wanted_offset(&self, id: &ExecutionId) -> Option<u64> {
        self.outputs.get(id).filter(|output| output.is_printed()).map(|output| output.offset)
    }

    /// Whether a person's own command printed too much to show.
    pub fn has_overflowed(&self, id: &ExecutionId) -> bool {
        self.outputs.get(id).is_some_and(|output| output.is_own && !output.is_printed())
    }

    pub fn output(&mut self, id: &ExecutionId, offset: u64, text: &str) {
        let Some(output) = self.outputs.get_mut(id) else { return };
        let heard = usize::try_from(output.offset.saturating_sub(offset)).unwrap_or(usize::MAX);
        let Some(text) = text.get(heard..) else { return };
        let (is_printed, skipped) = (output.is_printed(), offset.saturating_sub(output.offset));
        let mut lines = Vec::new();
        if skipped > 0 {
            output.unfinished.clear();
            lines.push(format!("[{skipped} bytes left out]"));
        }
        output.offset += skipped + text.len() as u64;
        lines.extend(output.split(text));
        if is_printed {
            let lines = lines.iter().map(|line| Line::new(PLAIN, line)).collect();
            self.print_as(Speaker::Command(id.clone()), lines);
        } else {
            output.tail.extend(lines);
            output.tail.drain(..output.tail.len().saturating_sub(TAIL_LINES));
        }
    }

    /// `screen` is the end of an output that has overflowed.
    pub fn end_command(
        &mut self,
        id: &ExecutionId,
        code: Option<i32>,
        status: &str,
        screen: Option<&str>,
    ) {
        let Some(output) = self.outputs.remove(id).filter(|output| output.is_own) else { return };
        let rest =
            screen.map_or_else(|| clean(&output.unfinished), |screen| screen.trim_end().to_owned());
        let fold = screen
            .map(|_| Line::new(DIM, &format!("… and more, which /jobs {id} pages. It ends:")));
        let mut lines: Vec<Line> =
            fold.into_iter().chain(rest.lines().map(|l| Line::new(PLAIN, l))).collect();
        let outcome = match code {
            Some(code) if status.starts_with("exit") => format!("exit {code}"),
            _ => status.to_owned(),
        };
        let footer = format!("{outcome} · {}", seconds(output.since.elapsed()));
        lines.extend(
            Line::new(if code == Some(0) { DIM } else { RED }, &footer).wrapped(self.width, 0),
        );
        self.print_as(Speaker::Command(id.clone()), lines);
    }

    pub(super) fn unfinished_output(&self) -> impl Iterator<Item = Line> {
        self.outputs.iter().filter(|(_, output)| output.is_own).flat_map(
            |(id, output)| match clean(&output.unfinished) {
                _ if !output.is_printed() => self.tail_of(id),
                line if line.is_empty() => Vec::new(),
                line => vec![Line::new(PLAIN, &line)],
            },
        )
    }

    pub(super) fn tail_of(&self, id: &ExecutionId) -> Vec<Line> {
        let Some(output) = self.outputs.get(id) else { return Vec::new() };
        let unfinished = Some(clean(&output.unfinished)).filter(|line| !line.is_empty());
        let lines = output.tail.iter().chain(&unfinished);
        lines.map(|line| Line::new(DIM, "  ").and(DIM, line).clipped(self.width)).collect()
    }
}
