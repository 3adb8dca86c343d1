//! One thread of Codex: the host's calls become requests, and what Codex says becomes reports.

mod calls;
mod notifications;
mod subagents;

use serde_json::Value;
use tokio::time::Instant;
use turnkeep_ports::provider::{Decision, Handle, Report, RowStatus};
use turnkeep_ports::{InputId, ProviderError, Usage};

use self::calls::Chore;
use self::subagents::Subagents;
use super::asks::{self, Asks, Reading};
use super::items::Items;
use crate::rpc::{Dialogue, Incoming, Peer, text};

pub(super) struct Thread {
    peer: Peer<Call>,
    id: String,
    reports: Vec<Report>,
    open_turn: Option<OpenTurn>,
    opening: Option<Opening>,
    /// Whether a turn that the host has given up on may still open or fail.
    has_stray: bool,
    /// A failure of an unopened turn, kept until an answer shows whose turn that is.
    unclaimed_failure: Option<(String, ProviderError)>,
    last_ended: Option<String>,
    retry: Option<(Instant, Chore, u32)>,
    items: Items,
    subagents: Subagents,
    asks: Asks,
    token_totals: Option<Usage>,
}

/// What a request was for.
pub(super) enum Call {
    Setup,
    /// Its answer changes nothing.
    ForSubagent,
    Start(InputId),
    Steer(InputId),
    /// With how often it has been refused as an overload.
    Chore(Chore, u32),
}

struct OpenTurn {
    id: String,
    was_interrupted: bool,
    /// Whether Codex is still about to record the message that opened it.
    awaits_opener: bool,
    /// The message that Codex has recorded and not yet echoed.
    half_echoed: Option<InputId>,
    /// How the compaction just reported was signalled. The other signal may repeat it.
    compaction: Option<Signal>,
    /// The final error, which comes before the turn's end.
    failure: Option<ProviderError>,
}

/// The two ways in which Codex says that it has compacted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Signal {
    Item,
    Notification,
}

/// What was asked for and has not opened.
enum Opening {
    Message { input: InputId, turn: Option<String> },
    Compaction,
}

impl Thread {
    pub fn new(peer: Peer<Call>, id: String, usage: Option<&Value>) -> Self {
        Self {
            peer,
            id,
            reports: Vec::new(),
            open_turn: None,
            opening: None,
            has_stray: false,
            unclaimed_failure: None,
            last_ended: None,
            retry: None,
            items: Items::default(),
            subagents: Subagents::default(),
            asks: Asks::default(),
            token_totals: usage.map(|usage| notifications::tokens(&usage["tokenUsage"]["total"])),
        }
    }

    pub fn decide(&mut self, request: &Handle, decision: &Decision) {
        if let Some((id, result)) = self.asks.decide(request, decision) {
            self.peer.answer(&id, result);
        }
    }

    fn on_request(&mut self, id: Value, method: &str, params: &Value) {
        // An item's id is the model's id for its call, so two threads can have the same.
        let (thread, item_id) = (text(&params["threadId"]), text(&params["itemId"]));
        let tool = self.items.tool(item_id).filter(|_| thread == self.id);
        let item = tool.map(|tool| &tool.item).or(self.subagents.change(thread, item_id));
        match asks::read(method, params, item.unwrap_or(&Value::Null)) {
            Reading::Ask(mut ask, form) => {
                ask.item = tool.map(|tool| tool.handle.clone());
                self.reports.push(Report::Asked(self.asks.add(id, form), *ask))
            }
            Reading::Decline(form, why) => {
                self.peer.answer(&id, form.declined());
                self.reports.push(Report::Remark(format!("Declined a request from Codex: {why}")));
            }
            Reading::Unknown => self.peer.refuse(&id),
        }
    }
}

impl Dialogue for Thread {
    type Call = Call;

    const NAME: &str = super::errors::NAME;

    fn peer(&mut self) -> &mut Peer<Call> {
        &mut self.peer
    }

    fn hear(&mut self, incoming: Incoming<Call>) {
        match incoming {
            Incoming::Answer(call, answer) => self.on_answer(call, answer),
            Incoming::Notification { method, params } => self.on_notification(&method, &params),
            Incoming::Request { id, method, params } => self.on_request(id, &method, &params),
        }
    }

    fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.reports)
    }

    /// Hands over what commands have printed so far, which an exit would otherwise lose.
    fn last_reports(&mut self, _exit: &ProviderError) -> Vec<Report> {
        self.items.close_tools(RowStatus::Error)
    }

    fn alarm(&self) -> Option<Instant> {
        self.retry.as_ref().map(|(at, ..)| *at)
    }

    fn wake(&mut self) {
        self.retry();
    }
}
