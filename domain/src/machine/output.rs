//! A provider's output, turned into rows.

use serde_json::Value;

use super::Machine;
use super::parts::{Phase, StopCause};
use crate::attachment::Attachment;
use crate::client::{Row, RowKind, RowStatus, ToolUse};
use crate::failure::{FailureReason, ProviderError};
use crate::ids::{RowId, TurnId};
use crate::journal::Entry;
use crate::limits::{self, JSON_LEVELS};
use crate::output::{clean, shorten};
use crate::provider::{Handle, TextKind, ToolCall};

impl Machine {
    pub(super) fn on_delta(&mut self, item: Handle, kind: TextKind, text: String) {
        if text.is_empty() || !self.admit(&text) {
            return;
        }
        self.claim_cut_reply(&item, kind);
        let row = match self.progress.row(&item) {
            Some(row) => row,
            None => {
                let kind = match kind {
                    TextKind::Reply => RowKind::Assistant,
                    TextKind::Reasoning => RowKind::Reasoning,
                };
                let Some(row) = self.open_item(item, kind, String::new(), None) else { return };
                row
            }
        };
        if self.state.transcript.streaming.contains(&row) {
            self.record(Entry::Delta { row, text });
        }
    }

    /// What the deltas left out goes as one more, so a client that only appends shows it all.
    pub(super) fn on_whole_text(&mut self, item: Handle, kind: TextKind, whole: String) {
        self.claim_cut_reply(&item, kind);
        let (earlier, streamed) = self
            .row_of(&item)
            .and_then(|row| row.text.split_at_checked(self.progress.earlier_length(row.id)))
            .unwrap_or_default();
        let replacement = match whole.strip_prefix(streamed) {
            Some(rest) => {
                self.on_delta(item.clone(), kind, rest.to_owned());
                None
            }
            None => (!whole.is_empty()).then(|| format!("{earlier}{whole}")),
        };
        self.end_item(&item, RowStatus::Complete, replacement);
    }

    /// A call that is reported again while it runs has changed its input.
    pub(super) fn on_tool_started(&mut self, item: Handle, call: ToolCall) {
        let ToolCall { name, mut arguments, summary, call_id, terms } = call;
        arguments.values_mut().for_each(flatten_if_deep);
        let known = self.row_of(&item);
        let is_news = known.is_none_or(|row| {
            let differs = |tool: &ToolUse| {
                (&row.text, &tool.name, &tool.arguments) != (&summary, &name, &arguments)
            };
            row.status == RowStatus::Streaming && row.tool.as_ref().is_some_and(differs)
        });
        let row = known.map(|row| row.id);
        if let Some((row, terms)) = row.zip(terms.clone()) {
            self.progress.set_terms(row, terms);
        }
        let input = serde_json::to_string(&arguments).unwrap_or_default();
        if !is_news || ![&summary, &name, &input].into_iter().all(|text| self.admit(text)) {
            return;
        }
        match row {
            Some(row) => self.record(Entry::CallChanged { row, text: summary, name, arguments }),
            None => {
                let call_key = terms.as_ref().map(|terms| terms.key.clone());
                let (result, execution_id, diff) = (None, None, None);
                let tool =
                    ToolUse { name, arguments, result, call_id, call_key, execution_id, diff };
                let row = self.open_item(item, RowKind::Tool, summary, Some(tool));
                if let Some((row, terms)) = row.zip(terms) {
                    self.progress.set_terms(row, terms);
                    self.record_usage();
                }
            }
        }
    }

    /// A result is stored clean and bounded, and masked unless its tool says otherwise.
    pub(super) fn on_tool_ended(&mut self, item: &Handle, status: RowStatus, result: &str) {
        let terms = self.progress.row(item).and_then(|row| self.progress.terms(row));
        let is_unmasked = status == RowStatus::Complete && terms.is_some_and(|it| it.is_unmasked);
        let result = if is_unmasked { as_result(result) } else { self.masked_result(result) };
        self.end_item(item, status, Some(result));
    }

    pub(super) fn masked_result(&self, text: &str) -> String {
        as_result(&self.rules.mask(text))
    }

    pub(super) fn on_tool_changed(&mut self, item: &Handle, diff: &str) {
        let diff = shorten(&self.rules.mask(diff), limits::DIFF_CHARS).into_owned();
        if let Some(row) = self.running_call(item)
            && self.admit(&diff)
        {
            self.record(Entry::Changed { row, diff });
        }
    }

    pub(super) fn on_tool_attached(&mut self, item: &Handle, attachments: &[Attachment]) {
        if let Some(row) = self.running_call(item) {
            let attachments = attachments.iter().map(|it| it.with_bytes(None)).collect();
            self.record(Entry::Attached { row, attachments });
        }
    }

    pub(super) fn on_replied(&mut self, item: Option<&Handle>, replay: Option<Value>) {
        let replay = replay.filter(|data| is_shallow(data, JSON_LEVELS));
        if self.turn_for_output().is_none()
            || replay.as_ref().is_some_and(|data| !self.admit(&data.to_string()))
        {
            return;
        }
        let row = item.and_then(|item| self.progress.row(item)).or(self.progress.unclaimed_reply());
        if let Some(row) = row.filter(|row| self.state.transcript.streaming.contains(row)) {
            self.record(Entry::RowEnded { row, status: RowStatus::Complete, text: None });
        }
        let row = row.and_then(|row| self.state.transcript.rows.get(&row));
        let text_row = row.filter(|row| !row.text.trim().is_empty()).map(|row| row.id);
        // With no text, it begins at its first call, whose row is the record after this one.
        let first = text_row.unwrap_or(RowId(self.next_seq().saturating_add(1)));
        self.record(Entry::Round { first, replay });
    }

    pub(super) fn end_item(&mut self, item: &Handle, status: RowStatus, text: Option<String>) {
        let Some(row) = self.progress.row(item) else { return };
        if self.state.transcript.streaming.contains(&row)
            && text.as_ref().is_none_or(|text| self.admit(text))
        {
            let status = if status == RowStatus::Streaming { RowStatus::Complete } else { status };
            self.record(Entry::RowEnded { row, status, text });
        }
    }

    pub(super) fn on_notice(&mut self, text: String, error: Option<&ProviderError>) {
        let Some(turn) = self.current_turn() else { return };
        let text = match error {
            Some(error) => format!("{text} ({})", self.redact(error)),
            None => text,
        };
        if self.admit_item(text.len()) {
            self.record(Entry::Notice { turn, text });
        }
    }

    /// A client learns its message's turn when that is accepted, so a remark waits for that.
    pub(super) fn on_remark(&mut self, text: String) {
        if self.turn_for_output().is_some() && self.admit_item(text.len()) {
            self.progress.hold_remark(text);
            if self.capabilities().echo || self.in_flight.taken_opener().is_none() {
                self.draw_held_remarks();
            }
        }
    }

    pub(super) fn draw_held_remarks(&mut self) {
        let Some(turn) = self.state.transcript.live_id().cloned() else { return };
        for text in self.progress.take_remarks() {
            self.draw(turn.clone(), RowKind::Notice, RowStatus::Complete, text);
        }
    }

    /// Adds a finished row of the host's own.
    pub(super) fn draw(&mut self, turn: TurnId, kind: RowKind, status: RowStatus, text: String) {
        self.record(Entry::Row { turn, kind, status, text, tool: None });
    }

    /// The turn that output belongs to. Output outside a turn is late, and has no place.
    pub(super) fn turn_for_output(&mut self) -> Option<TurnId> {
        if !matches!(self.phase, Phase::Running(_)) {
            return None;
        }
        Some(self.ensure_turn(self.in_flight.taken_opener()))
    }

    /// The first text of a request that goes on from a cut reply is the rest of that reply.
    fn claim_cut_reply(&mut self, item: &Handle, kind: TextKind) {
        if let Some(row) = self.progress.unclaimed_reply()
            && kind == TextKind::Reply
            && self.progress.row(item).is_none()
        {
            self.progress.add_row(item.clone(), row);
        }
    }

    fn running_call(&self, item: &Handle) -> Option<RowId> {
        let row = self.row_of(item)?;
        (row.tool.is_some() && row.status == RowStatus::Streaming).then_some(row.id)
    }

    pub(super) fn row_of(&self, item: &Handle) -> Option<&Row> {
        self.state.transcript.rows.get(&self.progress.row(item)?)
    }

    fn open_item(
        &mut self,
        item: Handle,
        kind: RowKind,
        text: String,
        tool: Option<ToolUse>,
    ) -> Option<RowId> {
        let turn = self.turn_for_output().filter(|_| self.admit_item(0))?;
        self.accept_without_echo();
        let row = RowId(self.next_seq());
        self.progress.on_output(self.now.moment);
        self.progress.add_row(item, row);
        self.record(Entry::Row { turn, kind, status: RowStatus::Streaming, text, tool });
        Some(row)
    }

    fn admit(&mut self, text: &str) -> bool {
        self.count(0, text.len())
    }

    /// Admits one more row, notice or approval, with `bytes` of text.
    pub(super) fn admit_item(&mut self, bytes: usize) -> bool {
        self.count(1, bytes)
    }

    /// Counts against the turn's limits, and stops a turn that has passed one.
    fn count(&mut self, items: usize, bytes: usize) -> bool {
        let was_within = self.progress.excess().is_none();
        self.progress.count(items, bytes);
        let Some(excess) = self.progress.excess() else { return true };
        if was_within {
            self.begin_stop(StopCause::Verdict(self.own_failure(FailureReason::Protocol, &excess)));
        }
        false
    }
}

fn as_result(text: &str) -> String {
    shorten(&clean(text), limits::RESULT_CHARS).into_owned()
}

fn flatten_if_deep(value: &mut Value) {
    if !is_shallow(value, JSON_LEVELS) {
        *value = value.to_string().into();
    }
}

pub(crate) fn is_shallow(value: &Value, levels: usize) -> bool {
    let fits = |inner: &Value| is_shallow(inner, levels - 1);
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(fits),
        Value::Object(fields) => levels > 0 && fields.values().all(fits),
        _ => true,
    }
}
