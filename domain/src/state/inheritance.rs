//! A conversation that a session began with, and that its agent has to be told once.

use serde::{Deserialize, Serialize};

use super::SessionState;
use crate::client::{AgentCommand, Row};
use crate::conversation::Content;
use crate::ids::{InputId, RowId};
use crate::journal::Record;
use crate::side_prompts::{self, Briefing};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inheritance {
    /// An agent's own thread that has the conversation, up to the turn of the message `through`.
    pub thread: Option<String>,
    pub through: Option<InputId>,
    /// The inherited rows come before this.
    end: RowId,
    is_told: bool,
}

impl Inheritance {
    pub(super) fn new(record: &Record, thread: &Option<String>, through: &Option<InputId>) -> Self {
        let (thread, through) = (thread.clone(), through.clone());
        Self { thread, through, end: RowId(record.stamp.seq), is_told: false }
    }
}

impl SessionState {
    /// What an agent has yet to be told.
    pub fn untold(&self) -> Option<&Inheritance> {
        self.inheritance.as_ref().filter(|it| !it.is_told && !self.route.capabilities.stateless)
    }

    /// What goes before `message`, if that is the first that the agent's model will see.
    ///
    /// It is not stored with the message, or a fork of this session would tell everything twice.
    pub(crate) fn briefing_for(&self, message: &Content) -> Option<Briefing> {
        self.untold().filter(|_| can_carry_briefing(message))?;
        side_prompts::briefing(&self.conversation(Vec::new()).into_messages())
    }

    /// The messages that this session's own provider accepted, the latest first.
    pub(super) fn own_messages(&self) -> impl Iterator<Item = &Row> {
        let end = self.inheritance.as_ref().map(|it| it.end);
        self.transcript.messages().take_while(move |row| Some(row.id) > end)
    }

    pub(super) fn note_told(&mut self, accepted: &InputId) {
        if let Some(inheritance) = self.inheritance.as_mut().filter(|it| !it.is_told) {
            let message = self.submissions.get(accepted);
            inheritance.is_told = message.is_some_and(|it| can_carry_briefing(&it.content));
        }
    }
}

/// An agent sees a command only at the start of a message.
fn can_carry_briefing(message: &Content) -> bool {
    AgentCommand::parse(&message.text()).is_none()
}
