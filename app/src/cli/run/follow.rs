//! Sends the prompt, and follows the session's events until its outcome is known.

use std::cell::RefCell;

use super::approval::{Answer, Approver, terminal};
use super::outcome::RunOutcome;
use super::printer::Printer;
use crate::cli::error::CliError;
use crate::cli::target::SessionTarget;
use crate::cli::terminal::print_stderr;
use crate::client::{Client, Feed, fresh_input_id};
use crate::{
    Approval, Category, Delivery, Event, EventKind, InputId, Prompt, Receipt, SessionId, Snapshot,
    TurnId, TurnStatus, WaitingFor,
};

pub(super) struct Follower<'a> {
    client: &'a Client,
    target: &'a SessionTarget,
    session: SessionId,
    events: Feed,
    /// The message that is followed, which a retry changes. A signal's handler reads it too.
    input: &'a RefCell<InputId>,
    is_repeat: bool,
    turn: Option<TurnId>,
    /// Whether the running turn is another client's.
    is_waiting: bool,
    /// The approvals that were waiting before this run, which it never declines for want of a person.
    inherited: Vec<Approval>,
    /// The unknown message that a retry goes on from, if the agent turns out to have it.
    in_doubt: Option<Delivery>,
    /// Other messages to follow afterwards, until they are settled.
    behind: Vec<InputId>,
    printer: &'a mut Printer,
    approver: Approver,
    /// Events that are not printed yet, since they would push a question off the screen.
    held: Vec<Event>,
}

impl<'a> Follower<'a> {
    pub fn new(
        target: &'a SessionTarget,
        session: &Snapshot,
        events: Feed,
        input: &'a RefCell<InputId>,
        printer: &'a mut Printer,
    ) -> Self {
        let earlier = session.submissions.iter().find(|it| it.input_id == *input.borrow());
        Self {
            client: &target.client,
            target,
            session: session.session_id.clone(),
            events,
            input,
            is_repeat: earlier.is_some(),
            turn: None,
            is_waiting: earlier.is_none_or(|receipt| receipt.state != Delivery::Sent),
            inherited: session.approvals.iter().filter(|it| it.waits).cloned().collect(),
            in_doubt: None,
            behind: Vec::new(),
            printer,
            approver: Approver::default(),
            held: Vec::new(),
        }
    }

    pub async fn send(mut self, prompt: Prompt, retries: bool) -> Result<RunOutcome, CliError> {
        // Told to try later, a script would queue its prompt a second time.
        if let Some(approval) = self.inherited.first()
            && !(self.is_repeat || terminal().is_some())
        {
            print_stderr("note: nothing was sent, since an earlier turn is not over");
            return Ok(self.leave_waiting(approval));
        }
        let mut receipt = self.client.submit(&self.session, prompt).await?;
        if retries && !is_underway(&receipt) {
            receipt = self.client.retry(&self.session, &receipt.input_id).await?;
            self.input.replace(receipt.input_id.clone());
            self.is_waiting = receipt.state != Delivery::Sent;
        }
        if let Delivery::Queued { waiting_for: WaitingFor::TurnEnd, .. } = receipt.state {
            print_stderr(
                "note: waiting for another client's turn, and for any approval that it needs",
            );
        }
        // A new message cannot have got further than this yet.
        if (!is_underway(&receipt) || receipt.continues.is_some())
            && let Some(outcome) = self.recall(&receipt).await?
        {
            return Ok(outcome);
        }
        self.follow_all().await
    }

    /// Follows the live turn from here on, and the messages that wait behind it.
    pub async fn join(mut self, session: &Snapshot) -> Result<RunOutcome, CliError> {
        let Some(turn) = session.live_turn_id.clone() else { return Ok(RunOutcome::Complete) };
        (self.turn, self.is_waiting) = (Some(turn), false);
        let behind =
            session.submissions.iter().filter(|it| is_underway(it) && !self.client.is_remote());
        self.behind = behind.map(|receipt| receipt.input_id.clone()).collect();
        self.follow_all().await
    }

    /// Follows one message, and then those behind it, which would otherwise be cut off. Gives the
    /// first outcome that is not a complete turn.
    async fn follow_all(&mut self) -> Result<RunOutcome, CliError> {
        let mut outcome = self.follow().await?;
        while let Some(next) =
            self.behind.first().filter(|_| !matches!(outcome, RunOutcome::Waiting(..)))
        {
            self.input.replace(next.clone());
            outcome = match (outcome, self.follow().await?) {
                (RunOutcome::Complete, later) | (_, later @ RunOutcome::Waiting(..)) => later,
                (first, _) => first,
            };
        }
        Ok(outcome)
    }

    async fn follow(&mut self) -> Result<RunOutcome, CliError> {
        self.inherited.clone().into_iter().for_each(|approval| self.consider(approval));
        loop {
            let event = match self.events.ready() {
                Some(event) => event,
                None => match self.wait().await? {
                    Ok(event) => event,
                    Err(outcome) => return self.print_held().await.map(|()| outcome),
                },
            };
            if self.approver.is_asking() {
                self.held.push(event.clone());
            } else {
                self.print_held().await?;
                self.printer.event(&event, self.turn.as_ref()).await?;
            }
            if let Some(outcome) = self.take_in(event.kind) {
                self.print_held().await?;
                return Ok(outcome);
            }
        }
    }

    async fn print_held(&mut self) -> Result<(), CliError> {
        for event in std::mem::take(&mut self.held) {
            self.printer.event(&event, self.turn.as_ref()).await?;
        }
        Ok(())
    }

    /// Catches up with what an earlier run began. With no outcome, there is more to follow.
    async fn recall(&mut self, receipt: &Receipt) -> Result<Option<RunOutcome>, CliError> {
        if let Some(outcome) = RunOutcome::of_delivery(&receipt.state) {
            print_stderr(
                "note: this input id is settled, so nothing was sent; another try needs a new id",
            );
            return Ok(Some(outcome));
        }
        let session = self.client.transcript(&self.session).await?;
        let turn = |id: &TurnId| session.turns.iter().find(|turn| turn.turn_id == *id);
        let own = match &receipt.state {
            Delivery::Accepted { turn_id, .. } => Some(turn_id),
            _ => None,
        };
        let earlier =
            std::iter::successors(receipt.continues.as_ref(), |id| turn(id)?.continues.as_ref());
        let turns: Vec<&TurnId> = earlier.take(session.turns.len()).chain(own).collect();
        for row in &session.messages {
            if turns.contains(&&row.turn_id) {
                self.printer.earlier_reply(row);
            }
        }
        turns.iter().filter_map(|id| turn(id)).for_each(|turn| self.printer.turn_ended(turn));
        let is_gone_on_from = |it: &&Receipt| Some(it.input_id.clone().into()) == receipt.continues;
        self.in_doubt = session.submissions.iter().find(is_gone_on_from).map(|it| it.state.clone());
        let Some(own) = own else { return Ok(None) };
        match turn(own) {
            Some(turn) if turn.status == TurnStatus::Running => {
                self.events.move_to(session.cursor).await?;
                (self.turn, self.is_waiting) = (Some(own.clone()), false);
                self.inherited.retain(|approval| session.approvals.contains(approval));
                session.approvals.iter().for_each(|approval| self.consider(approval.clone()));
                Ok(None)
            }
            turn => Ok(Some(turn.map_or(RunOutcome::Interrupted(None), RunOutcome::of_turn))),
        }
    }

    fn take_in(&mut self, event: EventKind) -> Option<RunOutcome> {
        match &event {
            EventKind::InputAccepted(settled)
            | EventKind::InputRejected(settled)
            | EventKind::InputUnknown(settled) => self.behind.retain(|id| *id != settled.input_id),
            EventKind::ApprovalSettled { approval, .. } => {
                self.inherited.retain(|it| it != approval)
            }
            _ => {}
        }
        match event {
            EventKind::InputQueued(receipt)
            | EventKind::InputSent(receipt)
            | EventKind::InputAccepted(receipt)
            | EventKind::InputRejected(receipt)
            | EventKind::InputUnknown(receipt)
                if receipt.input_id == *self.input.borrow() =>
            {
                self.is_waiting = matches!(receipt.state, Delivery::Queued { .. });
                if let Delivery::Accepted { turn_id, .. } = &receipt.state {
                    self.turn = Some(turn_id.clone());
                }
                return RunOutcome::of_delivery(match (&receipt.state, &self.in_doubt) {
                    (
                        Delivery::Rejected { category: Category::Undelivered, .. },
                        Some(unknown @ Delivery::Unknown { .. }),
                    ) => unknown,
                    (state, _) => state,
                });
            }
            EventKind::TurnComplete(turn) if self.turn.as_ref() == Some(&turn.turn_id) => {
                self.printer.turn_ended(&turn);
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

    fn leave_waiting(&self, approval: &Approval) -> RunOutcome {
        RunOutcome::Waiting(
            self.target.left_waiting(&self.session, approval),
            approval.approval_id.clone(),
        )
    }

    /// Prints what is pending, and waits for an event while any approval is being asked.
    /// An approval that is left waiting ends the run.
    async fn wait(&mut self) -> Result<Result<Event, RunOutcome>, CliError> {
        if !self.approver.is_asking() {
            self.print_held().await?;
        }
        self.printer.flush().await?;
        loop {
            let (approval, answer) = tokio::select! {
                biased;
                next = self.events.next() => return Ok(Ok(next?)),
                answer = self.approver.next_answer() => answer,
            };
            let id = &approval.approval_id;
            match answer {
                Some(Answer { decision, words }) => {
                    // The words go first, so that the model has them when it hears the answer.
                    if let Some(words) = words {
                        let prompt = Prompt::new(words).input_id(fresh_input_id());
                        self.behind.push(self.client.submit(&self.session, prompt).await?.input_id);
                    }
                    self.client.respond(&self.session, id, decision).await?;
                }
                None if self.target.leaves_approvals() || self.inherited.contains(&approval) => {
                    return Ok(Err(self.leave_waiting(&approval)));
                }
                None => self.client.decline_unattended(&self.session, id).await?,
            }
        }
    }
}

fn is_underway(receipt: &Receipt) -> bool {
    matches!(receipt.state, Delivery::Queued { .. } | Delivery::Sent)
}
