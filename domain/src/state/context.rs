//! The conversation as a stateless provider is given it, and as a failure might quote it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::SessionState;
use crate::attachment::Attachment;
use crate::client::{Row, RowKind, RowStatus, ToolUse};
use crate::conversation::{Call, Content, Message, OutputSource, Role};
use crate::ids::{InputId, RowId, TurnId};
use crate::notices::{NEVER_STARTED, NO_RESULT, RAN_IN_PART, UNFINISHED};
use crate::provider::Conversation;
use crate::provider_style::ProviderStyle;

/// One reply of a model: a text, calls, or both.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Round {
    pub replay: Option<Value>,
    pub issuer: Issuer,
}

/// A provider, its endpoint and its model. Replay data means nothing to any other.
pub(super) type Issuer = (String, Option<String>, Option<String>);

impl SessionState {
    /// The accepted messages and replies since the last summary, then the messages of `sending`.
    pub(crate) fn conversation(&self, sending: Vec<InputId>) -> Conversation {
        let (summary, keep_from) = self.transcript.summary.clone().map(|it| (it.0, it.1)).unzip();
        let mut turns: Vec<(&TurnId, Vec<Message>)> = Vec::new();
        for (_, row) in self.transcript.rows.range(keep_from.unwrap_or(RowId(0))..) {
            let same_turn = turns.pop_if(|(turn, _)| **turn == row.turn_id);
            let mut messages = same_turn.map(|(_, messages)| messages).unwrap_or_default();
            self.add_row(row, &mut messages);
            turns.extend((!messages.is_empty()).then_some((&row.turn_id, messages)));
        }
        let live = turns.pop_if(|(turn, _)| Some(*turn) == self.transcript.live_id());
        let mut current_turn = live.map(|(_, messages)| messages).unwrap_or_default();
        current_turn.extend(sending.iter().filter_map(|id| self.user_message(id)));
        let earlier_turns = turns.into_iter().map(|(_, messages)| messages).collect();
        let (model, rest) = (self.model.clone(), Conversation::default());
        Conversation { model, summary, earlier_turns, current_turn, sending, ..rest }
    }

    /// The conversation as one list, with the messages that are on their way to the provider.
    pub(crate) fn messages(&self) -> Vec<Message> {
        let sending = self.submissions.sent().map(|sent| sent.id.clone()).collect();
        self.conversation(sending).into_messages()
    }

    /// Every text that a provider has seen, or may have.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        let prompts = self.submissions.all();
        let prompts = prompts.flat_map(|sent| sent.content.texts().chain(sent.preface.as_deref()));
        let rows = self.transcript.rows.values().filter(|row| {
            // A notice may hold an earlier cause, and the same failure must not blank its own.
            !matches!(row.kind, RowKind::User | RowKind::Notice)
        });
        let output = rows.flat_map(|row| {
            let tool = row.tool.iter().flat_map(|tool| {
                tool.arguments.values().flat_map(strings_in).chain(tool.result.as_deref())
            });
            tool.chain([row.text.as_str()])
        });
        let summary = self.transcript.summary.iter().flat_map(|summary| summary.0.texts());
        let replays = self.rounds.values().flat_map(|round| &round.replay).flat_map(strings_in);
        let files = self.submissions.all().flat_map(|sent| sent.content.attachments());
        let pinned = self.pinned.iter().filter_map(|pinned| pinned.instructions.as_deref());
        prompts
            .chain(output)
            .chain(summary)
            .chain(replays)
            .chain(files.filter_map(Attachment::name))
            .chain(pinned)
    }

    pub(super) fn issuer(&self) -> Issuer {
        (self.route.provider.clone(), self.route.endpoint.clone(), self.model.clone())
    }

    fn add_row(&self, row: &Row, messages: &mut Vec<Message>) {
        match (row.kind, &row.tool) {
            (RowKind::User, _) => {
                messages.extend(row.input_id.as_ref().and_then(|id| self.user_message(id)));
            }
            (RowKind::Assistant, _) if !row.text.trim().is_empty() => {
                let output = Some(match row.status {
                    RowStatus::Error => OutputSource::FailedReply(row.id),
                    _ => OutputSource::Reply(row.id),
                });
                messages.push(Message { output, ..self.assistant_message(row.id, &row.text) });
            }
            (RowKind::Tool, Some(tool)) => {
                let ToolUse { call_id, name, arguments, result, call_key, .. } = tool;
                // An agent's calls have no ids, and are listed only for its side agents.
                let has_ids = ProviderStyle::of(self.route.capabilities).names_its_calls();
                let stand_in = || (!has_ids).then(|| row.id.to_string());
                let id = call_id.as_ref().map(|id| self.call_id_for_this_model(row.id, id));
                let Some(id) = &id.or_else(stand_in) else { return };
                let is_speaker = |message: &&mut Message| message.role != Role::Tool;
                let speaker = messages.iter_mut().rfind(is_speaker).map(|message| message.role);
                if self.rounds.contains_key(&row.id) || speaker != Some(Role::Assistant) {
                    messages.push(self.assistant_message(row.id, ""));
                }
                if let Some(caller) = messages.iter_mut().rfind(is_speaker) {
                    caller.calls.push(Call::new(id, name, arguments.clone()));
                }
                let otherwise = match call_key {
                    _ if row.status == RowStatus::Streaming => UNFINISHED,
                    Some(_) if self.transcript.started_calls.contains_key(&row.id) => RAN_IN_PART,
                    Some(_) => NEVER_STARTED,
                    None => NO_RESULT,
                };
                let output = Some(OutputSource::Call {
                    has_failed: row.status != RowStatus::Complete,
                    execution: tool.execution_id.clone(),
                });
                let text = result.as_deref().unwrap_or(otherwise);
                let content = row.attachments.iter().cloned().fold(text.into(), Content::attach);
                messages.push(Message { output, ..Message::tool_result(id, content) });
            }
            _ => {}
        }
    }

    /// A server may refuse another's ids.
    fn call_id_for_this_model(&self, row: RowId, id: &str) -> String {
        match self.rounds.range(..=row).next_back() {
            Some((_, round)) if round.issuer != self.issuer() => neutral_call_id(row),
            _ => id.to_owned(),
        }
    }

    fn assistant_message(&self, first_row: RowId, text: &str) -> Message {
        let round = self.rounds.get(&first_row).filter(|round| round.issuer == self.issuer());
        Message { replay: round.and_then(|round| round.replay.clone()), ..Message::assistant(text) }
    }

    fn user_message(&self, id: &InputId) -> Option<Message> {
        let submission = self.submissions.get(id)?;
        let output = submission.preface.is_some().then(|| OutputSource::Preface(id.clone()));
        Some(Message { output, ..Message::user(submission.as_sent()) })
    }
}

/// Nine letters and digits suit every server that is known.
pub(crate) fn neutral_call_id(row: RowId) -> String {
    format!("r{:08x}", row.0)
}

impl Conversation {
    pub(crate) fn into_messages(self) -> Vec<Message> {
        let turns = self.earlier_turns.into_iter().flatten().chain(self.current_turn);
        self.summary.map(Message::assistant).into_iter().chain(turns).collect()
    }
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
