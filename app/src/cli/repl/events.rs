//! The session's events, taken into its state and the view.

use std::time::Instant;

use super::outgoing::Returned;
use super::state::Repl;
use super::text::{DIM, YELLOW};
use crate::cli::error::CliError;
use crate::cli::show::{fate, with_files};
use crate::client::LARGEST_PAGE;
use crate::history::Source;
use crate::{Category, Delivery, Event, EventKind, ExecutionId, Receipt, Retry, RowStatus};

/// How many events may come between two keys.
const BATCH: usize = 1024;

impl Repl {
    /// `first`, and those that are waiting behind it.
    pub(super) async fn on_events(
        &mut self,
        first: Result<Event, CliError>,
    ) -> Result<(), CliError> {
        let first = first.map_err(|error| {
            let rows = self.state().into_iter().flat_map(|state| &state.messages);
            self.drawn_up_to =
                rows.take_while(|row| row.status != RowStatus::Streaming).last().map(|row| row.id);
            self.lose_session();
            error.with_hint("your next message opens the session again")
        })?;
        self.on_event(first).await?;
        for _ in 1..BATCH {
            let Some(event) = self.session.as_mut().and_then(|session| session.events.ready())
            else {
                break;
            };
            self.on_event(event).await?;
        }
        Ok(())
    }

    pub(super) async fn drain_events(&mut self) {
        while let Some(event) = self.session.as_mut().and_then(|session| session.events.ready()) {
            if let Err(error) = self.on_event(event).await {
                self.view.error(&error);
            }
        }
    }

    async fn on_event(&mut self, event: Event) -> Result<(), CliError> {
        let Some(session) = &mut self.session else { return Ok(()) };
        if let EventKind::RowPut { row, .. } = &event.kind {
            let before = session.state.messages.iter().rfind(|known| known.id <= row.id);
            self.view.put_row(row, before.filter(|known| known.id == row.id), &session.state);
        }
        session.state.apply(&event);
        session.expects_work &= !starts_work(&event.kind);
        let state = &session.state;
        if let Some(result) = event.kind.task_result()
            && let Some(task) = state.tasks.iter().rfind(|task| task.task_id == result.task_id)
        {
            self.view.task_result(task, &state.provider);
        }
        match event.kind {
            EventKind::MessageDelta { row_id, text, .. }
            | EventKind::ReasoningDelta { row_id, text, .. } => {
                self.view.stream(row_id, &text);
                self.set_notice(None);
            }
            EventKind::RowPut { .. } => self.set_notice(None),
            EventKind::TurnNotice { text, .. } if !self.screen.is_interactive() => {
                self.view.say(DIM, &text)
            }
            EventKind::TurnNotice { text, .. } => self.set_notice(Some(text)),
            EventKind::TurnComplete(turn) => {
                let time = self.activity.as_ref().map(|activity| activity.since.elapsed());
                self.view.end_turn(&turn, time, &state.provider);
                // A queued message's turn has a time of its own.
                if let Some(activity) = &mut self.activity {
                    activity.since = Instant::now();
                }
                self.set_notice(None);
            }
            EventKind::InputAccepted(Receipt {
                input_id,
                state: Delivery::Accepted { turn_id, .. },
                ..
            }) if self.submitted.sent.contains(&input_id) => {
                self.submitted.sent.remove(&input_id);
                self.submitted.lent.remove(&input_id);
                self.submitted.begun.insert(turn_id);
            }
            EventKind::InputRejected(receipt) | EventKind::InputUnknown(receipt) => {
                self.on_settled_input(receipt)
            }
            // Piped lines were all written before it appeared, so none of them can answer it.
            // Another client's is left for that client.
            EventKind::ApprovalRequest(approval) if !self.screen.is_interactive() => {
                let asker = approval.task_id.clone().map(Into::into).or(state.live_turn_id.clone());
                if self.target.client.is_remote()
                    && !asker.is_some_and(|id| self.submitted.begun.contains(&id))
                {
                    return Ok(());
                }
                if self.target.leaves_approvals() {
                    self.left_waiting =
                        Some(self.target.left_waiting(&state.session_id, &approval));
                    return Ok(());
                }
                self.target
                    .client
                    .decline_unattended(&state.session_id, &approval.approval_id)
                    .await?;
            }
            EventKind::ApprovalSettled { approval, answer, .. } => {
                let asked = self
                    .asking
                    .take_if(|asking| asking.approval.approval_id == approval.approval_id);
                self.view.settled(&approval, &answer, asked.is_some());
            }
            EventKind::ExecutionStart(command) => self.view.begin_command(&command),
            EventKind::ExecutionOutput(output) => {
                let caught_up = self.catch_up(&output.execution_id, output.offset).await;
                self.view.output(&output.execution_id, output.offset, &output.text);
                return caught_up;
            }
            EventKind::ExecutionExit { execution_id, exit_code, status, .. } => {
                let screen = self.read_ending(&execution_id).await;
                let shown = screen.as_ref().ok().and_then(Option::as_deref);
                self.view.end_command(&execution_id, exit_code, &status, shown);
                return screen.map(drop);
            }
            EventKind::SessionUpdated(changes) => {
                if changes.model.is_some() || changes.default_model {
                    self.target.new_session.model = changes.model;
                }
                self.target.own_policy = changes.approve.or(self.target.own_policy);
            }
            EventKind::ToolRequest(request) => {
                self.set_notice(Some(format!("waiting for a client to run `{}`", request.name)));
            }
            EventKind::SessionDeleted { .. } => {
                self.lose_session();
                self.target.existing = None;
                self.view
                    .say(YELLOW, "This session was deleted. Your next message begins a new one.");
            }
            _ => {}
        }
        Ok(())
    }

    fn on_settled_input(&mut self, receipt: Receipt) {
        let is_own = self.submitted.sent.remove(&receipt.input_id);
        let lent = self.submitted.lent.remove(&receipt.input_id).unwrap_or_default();
        // Those of a refused message may be why, and would then spoil the next one too.
        if let Delivery::Rejected { category, retry, .. } = receipt.state
            && (category == Category::Withdrawn || retry == Retry::Later)
        {
            self.submitted.attachments.extend(lent);
        }
        let shown = with_files(&receipt.text, &receipt.attachments);
        match &receipt.state {
            Delivery::Rejected { category: Category::Withdrawn, .. } if is_own => {
                self.submitted.returned.push(Returned::message(receipt.text));
            }
            Delivery::Rejected { category: Category::Undelivered, .. }
                if is_own && self.is_leaving =>
            {
                self.submitted.returned.push(Returned::message(receipt.text));
            }
            Delivery::Rejected { category: Category::Withdrawn, .. } => {}
            Delivery::Rejected { category, failure, .. } => {
                self.view.rejected(&shown, *category, failure.as_ref(), &self.target.provider);
                self.tip = is_own.then(|| "↑ brings the message back".to_owned());
            }
            _ if receipt.dismissed || receipt.resent_as.is_some() => {}
            _ => {
                self.view.prompt(&shown);
                self.view.add(YELLOW, &fate(&receipt).unwrap_or_default());
                self.view
                    .add(DIM, "/resend sends it again, so it may arrive twice; /dismiss leaves it");
            }
        }
    }

    /// Live output may be skipped, and the history has it all.
    async fn catch_up(&mut self, id: &ExecutionId, until: u64) -> Result<(), CliError> {
        let Some(session) = &self.session else { return Ok(()) };
        while let Some(offset) = self.view.wanted_offset(id).filter(|offset| *offset < until) {
            let client = &self.target.client;
            let page = client
                .read(&session.state.session_id, id, Source::Output, offset, LARGEST_PAGE)
                .await?;
            let start = page.next_offset.saturating_sub(page.text.len() as u64);
            self.view.output(id, start, &page.text);
            if !page.has_more || page.text.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Prints the rest of a command's output, or gives its last screen if that is too much.
    async fn read_ending(&mut self, id: &ExecutionId) -> Result<Option<String>, CliError> {
        self.catch_up(id, u64::MAX).await?;
        let Some(state) = self.state().filter(|_| self.view.has_overflowed(id)) else {
            return Ok(None);
        };
        Ok(Some(
            self.target
                .client
                .read(&state.session_id, id, Source::Screen, 0, LARGEST_PAGE)
                .await?
                .text,
        ))
    }

    fn set_notice(&mut self, notice: Option<String>) {
        if let Some(activity) = &mut self.activity {
            activity.notice = notice;
        }
    }
}

fn starts_work(event: &EventKind) -> bool {
    matches!(
        event,
        EventKind::InputQueued(_)
            | EventKind::TurnStart { .. }
            | EventKind::TaskStart(_)
            | EventKind::ExecutionStart(_)
    )
}
