//! A stateless model behind the agent loop: each request is reported as a turn.

use turnkeep_domain::conversation::{Content, Message, Role};
use turnkeep_domain::failure::FailureReason;
use turnkeep_domain::ids::InputId;
use turnkeep_domain::machine::ProviderCall;
use turnkeep_domain::provider::{Conversation, Handle, Outcome, Report, TextKind};

use super::wire::{Wire, error};
use super::{Mind, Reply};
use crate::coverage::{Fault, Situation};

/// The agent loop of one connection.
#[derive(Default)]
pub struct Model {
    request: Option<Request>,
    requests: u32,
}

struct Request {
    handle: Handle,
    due: u64,
    /// What the first fragment proves.
    sending: Vec<InputId>,
    summary: Option<Content>,
    fragments_left: usize,
}

/// The text of each client message in a context, in order. A summary lists those it stands for.
pub fn user_texts(conversation: &Conversation) -> Vec<String> {
    let mut texts = earlier_texts(conversation);
    texts.extend(conversation.current_turn.iter().filter_map(user_text));
    texts
}

impl Mind for Model {
    fn hear(&mut self, command: ProviderCall, _: Reply, wire: &mut Wire<'_>) {
        match command {
            ProviderCall::Respond(conversation) => {
                let summary = summarize(&conversation).filter(|_| wire.env.one_in(8));
                wire.env.count_if(summary.is_some(), Situation::AutomaticCompaction);
                let fragments = 1 + wire.env.up_to(3);
                self.launch(conversation.sending, summary, fragments, wire);
            }
            ProviderCall::Compact(conversation) => {
                self.launch(Vec::new(), conversation.as_ref().and_then(summarize), 0, wire);
            }
            ProviderCall::Interrupt(turn)
                if self.request.as_ref().is_some_and(|request| request.handle == turn) =>
            {
                self.end(Outcome::Interrupted, wire);
            }
            _ => {}
        }
    }

    fn work(&mut self, wire: &mut Wire<'_>) {
        let Some(request) = &mut self.request else { return };
        if wire.env.strikes(Fault::FailedTurn) {
            return self.end(Outcome::Failed(error(FailureReason::ServerError)), wire);
        }
        for input in request.sending.drain(..) {
            wire.enter(&input);
            wire.report(Report::Echoed(input));
        }
        if let Some(summary) = request.summary.take() {
            wire.report(Report::Compacted(Some(summary)));
        }
        if request.fragments_left == 0 {
            return self.end(Outcome::Completed, wire);
        }
        request.fragments_left -= 1;
        request.due = wire.soon();
        wire.report(Report::Delta(Handle::new("reply"), TextKind::Reply, "word ".to_owned()));
    }

    fn due(&self) -> Option<u64> {
        self.request.as_ref().map(|request| request.due)
    }

    fn has_turn(&self) -> bool {
        self.request.is_some()
    }
}

impl Model {
    fn launch(
        &mut self,
        sending: Vec<InputId>,
        summary: Option<Content>,
        fragments_left: usize,
        wire: &mut Wire<'_>,
    ) {
        self.end(Outcome::Interrupted, wire);
        self.requests += 1;
        let handle = Handle::new(format!("t{}", self.requests));
        wire.report(Report::Opened(handle.clone()));
        let due = wire.env.within_unless(wire.env.config.provider_pace, Fault::SlowOpening);
        self.request = Some(Request { handle, due, sending, summary, fragments_left });
    }

    fn end(&mut self, outcome: Outcome, wire: &mut Wire<'_>) {
        if let Some(request) = self.request.take() {
            wire.report(Report::Ended(request.handle, outcome));
        }
    }
}

fn summarize(conversation: &Conversation) -> Option<Content> {
    (!conversation.earlier_turns.is_empty()).then(|| earlier_texts(conversation).join(" ").into())
}

fn earlier_texts(conversation: &Conversation) -> Vec<String> {
    let summary = conversation.summary.as_ref().map(Content::text).unwrap_or_default();
    let earlier = conversation.earlier_turns.iter().flatten().filter_map(user_text);
    summary.split_whitespace().map(str::to_owned).chain(earlier).collect()
}

fn user_text(message: &Message) -> Option<String> {
    (message.role == Role::User).then(|| message.content.text().into_owned())
}
