//! Sends the prompt, and follows the session's events until its outcome is known.

use super::approval::Approver;
use super::outcome::Outcome;
use super::printer::Printer;
use crate::cli::problem::{Exit, Problem};
use crate::cli::terminal::note;
use crate::{
    Cursor, Delivery, Event, EventKind, Host, InputId, Prompt, RowKind, SessionId, Snapshot,
    Subscription, SubscriptionEnd, TurnId,
};

pub(super) struct Follower<'a> {
    host: &'a Host,
    session: SessionId,
    events: Subscription,
    cursor: Cursor,
    input: InputId,
    turn: Option<TurnId>,
    printer: &'a mut Printer,
    approver: Approver,
}

impl<'a> Follower<'a> {
    pub fn new(
        host: &'a Host,
        session: &Snapshot,
        events: Subscription,
        input: InputId,
        printer: &'a mut Printer,
    ) -> Self {
        Self {
            host,
            session: session.session_id.clone(),
            events,
            cursor: session.cursor,
            input,
            turn: None,
            printer,
            approver: Approver::default(),
        }
    }

    pub async fn send(mut self, prompt: Prompt) -> Result<Outcome, Problem> {
        let receipt = self.host.submit(&self.session, prompt).await?;
        // A new message cannot have got further than this yet.
        if !matches!(receipt.state, Delivery::Queued { .. } | Delivery::Sent) {
            return self.recall(&receipt.state).await;
        }
        loop {
            let event = match self.events.ready() {
                Some(event) => event,
                None => self.wait().await?,
            };
            self.cursor = event.cursor.unwrap_or(self.cursor);
            self.printer.event(&event, self.turn.as_ref()).await?;
            if let Some(outcome) = self.take_in(event.kind) {
                return Ok(outcome);
            }
        }
    }

    /// The stored outcome of a message that an earlier run sent.
    async fn recall(&mut self, state: &Delivery) -> Result<Outcome, Problem> {
        let Delivery::Accepted { turn_id, .. } = state else {
            note("note: this input id is settled, so nothing was sent; another try needs a new id");
            return Ok(Outcome::of_delivery(state).unwrap_or(Outcome::Interrupted));
        };
        let session = self.host.archive().transcript(&self.session).await?;
        for row in &session.messages {
            if row.turn_id == *turn_id && row.kind == RowKind::Assistant {
                self.printer.reply_text(row.id, &row.text);
            }
        }
        let turn = session.turns.iter().find(|turn| turn.turn_id == *turn_id);
        Ok(turn.map_or(Outcome::Interrupted, Outcome::of_turn))
    }

    fn take_in(&mut self, event: EventKind) -> Option<Outcome> {
        match event {
            EventKind::InputAccepted(receipt)
            | EventKind::InputRejected(receipt)
            | EventKind::InputUnknown(receipt)
                if receipt.input_id == self.input =>
            {
                if let Delivery::Accepted { turn_id, .. } = &receipt.state {
                    self.turn = Some(turn_id.clone());
                }
                return Outcome::of_delivery(&receipt.state);
            }
            EventKind::TurnComplete(turn) if self.turn.as_ref() == Some(&turn.turn_id) => {
                return Some(Outcome::of_turn(&turn));
            }
            EventKind::ApprovalRequest(approval) => self.approver.add(approval),
            EventKind::ApprovalSettled { approval, answer, .. } => {
                self.approver.settled(&approval, &answer);
            }
            _ => {}
        }
        None
    }

    /// Prints what is pending, and waits for an event while any approval is being asked.
    async fn wait(&mut self) -> Result<Event, Problem> {
        self.printer.flush().await?;
        loop {
            let next = tokio::select! {
                biased;
                next = self.events.next() => next,
                (approval, decision) = self.approver.next_answer() => {
                    self.host.respond(&self.session, &approval, decision).await?;
                    continue;
                }
            };
            match next {
                Ok(event) => return Ok(event),
                // A slow reader of stdout loses nothing: the journal has it all.
                Err(SubscriptionEnd::Lagged) => {
                    self.events = self.host.resume(&self.session, self.cursor).await?.events;
                }
                Err(SubscriptionEnd::Failed(error)) => return Err(error.into()),
                Err(end) => return Err(Problem::new("internal", end.to_string(), Exit::Failed)),
            }
        }
    }
}
