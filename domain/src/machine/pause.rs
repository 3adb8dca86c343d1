//! A turn that outlives its provider: paused by a cut or an approval that waits, and then resumed.
//!
//! A pause keeps nothing but the journal, so this owner and any later one resume it alike.

use std::time::Duration;

use super::parts::{Ending, Phase, Purpose};
use super::{Audience, Machine, OnRestart, ProviderCall};
use crate::client::{Mode, RowKind, RowStatus, WaitingFor};
use crate::conversation::{Message, Role};
use crate::failure::{Failure, FailureReason};
use crate::ids::{InputId, RowId, TurnId};
use crate::journal::{Entry, TurnKind};
use crate::{limits, notices};

impl Machine {
    /// Pauses a turn that was cut `since_cut` ago, or ends it with `failure` if it is not to go on.
    pub(super) fn cut_turn(&mut self, failure: Failure, since_cut: Duration) {
        match self.ending_after_cut(failure, since_cut) {
            Some(ending) => self.end_turn(ending),
            None => self.pause_turn(),
        }
    }

    /// Lets the provider go while an approval waits that nobody here is about to answer.
    pub(super) fn pause_for_approval(&mut self) {
        if matches!(self.phase, Phase::Running(_))
            && self.stop.is_none()
            && (self.audience == Audience::Nobody || !self.is_staying())
            && self.state.waiting_approval().is_some()
        {
            self.pause_request();
        }
    }

    /// Drops a request that is only waiting for the host's word on a call.
    pub(super) fn pause_request(&mut self) {
        self.retire();
        self.give_up_on_in_flight(None);
        self.pause_turn();
    }

    pub(super) fn pause_turn(&mut self) {
        self.progress.forget_asks();
        self.close_approvals(|approval| approval.task_id.is_none() && !approval.waits);
        self.end_commands(|command| command.row_id.is_some() && !command.background);
        let cut_reply = self.cut_reply();
        for row in self.state.transcript.streaming.clone() {
            if let Some(refusal) = self.stored_refusal(row) {
                self.refuse_call(row, refusal);
            } else if Some(row) != cut_reply && self.unfinished_call(row).is_none() {
                self.record(Entry::RowEnded { row, status: RowStatus::Interrupted, text: None });
            }
        }
        self.progress.forget_rows();
        self.record_usage();
        // Its time is that of the cut, however long the turn had been silent.
        if self.is_handing_over() && self.state.waiting_approval().is_none() {
            self.record(Entry::Paused);
        }
        self.phase = Phase::Paused;
    }

    /// Counts a continuation, and tells clients of it. An agent is told too, by a message.
    pub(super) fn record_continuation(&mut self, after: FailureReason) {
        let Some(turn) = self.state.transcript.live_id().cloned() else { return };
        self.record(Entry::Continued { turn: turn.clone(), after });
        if !self.provider().is_sent_the_conversation() && self.resuming_message(&turn).is_none() {
            self.record(Entry::Queued {
                input: self.unused_input_id(),
                mode: Mode::Queue,
                content: notices::AFTER_RESTART.into(),
                schema: None,
                waiting_for: WaitingFor::Provider,
                resend_of: None,
                continues: Some(turn),
            });
        }
    }

    pub(super) fn can_resume(&self) -> bool {
        self.state.waiting_approval().is_none() && !self.is_handing_over()
    }

    pub(super) fn resume_turn(&mut self) {
        let Some(turn) = self.state.transcript.live_id().cloned() else { return };
        let message = self.resuming_message(&turn);
        let needs_message = !self.provider().is_sent_the_conversation()
            || !self.state.transcript.has_message_in(&turn);
        if message.is_none() && needs_message {
            let failure = self.state.submissions.continuing(&turn).next();
            let failure = failure.and_then(|message| message.state.failure()).cloned();
            return self.end_turn(failure.map_or(Ending::Interrupted, Ending::Failed));
        }
        if !self.ensure_link() {
            return;
        }
        match message {
            Some(input) => self.send_opener(input),
            None => self.resume_request(),
        }
    }

    pub(super) fn continue_within(&self) -> Option<Duration> {
        (self.rules.on_restart == OnRestart::Continue)
            .then(|| self.rules.continue_within.unwrap_or(limits::CONTINUE_WITHIN))
    }

    /// `None` if the turn is to go on.
    fn ending_after_cut(&self, failure: Failure, since_cut: Duration) -> Option<Ending> {
        let Some(live) = &self.state.transcript.live else { return Some(Ending::Cut(failure)) };
        if live.is_stopped {
            return Some(Ending::Interrupted);
        }
        if self.state.waiting_approval().is_some() {
            return None;
        }
        let has_opener = self.state.transcript.has_message_in(&live.id)
            || self.state.submissions.queued().any(|it| it.id == live.id.opener());
        let within = self.continue_within();
        let Some(within) = within.filter(|_| has_opener && live.kind == TurnKind::Conversation)
        else {
            return Some(Ending::Cut(failure));
        };
        let why = if live.continuations >= limits::CONTINUATIONS {
            format!("the turn was continued {} times, and got no further", live.continuations)
        } else if since_cut > within {
            format!("the turn's last record was more than {} min old", within.as_secs() / 60)
        } else {
            return None;
        };
        Some(Ending::Cut(self.own_failure(failure.reason, &why)))
    }

    /// The queued message that takes `turn` up again: the host's own, or an opener that came back.
    fn resuming_message(&self, turn: &TurnId) -> Option<InputId> {
        let mut queued = self.state.submissions.queued();
        let message =
            queued.find(|it| it.continues.as_ref() == Some(turn) || it.id == turn.opener());
        message.map(|message| message.id.clone())
    }

    /// The reply that a model was in the middle of. The rest of it goes into the same row.
    fn cut_reply(&self) -> Option<RowId> {
        let mut rows = self.state.transcript.rows.values().rev();
        let last = rows.find(|row| !matches!(row.kind, RowKind::Reasoning | RowKind::Notice))?;
        let is_cut = last.kind == RowKind::Assistant && last.status == RowStatus::Streaming;
        (is_cut && self.provider().is_sent_the_conversation()).then_some(last.id)
    }

    fn resume_request(&mut self) {
        let streaming = self.state.transcript.streaming.clone();
        let mut calls = Vec::new();
        for row in streaming.iter().copied() {
            if let Some(call) = self.unfinished_call(row) {
                self.progress.add_row(call.item.clone(), row);
                calls.push(call);
            }
        }
        if let Some(reply) = self.cut_reply().and_then(|row| self.state.transcript.rows.get(&row)) {
            self.progress.go_on_from(reply.id, reply.text.len());
        }
        // A steer waits for the end of a round, as it would have without the pause.
        let steers = if streaming.is_empty() { self.steers_to_send() } else { Vec::new() };
        steers.iter().for_each(|input| drop(self.hand_over(input, Purpose::Steer)));
        let mut conversation = self.request(steers);
        if conversation.current_turn.last().is_some_and(|last| last.role == Role::Assistant) {
            conversation.current_turn.push(Message::user(notices::GO_ON));
            conversation.goes_on = true;
        }
        conversation.unfinished_calls = calls;
        self.phase = Phase::Opening;
        self.call_provider(ProviderCall::Respond(conversation));
    }
}
