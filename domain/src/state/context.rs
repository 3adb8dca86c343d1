//! The conversation as a stateless provider is given it, and as a failure might quote it.

use super::SessionState;
use crate::client::{Row, RowKind};
use crate::conversation::Message;
use crate::ids::{InputId, RowId, TurnId};
use crate::provider::Conversation;

impl SessionState {
    /// The accepted messages and replies since the last summary, then the messages of `sending`.
    pub(crate) fn conversation(&self, sending: Vec<InputId>) -> Conversation {
        let (summary, keep_from) = self.transcript.summary.clone().unzip();
        let mut turns: Vec<(&TurnId, Vec<Message>)> = Vec::new();
        for (_, row) in self.transcript.rows.range(keep_from.unwrap_or(RowId(0))..) {
            let Some(message) = self.message_of(row) else { continue };
            match turns.last_mut() {
                Some((turn, messages)) if **turn == row.turn_id => messages.push(message),
                _ => turns.push((&row.turn_id, vec![message])),
            }
        }
        let live = turns.pop_if(|(turn, _)| Some(*turn) == self.transcript.live_id());
        let mut current_turn = live.map(|(_, messages)| messages).unwrap_or_default();
        current_turn.extend(sending.iter().filter_map(|id| self.user_message(id)));
        let earlier_turns = turns.into_iter().map(|(_, messages)| messages).collect();
        Conversation { model: self.model.clone(), summary, earlier_turns, current_turn, sending }
    }

    /// Every text that a provider has seen, or may have.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        let prompts = self.submissions.all().iter().flat_map(|sent| sent.content.texts());
        let rows = self.transcript.rows.values().filter(|row| {
            // A notice may hold an earlier cause, and the same failure must not blank its own.
            !matches!(row.kind, RowKind::User | RowKind::Notice)
        });
        let output = rows.flat_map(|row| {
            let tool = row.tool.iter().flat_map(|tool| {
                let arguments = tool.arguments.values().filter_map(|value| value.as_str());
                arguments.chain(tool.result.as_deref())
            });
            tool.chain([row.text.as_str()])
        });
        let summary = self.transcript.summary.iter().flat_map(|(summary, _)| summary.texts());
        prompts.chain(output).chain(summary)
    }

    fn message_of(&self, row: &Row) -> Option<Message> {
        match row.kind {
            RowKind::User => self.user_message(row.input_id.as_ref()?),
            RowKind::Assistant if !row.text.trim().is_empty() => {
                Some(Message::assistant(row.text.as_str()))
            }
            _ => None,
        }
    }

    fn user_message(&self, id: &InputId) -> Option<Message> {
        Some(Message::user(self.submissions.get(id)?.content.clone()))
    }
}
