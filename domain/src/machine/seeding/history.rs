//! A new session that is given earlier messages.

use super::{Draft, Seed};
use crate::client::{
    Error, ErrorKind, Mode, Prompt, RowKind, RowStatus, Turn, TurnStatus, WaitingFor,
};
use crate::conversation::{Message, Role};
use crate::ids::{InputId, SessionId};
use crate::journal::{Entry, Origin, Record, Route, Stamp, TurnKind};
use crate::limits::HISTORY_MESSAGES;
use crate::machine::Machine;
use crate::machine::requests::title_of;

impl Seed {
    /// Each of the user's messages opens a turn, which has the replies up to the next.
    pub fn of_history(
        id: SessionId,
        mut origin: Origin,
        route: Route,
        history: &[Message],
        unix_ms: u64,
    ) -> Result<Self, Error> {
        check(history)?;
        let opener = history.iter().find(|message| message.role == Role::User);
        origin.title = origin.title.or(opener.map(|it| title_of(&it.content)));
        let stamp = Stamp { seq: 1, at_ms: unix_ms, ..Stamp::default() };
        let first = Record { stamp, entry: Entry::Created { origin, route } };
        let mut draft = Draft::new(id, vec![first], unix_ms);
        let machine = &mut draft.machine;
        for (number, message) in (1..).zip(history) {
            if message.role == Role::User {
                machine.add_earlier(format!("history_{number}").parse()?, message);
            } else {
                let (turn, text) = (machine.ensure_turn(None), message.content.text().into_owned());
                machine.draw(turn, RowKind::Assistant, RowStatus::Complete, text);
            }
        }
        machine.complete_earlier();
        machine.record(Entry::Inherited { thread: None, through: None });
        Ok(draft.finish())
    }
}

impl Machine {
    fn add_earlier(&mut self, input: InputId, message: &Message) {
        self.complete_earlier();
        self.record(Entry::Queued {
            input: input.clone(),
            mode: Mode::Queue,
            content: message.content.clone(),
            schema: None,
            waiting_for: WaitingFor::Provider,
            resend_of: None,
            continues: None,
        });
        self.record(Entry::Sent {
            input: input.clone(),
            into: None,
            preface: None,
            goes_again: false,
        });
        let turn = self.begin_turn(Some(input.clone()), TurnKind::Conversation);
        self.record(Entry::Accepted { input, turn });
    }

    fn complete_earlier(&mut self) {
        if let Some(turn) = self.state.transcript.live_id().cloned() {
            self.record(Entry::TurnEnded(Turn::new(turn, TurnStatus::Complete)));
        }
    }
}

fn check(history: &[Message]) -> Result<(), Error> {
    if history.len() > HISTORY_MESSAGES {
        let detail = format!("`history` has over {HISTORY_MESSAGES} messages");
        return Err(Error::new(ErrorKind::TooLarge, detail));
    }
    for (place, Message { role, content, calls, .. }) in history.iter().enumerate() {
        let about = |kind, why: &str| Error::new(kind, format!("`history[{place}]`: {why}"));
        if *role == Role::Tool || !calls.is_empty() || content.attachments().next().is_some() {
            return Err(about(
                ErrorKind::InvalidParams,
                "only a user's or an assistant's text can be given",
            ));
        }
        Prompt::new(content.clone()).check().map_err(|error| about(error.kind, &error.detail))?;
    }
    Ok(())
}
