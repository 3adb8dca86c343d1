//! Going on when a client asks: from a turn that has ended, or from wherever a message got to.

use super::Machine;
use crate::client::{Delivery, Error, ErrorKind, Mode, Prompt, Receipt, TurnStatus};
use crate::ids::{InputId, TurnId};
use crate::notices;
use crate::state::Submission;

/// Why the host queues a message of its own accord.
pub(super) enum Sequel {
    /// In the place of this message.
    Resend(InputId),
    /// To go on from this turn.
    Continue(TurnId),
}

impl Machine {
    /// Goes on from `meant`, or from the last turn that has a message, in a new turn. Gives the
    /// receipt of the message that opens it. Asking again for the same turn gives the same one.
    pub fn continue_turn(&mut self, meant: Option<&TurnId>) -> Result<Receipt, Error> {
        let last = self.state.transcript.messages().next().map(|row| &row.turn_id);
        let Some(id) = meant.or(last).cloned() else {
            return Err(Error::new(ErrorKind::NotFound, "the session has no turn to continue"));
        };
        let refusal = |kind, why: &str| Err(Error::new(kind, format!("turn `{id}` {why}")));
        let has_message = self.state.transcript.has_message_in(&id);
        match self.state.transcript.turn(&id).map(|turn| turn.status) {
            Some(TurnStatus::Running) => refusal(ErrorKind::SessionBusy, "is still running"),
            Some(TurnStatus::Complete) => refusal(ErrorKind::OperationConflict, "is complete"),
            _ if has_message => self.go_on_from(&id),
            Some(_) => refusal(ErrorKind::OperationConflict, "has no accepted message"),
            None => refusal(ErrorKind::NotFound, "does not exist"),
        }
    }

    /// Does whatever `input` still needs for a complete reply, and gives the receipt to follow.
    pub fn retry(&mut self, input: &InputId) -> Result<Receipt, Error> {
        let message = self.latest_attempt(self.submission(input)?).clone();
        let status = |turn: &TurnId| self.state.transcript.turn(turn).map(|turn| turn.status);
        match &message.state {
            Delivery::Rejected { .. } if message.continues.is_none() => {
                let (input, resend) = (self.unused_input_id(), Sequel::Resend(message.id.clone()));
                self.enqueue(input.clone(), message.as_prompt(), Some(resend))?;
                self.receipt(&input)
            }
            // Starting the agent looks for the message. Its turn goes on only if it is found.
            Delivery::Unknown { .. } if self.capabilities().history && !message.dismissed => {
                let turn =
                    message.steered_into.clone().unwrap_or_else(|| message.id.clone().into());
                // A turn that runs may still echo it, and its end would withdraw a continuation.
                match status(&turn) {
                    Some(TurnStatus::Running) => Ok(message.receipt()),
                    _ => self.go_on_from(&turn),
                }
            }
            Delivery::Accepted { turn_id }
                if !matches!(status(turn_id), Some(TurnStatus::Running | TurnStatus::Complete)) =>
            {
                self.go_on_from(turn_id)
            }
            _ => Ok(message.receipt()),
        }
    }

    /// The last of the resends and continuations that began with `message`.
    fn latest_attempt<'a>(&'a self, mut message: &'a Submission) -> &'a Submission {
        // A journal that was pieced together by hand could lead in a circle.
        for _ in self.state.submissions.all() {
            let next = match (&message.resent_as, &message.state) {
                (Some(resent), _) => self.state.submissions.get(resent),
                (None, Delivery::Accepted { turn_id }) => self.continuation_of(turn_id),
                (None, _) => None,
            };
            let Some(next) = next else { break };
            message = next;
        }
        message
    }

    /// The message that has opened a new turn to go on from `turn`, or is on its way to.
    fn continuation_of<'a>(&'a self, turn: &'a TurnId) -> Option<&'a Submission> {
        if self.state.transcript.live_id() == Some(turn) {
            return None;
        }
        self.state.submissions.continuing(turn).find(|message| match &message.state {
            Delivery::Queued { .. } | Delivery::Sent => true,
            Delivery::Accepted { turn_id } => turn_id != turn,
            Delivery::Rejected { .. } | Delivery::Unknown { .. } => false,
        })
    }

    fn go_on_from(&mut self, turn: &TurnId) -> Result<Receipt, Error> {
        if let Some(known) = self.continuation_of(turn) {
            return Ok(known.receipt());
        }
        let transcript = &self.state.transcript;
        let is_last = transcript.messages().next().is_none_or(|row| row.turn_id == *turn);
        let opener = transcript.messages().filter(|row| !is_last && row.turn_id == *turn).last();
        let status = transcript.turn(turn).map_or(TurnStatus::Interrupted, |turn| turn.status);
        let text = notices::after_turn(status, opener.map(|row| row.text.as_str()));
        let input = self.unused_input_id();
        let prompt = Prompt { schema: self.schema_of(turn), ..Prompt::new(text).mode(Mode::Queue) };
        self.enqueue(input.clone(), prompt, Some(Sequel::Continue(turn.clone())))?;
        self.receipt(&input)
    }
}
