//! Reads a session's [`Past`] from its transcript.

use super::SessionState;
use crate::client::{AgentCommand, Row, RowKind, TurnStatus};
use crate::conversation::{Call, Content, Message};
use crate::failure::FailureReason;
use crate::ids::InputId;
use crate::past::{Past, UnfinishedTurn};
use crate::provider_style::ProviderStyle;
use crate::side_prompts;

/// How many unfinished turns are worth telling again.
const RETOLD_TURNS: usize = 8;

impl SessionState {
    pub fn past(&self) -> Past {
        if ProviderStyle::of(self.route.capabilities).is_sent_the_conversation() {
            return Past::default();
        }
        let messages = || self.own_messages();
        // An agent answers many of its commands without its model, and saves nothing for them.
        let said = || messages().filter(|row| AgentCommand::parse(&row.text).is_none());
        let unfinished = said().take_while(|row| !self.has_completed(row));
        let unfinished = unfinished.filter(|row| !self.was_refused(row)).take(RETOLD_TURNS);
        let mut unfinished: Vec<_> = unfinished.map(|row| self.unfinished_turn(row)).collect();
        unfinished.reverse();
        let unsaved = (!said().any(|row| self.has_completed(row))).then(|| {
            let has_spoken = messages().any(|row| mode_in(row).is_none());
            let transcript = side_prompts::transcript(&self.messages());
            transcript.filter(|_| has_spoken).unwrap_or_default()
        });
        Past { unfinished, unsaved, mode: self.agent_mode.clone(), cost: self.cost.clone() }
    }

    pub(super) fn note_mode(&mut self, accepted: &InputId) {
        let row = self.submissions.get(accepted).and_then(|it| self.transcript.rows.get(&it.row));
        if let Some(mode) = row.and_then(mode_in).filter(|mode| !mode.is_empty()) {
            self.agent_mode = Some(mode.to_owned());
        }
    }

    fn has_completed(&self, message: &Row) -> bool {
        let turn = self.transcript.turn(&message.turn_id);
        turn.is_some_and(|turn| turn.status == TurnStatus::Complete)
    }

    /// Such a turn is dropped for what it holds, and would fail the next one too.
    fn was_refused(&self, message: &Row) -> bool {
        let failure = self.transcript.turn(&message.turn_id).and_then(|it| it.failure.as_ref());
        failure.is_some_and(|failure| {
            matches!(failure.reason, FailureReason::ContentFilter | FailureReason::ContextOverflow)
        })
    }

    fn unfinished_turn(&self, message: &Row) -> UnfinishedTurn {
        let later = self.transcript.rows.range(message.id..).map(|(_, row)| row).skip(1);
        let files = message.attachments.iter().cloned();
        let mut turn =
            vec![Message::user(files.fold(message.text.as_str().into(), Content::attach))];
        for row in later.take_while(|row| row.kind != RowKind::User) {
            if let Some(tool) = &row.tool {
                let id = row.id.to_string();
                let calls = vec![Call::new(&id, &tool.name, tool.arguments.clone())];
                turn.push(Message { calls, ..Message::assistant("") });
                turn.extend(tool.result.as_deref().map(|result| Message::tool_result(&id, result)));
            } else if row.kind == RowKind::Assistant {
                turn.push(Message::assistant(row.text.as_str()));
            }
        }
        let earlier = self.own_messages().filter(|row| row.id < message.id);
        let earlier = earlier
            .filter(|row| AgentCommand::parse(&row.text).is_none() && !self.was_refused(row));
        UnfinishedTurn::new(&turn, &message.text, earlier.map(|row| row.text.as_str()))
    }
}

fn mode_in(message: &Row) -> Option<&str> {
    let (name, rest) = AgentCommand::parse(&message.text)?;
    (name == AgentCommand::MODE).then_some(rest)
}
