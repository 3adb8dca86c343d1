//! The lines at the bottom: unfinished text, what is going on, and the editor.

use std::time::Duration;

use super::screen::Frame;
use super::state::{Busy, Repl};
use super::text::{BOLD, CYAN, DIM, Line, PLAIN, YELLOW};
use super::view::seconds;
use crate::cli::show::is_unresolved;
use crate::{Delivery, Receipt, RowStatus, Snapshot, TurnStatus, WaitingFor};

/// How often the spinner turns.
pub(super) const TICK: Duration = Duration::from_millis(125);

const SPINNER: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];
const LISTED_MESSAGES: usize = 5;
const LISTED_COMPLETIONS: usize = 6;
/// With more rows than this between an approval and its question, the question names it again.
const NEAR_ROWS: usize = 3;

impl Repl {
    pub(super) fn frame(&self) -> Frame {
        if !self.screen.is_interactive() {
            return Frame::default();
        }
        // One row is spare, since a frame that scrolls could no longer be erased.
        let (width, height) = (self.screen.width, self.screen.height.saturating_sub(1).max(1));
        let Frame { mut rows, cursor } = match &self.picker {
            Some(picker) => picker.layout(width, height),
            None => self.draft(width, height),
        };
        rows = rows.into_iter().take(height).map(|row| row.clipped(width)).collect();
        let unsettled = self.view.unsettled(self.state());
        let mut above: Vec<Line> = unsettled.iter().flat_map(|line| line.rows(width)).collect();
        let status = self.status(width, above.len());
        above.extend(status.iter().flat_map(|line| line.rows(width)));
        above.drain(..(above.len() + rows.len()).saturating_sub(height));
        let cursor = (above.len() + cursor.0, cursor.1);
        above.append(&mut rows);
        Frame { rows: above, cursor }
    }

    fn draft(&self, width: usize, height: usize) -> Frame {
        let mut frame = self.editor.layout(Line::new(CYAN | BOLD, "❯ "), width, height / 2);
        let draft = self.editor.text();
        for (name, purpose) in self.completions().take(LISTED_COMPLETIONS) {
            frame
                .rows
                .push(Line::new(PLAIN, &format!("  {name:9} ")).and(DIM, purpose).clipped(width));
        }
        for path in self.path_completions().iter().take(LISTED_COMPLETIONS) {
            frame.rows.push(Line::new(DIM, &format!("  {path}")).clipped(width));
        }
        let is_message =
            !draft.is_empty() && !draft.starts_with(['/', '!']) && self.asking.is_none();
        let keys =
            self.state().filter(|state| is_message && state.running).map(|state| {
                match state.capabilities.steer {
                    true => "Enter steers · Tab queues",
                    false => "Enter queues",
                }
            });
        let tip = self.tip.as_deref().or(keys).map(|tip| Line::new(DIM, &format!("  {tip}")));
        frame.rows.extend(tip.into_iter().flat_map(|tip| tip.wrapped(width, 2)));
        frame
    }

    fn status(&self, width: usize, rows_above: usize) -> Vec<Line> {
        let unsent = self
            .submitted
            .awaiting_model
            .iter()
            .map(|(typed, _)| labelled(typed, "waits for a model", width));
        let receipts = self.state().into_iter().flat_map(|state| &state.submissions);
        let waiting =
            receipts.filter_map(|receipt| Some(labelled(&receipt.text, standing(receipt)?, width)));
        let mut lines: Vec<Line> = unsent.chain(waiting).collect();
        if let Some(more @ 2..) = lines.len().checked_sub(LISTED_MESSAGES) {
            lines.truncate(LISTED_MESSAGES);
            lines.push(Line::new(DIM, &format!("  and {more} more")));
        }
        let files = self.submitted.attachments.iter();
        lines.extend(files.map(|file| labelled(&file.to_string(), "attached", width)));
        lines.extend(self.state().and_then(beside).map(|line| line.clipped(width)));
        match (&self.asking, &self.activity) {
            (Some(_), _) if self.picker.is_some() => {}
            (Some(asking), _) => {
                if !self.view.ends_with_approval() || rows_above + lines.len() > NEAR_ROWS {
                    lines.push(
                        Line::new(YELLOW, &format!("Above: {}", asking.subject())).clipped(width),
                    );
                }
                lines.extend(
                    asking.explanations().flat_map(|it| Line::new(DIM, &it).wrapped(width, 2)),
                );
                lines.extend(Line::new(YELLOW, asking.instruction()).wrapped(width, 2));
            }
            (None, Some(activity)) => lines.extend(working(activity, width)),
            (None, None) => {}
        }
        lines
    }
}

fn standing(receipt: &Receipt) -> Option<&'static str> {
    Some(match receipt.state {
        Delivery::Queued { waiting_for, .. } => match waiting_for {
            WaitingFor::TurnOpen => "waits for the turn to open",
            WaitingFor::NextRequest => "waits for the next request",
            WaitingFor::TurnEnd => "waits for the turn to end",
            WaitingFor::Compaction => "waits for the compaction",
            WaitingFor::Stop => "waits for the stop",
            _ => "waits for the provider",
        },
        Delivery::Sent => "sent",
        _ if is_unresolved(receipt) => "unknown: /resend or /dismiss",
        _ => return None,
    })
}

fn labelled(text: &str, label: &str, width: usize) -> Line {
    let label = format!(" · {label}");
    let start = text.get(..text.floor_char_boundary(4 * width)).unwrap_or_default();
    let room = width.saturating_sub(label.chars().count()).max(width / 4);
    Line::new(DIM, "› ").and(PLAIN, start).clipped(room).and(DIM, &label)
}

/// The side agents and the commands in the background.
fn beside(session: &Snapshot) -> Option<Line> {
    let tasks = session.tasks.iter().filter(|task| task.status == TurnStatus::Running);
    // A provider's command has no timeout either, and is drawn with its row until that ends.
    let is_drawn = |id| {
        session
            .messages
            .iter()
            .rfind(|row| row.id == id)
            .is_some_and(|row| row.status == RowStatus::Streaming)
    };
    let commands =
        session.executions.iter().filter(|c| c.background && !c.row_id.is_some_and(is_drawn));
    let ids =
        tasks.map(|task| task.task_id.as_str()).chain(commands.map(|c| c.execution_id.as_str()));
    let ids = ids.collect::<Vec<&str>>().join(", ");
    (!ids.is_empty()).then(|| Line::new(DIM, &format!("  running: {ids}")))
}

fn working(Busy { since, notice }: &Busy, width: usize) -> Vec<Line> {
    let elapsed = since.elapsed();
    let ticks = usize::try_from(elapsed.as_millis() / TICK.as_millis()).unwrap_or(0);
    let spinner = SPINNER.get(ticks % SPINNER.len()).copied().unwrap_or_default();
    let time =
        if elapsed.as_secs() < 60 { format!("{}s", elapsed.as_secs()) } else { seconds(elapsed) };
    let line = Line::new(CYAN, spinner).and(PLAIN, " working").and(DIM, &format!(" · {time} · "));
    match notice {
        Some(notice) => line.and(YELLOW, notice),
        None => line.and(DIM, "Esc stops"),
    }
    .wrapped(width, 2)
}
