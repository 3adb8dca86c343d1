//! The queue: which message goes next, and what the others wait for.

use serde_json::Value;

use super::parts::{InFlightMessage, Phase, Purpose, TurnProgress};
use super::{Machine, ProviderCall};
use crate::client::{Delivery, Mode, WaitingFor};
use crate::command::preface;
use crate::conversation::{Content, Part, Role};
use crate::failure::FailureReason;
use crate::ids::InputId;
use crate::journal::Entry;
use crate::provider::{Conversation, Handle, Outgoing};
use crate::rejection::{Rejection, RejectionKind};
use crate::{limits, schema};

const NOT_FORKED: &str = "The agent could not fork its own thread, so it was given the transcript";

impl Machine {
    pub(super) fn dispatch(&mut self) {
        if self.stop.is_some() || self.is_leaving() {
            return;
        }
        if self.phase == Phase::Paused && self.can_resume() && self.backoff.deadline().is_none() {
            self.resume_turn();
        }
        match self.phase.clone() {
            Phase::CompactionDue { open_by } => self.dispatch_compaction(open_by),
            _ if self.backoff.deadline().is_some() || !self.is_staying() => {}
            // A send that still awaits its answer may come back to the head of the queue.
            Phase::Idle if self.in_flight.is_empty() => self.open_turn(),
            Phase::Running(turn)
                if self.takes_steers() && !self.provider().is_sent_the_conversation() =>
            {
                self.steer(&turn);
            }
            _ => {}
        }
    }

    /// Gives a model's turn one more request, if tool results or steers wait for one.
    pub(super) fn request_next_round(&mut self, has_results: bool) -> bool {
        if !self.provider().is_sent_the_conversation() || self.stop.is_some() {
            return false;
        }
        let steers = self.steers_to_send();
        if steers.is_empty() && !has_results {
            return false;
        }
        if self.is_handing_over() {
            self.pause_turn();
            return true;
        }
        for input in &steers {
            self.hand_over(input, Purpose::Steer);
        }
        self.phase = Phase::Opening;
        self.call_provider(ProviderCall::Respond(self.request(steers)));
        true
    }

    /// One request to a model, which ends with the messages of `sending`.
    pub(super) fn request(&self, sending: Vec<InputId>) -> Conversation {
        let live = self.state.transcript.live_id().cloned();
        let turn = live.or_else(|| Some(self.turn_name(Some(sending.first()?.clone()))));
        let (params, pinned) = (self.params(), self.state.pinned.clone().map(Box::new));
        let mut request = Conversation { turn, params, pinned, ..self.state.conversation(sending) };
        if let Some(latest) = request.current_turn.iter_mut().rfind(|it| it.role == Role::User) {
            request.schema = self.ask_for_schema(&request.sending, &mut latest.content);
        }
        request
    }

    /// Gives any schema to a provider that takes one. For another, it is added to `message`.
    fn ask_for_schema(&self, sending: &[InputId], message: &mut Content) -> Option<Value> {
        let schema = self.schema_for(sending)?;
        if self.rules.support.schema {
            return Some(schema);
        }
        message.0.push(Part::Text(schema::in_words(&schema)));
        None
    }

    /// The steers that a model's next request takes.
    pub(super) fn steers_to_send(&self) -> Vec<InputId> {
        if self.takes_steers() && self.is_staying() { self.queued_steers() } else { Vec::new() }
    }

    /// Hands over the message that opens a turn, or that takes a paused one up again.
    pub(super) fn send_opener(&mut self, input: InputId) {
        self.phase = Phase::Opening;
        let Some(message) = self.hand_over(&input, Purpose::Open) else { return };
        self.call_provider(if self.provider().is_sent_the_conversation() {
            ProviderCall::Respond(self.request(vec![input]))
        } else {
            ProviderCall::Start(message)
        });
    }

    pub(super) fn reject_queue(&mut self, rejection: &Rejection) {
        let queued: Vec<InputId> = self.state.submissions.queued().map(|s| s.id.clone()).collect();
        for input in queued {
            self.record(Entry::Rejected { input, rejection: rejection.clone() });
        }
    }

    pub(super) fn next_opener(&self) -> Option<InputId> {
        let first = self.state.submissions.queued().min_by_key(|s| s.mode != Mode::Interrupt);
        first.map(|submission| submission.id.clone())
    }

    pub(super) fn waiting_for(&self, mode: Mode) -> WaitingFor {
        if self.stop.is_some() {
            WaitingFor::Stop
        } else if self.state.transcript.is_compacting() {
            WaitingFor::Compaction
        } else if self.phase == Phase::Idle {
            WaitingFor::Provider
        } else if mode != Mode::Steer || !self.capabilities().steer {
            WaitingFor::TurnEnd
        } else if self.in_flight.opener().is_some() {
            WaitingFor::TurnOpen
        } else if self.provider().is_sent_the_conversation() {
            WaitingFor::NextRequest
        } else {
            WaitingFor::Provider
        }
    }

    pub(super) fn refresh_waits(&mut self) {
        let stale = self.state.submissions.queued().filter_map(|submission| {
            let waiting_for = match &submission.continues {
                Some(turn) if self.state.transcript.live_id() == Some(turn) => WaitingFor::Provider,
                _ => self.waiting_for(submission.mode),
            };
            (submission.state != Delivery::Queued { waiting_for })
                .then(|| Entry::Waiting { input: submission.id.clone(), waiting_for })
        });
        for entry in stale.collect::<Vec<Entry>>() {
            self.record(entry);
        }
    }

    fn takes_steers(&self) -> bool {
        self.capabilities().steer
            && !self.state.transcript.is_compacting()
            && !self.in_flight.holds_steers()
    }

    fn open_turn(&mut self) {
        while let Some(input) = self.next_opener()
            && self.ensure_link()
        {
            // The provider has started, and so has looked for unknown messages.
            let continues = self.state.submissions.get(&input).and_then(|it| it.continues.as_ref());
            if continues.is_none_or(|turn| self.state.transcript.has_message_in(turn)) {
                self.progress = TurnProgress::starting_at(self.now.moment);
                return self.send_opener(input);
            }
            let cause = "the message that it would go on from is still unknown";
            let failure = self.own_failure(FailureReason::HostRestarted, cause);
            let rejection = Rejection::new(RejectionKind::Undelivered, failure);
            self.record(Entry::Rejected { input, rejection });
        }
    }

    fn steer(&mut self, turn: &Handle) {
        for input in self.queued_steers() {
            if let Some(message) = self.hand_over(&input, Purpose::Steer) {
                self.call_provider(ProviderCall::Steer(turn.clone(), message));
            }
        }
    }

    fn queued_steers(&self) -> Vec<InputId> {
        let steers = self.state.submissions.queued().filter(|s| s.mode == Mode::Steer);
        steers.map(|submission| submission.id.clone()).collect()
    }

    pub(super) fn hand_over(&mut self, input: &InputId, purpose: Purpose) -> Option<Outgoing> {
        let content = &self.state.submissions.get(input)?.content;
        let room = limits::PROMPT_CHARS.saturating_sub(content.chars());
        let blocks = preface(&self.state.commands.pending_blocks(), room);
        let transcript = self.transcript_preface.iter().cloned();
        let preface = transcript.chain(blocks).reduce(|all, more| all + &more);
        // An agent sees a command only at the start. What was to go first waits for the next message.
        let preface = preface.filter(|_| !self.is_agent_command(content));
        let briefing = self.state.briefing_for(content).filter(|_| purpose == Purpose::Open);
        let into = self.state.transcript.live_id().cloned();
        let goes_again = self.sends_again_after_cut();
        self.record(Entry::Sent { input: input.clone(), into, preface, goes_again });
        let mut content = self.state.submissions.get(input)?.as_sent();
        if let Some(briefing) = briefing {
            content = content.after(&briefing.text);
            if self.state.untold().is_some_and(|it| it.thread.is_some()) {
                self.progress.hold_remark(NOT_FORKED.to_owned());
            }
        }
        let schema = self.ask_for_schema(std::slice::from_ref(input), &mut content);
        let message =
            InFlightMessage::new(input.clone(), purpose, self.now.moment, self.provider());
        self.in_flight.push(message);
        let (model, params) = (self.state.model.clone(), self.params());
        Some(Outgoing { input_id: input.clone(), content, model, params, schema })
    }
}
