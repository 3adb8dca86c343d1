//! Sends the prompt, and follows the session's events until its outcome is known.

use super::approval::Approver;
use super::outcome::RunOutcome;
use super::printer::Printer;
use crate::cli::error::CliError;
use crate::cli::terminal::print_stderr;
use crate::client::{Client, Feed};
use crate::{
    Approval, Delivery, Event, EventKind, InputId, Prompt, Receipt, RowKind, SessionId, Snapshot,
    TurnId, TurnStatus, WaitingFor,
};

pub(super) struct Follower<'a> {
    client: &'a Client,
    session: SessionId,
    events: Feed,
    input: InputId,
    turn: Option<TurnId>,
    /// Whether the running turn is another client's.
    is_waiting: bool,
    printer: &'a mut Printer,
    approver: Approver,
}

impl<'a> Follower<'a> {
    pub fn new(
        client: &'a Client,
        session: &Snapshot,
        events: Feed,
        input: InputId,
        printer: &'a mut Printer,
    ) -> Self {
        let is_sent = |r: &Receipt| r.input_id == input && r.state == Delivery::Sent;
        Self {
            client,
            session: session.session_id.clone(),
            events,
            is_waiting: !session.submissions.iter().any(is_sent),
            input,
            turn: None,
            printer,
            approver: Approver::default(),
        }
    }

    pub async fn send(mut self, prompt: Prompt) -> Result<RunOutcome, CliError> {
        let receipt = self.client.submit(&self.session, prompt).await?;
        if let Delivery::Queued { waiting_for: WaitingFor::TurnEnd, .. } = receipt.state {
            print_stderr(
                "note: waiting for another client's turn, and for any approval that it needs",
            );
        }
        // A new message cannot have got further than this yet.
        if !matches!(receipt.state, Delivery::Queued { .. } | Delivery::Sent)
            && let Some(outcome) = self.recall(&receipt.state).await?
        {
            return Ok(outcome);
        }
        loop {
            let event = match self.events.ready() {
                Some(event) => event,
                None => self.wait().await?,
            };
            self.printer.event(&event, self.turn.as_ref()).await?;
            if let Some(outcome) = self.take_in(event.kind) {
                return Ok(outcome);
            }
        }
    }

    /// Catches up with a message that an earlier run sent. With no outcome, its turn still runs.
    async fn recall(&mut self, state: &Delivery) -> Result<Option<RunOutcome>, CliError> {
        let Delivery::Accepted { turn_id, .. } = state else {
            print_stderr(
                "note: this input id is settled, so nothing was sent; another try needs a new id",
            );
            return Ok(Some(RunOutcome::of_delivery(state).unwrap_or(RunOutcome::Interrupted)));
        };
        let session = self.client.transcript(&self.session).await?;
        for row in &session.messages {
            if row.turn_id == *turn_id && row.kind == RowKind::Assistant {
                self.printer.earlier_reply(row.id, &row.text);
            }
        }
        match session.turns.iter().find(|turn| turn.turn_id == *turn_id) {
            Some(turn) if turn.status == TurnStatus::Running => {
                self.events.move_to(session.cursor).await?;
                (self.turn, self.is_waiting) = (Some(turn_id.clone()), false);
                session.approvals.into_iter().for_each(|approval| self.consider(approval));
                Ok(None)
            }
            turn => Ok(Some(turn.map_or(RunOutcome::Interrupted, RunOutcome::of_turn))),
        }
    }

    fn take_in(&mut self, event: EventKind) -> Option<RunOutcome> {
        match event {
            EventKind::InputQueued(receipt)
            | EventKind::InputSent(receipt)
            | EventKind::InputAccepted(receipt)
            | EventKind::InputRejected(receipt)
            | EventKind::InputUnknown(receipt)
                if receipt.input_id == self.input =>
            {
                self.is_waiting = matches!(receipt.state, Delivery::Queued { .. });
                if let Delivery::Accepted { turn_id, .. } = &receipt.state {
                    self.turn = Some(turn_id.clone());
                }
                return RunOutcome::of_delivery(&receipt.state);
            }
            EventKind::TurnComplete(turn) if self.turn.as_ref() == Some(&turn.turn_id) => {
                return Some(RunOutcome::of_turn(&turn));
            }
            EventKind::ApprovalRequest(approval) => self.consider(approval),
            EventKind::ApprovalSettled { approval, answer, .. } if self.is_ours(&approval) => {
                self.approver.settled(&approval, &answer);
            }
            _ => {}
        }
        None
    }

    fn consider(&mut self, approval: Approval) {
        if self.is_ours(&approval) {
            self.approver.add(approval);
        }
    }

    /// A script must not decline what another client of the gateway is being asked.
    fn is_ours(&self, approval: &Approval) -> bool {
        !self.client.is_remote() || (!self.is_waiting && approval.task_id.is_none())
    }

    /// Prints what is pending, and waits for an event while any approval is being asked.
    async fn wait(&mut self) -> Result<Event, CliError> {
        self.printer.flush().await?;
        loop {
            tokio::select! {
                biased;
                next = self.events.next() => return Ok(next?),
                (approval, decision) = self.approver.next_answer() => {
                    self.client.respond(&self.session, &approval, decision).await?;
                }
            }
        }
    }
}
