//! The fold of rows and turns.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::submissions::Submissions;
use crate::client::{Row, RowKind, RowStatus, ToolUse, Turn, TurnStatus};
use crate::conversation::{Content, Usage};
use crate::ids::{RowId, TurnId};
use crate::journal::{Entry, Record, TurnKind, content_form};

/// The notice that marks a turn as truncated. Version 1 of the records has no other way to say so,
/// and stored sessions have these words, so they must not change.
pub(crate) const TRUNCATED: &str = "The reply stopped at the model's length limit";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Transcript {
    pub rows: BTreeMap<RowId, Row>,
    pub streaming: BTreeSet<RowId>,
    pub live: Option<LiveTurn>,
    pub summary: Option<ContextSummary>,
    /// The calls with a key that have started, and whether each is safe to repeat.
    pub started_calls: BTreeMap<RowId, bool>,
    /// By their places in the order begun.
    turns: BTreeMap<usize, Turn>,
    turn_places: HashMap<TurnId, usize>,
    turn_count: usize,
}

/// The latest summary, and the first row that it does not stand for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ContextSummary(#[serde(with = "content_form")] pub Content, pub RowId);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LiveTurn {
    pub id: TurnId,
    pub kind: TurnKind,
    pub started_ms: u64,
    pub continue_within_ms: Option<u64>,
    /// How often it was continued since a reply or a call last finished.
    pub continuations: u32,
    pub is_stopped: bool,
    is_truncated: bool,
    pub usage: Option<Usage>,
}

impl Transcript {
    pub fn apply(&mut self, record: &Record, submissions: &Submissions) {
        let at_ms = record.stamp.at_ms;
        match &record.entry {
            Entry::Accepted { input, turn } => {
                let Some(submission) = submissions.get(input) else { return };
                self.insert(Row {
                    created_ms: at_ms,
                    text: submission.as_sent().shown(),
                    input_id: Some(input.clone()),
                    attachments: submission.content.listed(),
                    ..Row::new(submission.row, RowKind::User, turn.clone(), RowStatus::Complete)
                });
            }
            Entry::Row { turn, kind, status, text, tool } => {
                if *kind == RowKind::Notice && text == TRUNCATED {
                    self.change_live(|live| live.is_truncated = true);
                }
                self.insert(Row {
                    created_ms: at_ms,
                    text: text.clone(),
                    tool: tool.clone(),
                    ..Row::new(RowId(record.stamp.seq), *kind, turn.clone(), *status)
                });
            }
            Entry::Delta { row, text } => self.append(*row, text, at_ms),
            Entry::RowEnded { row, status, text } => self.end_row(*row, *status, text.as_deref()),
            Entry::CallChanged { row, text, name, arguments } => {
                if let Some(Row { text: summary, tool: Some(tool), .. }) = self.rows.get_mut(row) {
                    (*summary, tool.name) = (text.clone(), name.clone());
                    tool.arguments = arguments.clone();
                }
            }
            Entry::Attached { row, attachments } => {
                if let Some(row) = self.rows.get_mut(row) {
                    row.attachments.clone_from(attachments);
                }
            }
            Entry::Changed { row, diff } => {
                if let Some(tool) = self.tool(Some(*row)) {
                    tool.diff = Some(diff.clone());
                }
            }
            Entry::CommandStarted { command, .. } => {
                if let Some(tool) = self.tool(command.row_id) {
                    tool.execution_id = Some(command.execution_id.clone());
                }
            }
            Entry::CommandEnded { execution, finished, answers } => {
                if let Some(tool) = self.tool(*answers) {
                    tool.result = Some(finished.tool_result(execution));
                }
            }
            Entry::Summarized { summary, keep_from } => {
                self.summary = Some(ContextSummary(summary.clone(), *keep_from));
            }
            Entry::CallStarted { row, is_repeatable } => {
                self.started_calls.insert(*row, *is_repeatable);
            }
            Entry::Stopping => self.change_live(|live| live.is_stopped = true),
            Entry::Continued { .. } => self.change_live(|live| live.continuations += 1),
            Entry::Used(usage) => self.change_live(|live| live.usage = Some(*usage)),
            Entry::TurnStarted { turn, kind, continue_within_ms, carried } => {
                let opener = submissions.get(&turn.opener());
                let live = LiveTurn {
                    id: turn.clone(),
                    kind: *kind,
                    started_ms: at_ms,
                    continue_within_ms: *continue_within_ms,
                    continuations: 0,
                    is_stopped: opener.is_some_and(|opener| opener.is_stopped),
                    is_truncated: false,
                    usage: *carried,
                };
                if let Some(never_ended) = self.live.replace(live) {
                    let turn = Turn::new(never_ended.id, TurnStatus::Interrupted);
                    self.put_turn(Turn { started_ms: Some(never_ended.started_ms), ..turn });
                }
                let continues = opener.and_then(|opener| opener.continues.clone());
                let turn = Turn::new(turn.clone(), TurnStatus::Running);
                self.put_turn(Turn { started_ms: Some(at_ms), continues, ..turn });
            }
            Entry::TurnEnded(turn) => {
                let ended = self.live.take_if(|live| live.id == turn.turn_id);
                let started_ms = ended.as_ref().map(|ended| ended.started_ms);
                let truncated = ended.is_some_and(|ended| ended.is_truncated);
                self.put_turn(Turn {
                    started_ms,
                    ended_ms: Some(at_ms),
                    truncated,
                    ..turn.clone()
                });
            }
            _ => {}
        }
    }

    pub fn has_turn(&self, id: &TurnId) -> bool {
        self.turn_places.contains_key(id)
    }

    pub fn turn(&self, id: &TurnId) -> Option<&Turn> {
        self.turns.get(self.turn_places.get(id)?)
    }

    pub fn live_id(&self) -> Option<&TurnId> {
        self.live.as_ref().map(|live| &live.id)
    }

    pub fn is_compacting(&self) -> bool {
        self.live.as_ref().is_some_and(|live| live.kind == TurnKind::Compaction)
    }

    /// The turns from the earliest one that has any of `rows`, or all of them.
    pub fn turns_from(&self, rows: Option<&[Row]>) -> impl Iterator<Item = &Turn> {
        self.turns.range(self.first_place(rows.into_iter().flatten())..).map(|(_, turn)| turn)
    }

    /// Takes out the turns before the earliest one that still has a row.
    pub fn take_earlier_turns(&mut self) -> BTreeMap<usize, Turn> {
        let kept = self.turns.split_off(&self.first_place(self.rows.values()));
        self.turn_places.retain(|_, place| kept.contains_key(place));
        std::mem::replace(&mut self.turns, kept)
    }

    pub fn put_back_turn(&mut self, place: usize, turn: Turn) {
        self.turn_places.insert(turn.turn_id.clone(), place);
        self.turns.insert(place, turn);
    }

    fn first_place<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> usize {
        rows.filter_map(|row| self.turn_places.get(&row.turn_id)).min().copied().unwrap_or(0)
    }

    /// The rows of accepted messages, the latest first.
    pub fn messages(&self) -> impl Iterator<Item = &Row> {
        self.rows.values().rev().filter(|row| row.input_id.is_some())
    }

    /// Whether any message was accepted into `turn`.
    pub fn has_message_in(&self, turn: &TurnId) -> bool {
        self.messages().any(|row| row.turn_id == *turn)
    }

    fn change_live(&mut self, change: impl FnOnce(&mut LiveTurn)) {
        if let Some(live) = &mut self.live {
            change(live);
        }
    }

    fn tool(&mut self, row: Option<RowId>) -> Option<&mut ToolUse> {
        self.rows.get_mut(&row?)?.tool.as_mut()
    }

    fn insert(&mut self, row: Row) {
        if row.status == RowStatus::Streaming {
            self.streaming.insert(row.id);
        }
        self.rows.insert(row.id, row);
    }

    fn append(&mut self, id: RowId, text: &str, created_ms: u64) {
        if let Some(row) = self.rows.get_mut(&id) {
            row.text.push_str(text);
            return;
        }
        // The row's own record was damaged. Its text is still worth showing.
        let turn = self.live_id().cloned().unwrap_or_else(|| TurnId::numbered(id.0));
        let row = Row::new(id, RowKind::Assistant, turn, RowStatus::Streaming);
        self.insert(Row { created_ms, text: text.to_owned(), ..row });
    }

    fn end_row(&mut self, id: RowId, status: RowStatus, text: Option<&str>) {
        self.streaming.remove(&id);
        let Some(row) = self.rows.get_mut(&id) else { return };
        row.status = status;
        let is_work = matches!(row.kind, RowKind::Assistant | RowKind::Tool);
        if let Some(live) =
            self.live.as_mut().filter(|_| is_work && status != RowStatus::Interrupted)
        {
            live.continuations = 0;
        }
        match (text, &mut row.tool) {
            (Some(result), Some(tool)) => tool.result = Some(result.to_owned()),
            (Some(whole), None) => whole.clone_into(&mut row.text),
            (None, _) => {}
        }
    }

    fn put_turn(&mut self, turn: Turn) {
        let place = *self.turn_places.entry(turn.turn_id.clone()).or_insert(self.turn_count);
        self.turn_count = self.turn_count.max(place + 1);
        self.turns.insert(place, turn);
    }
}
