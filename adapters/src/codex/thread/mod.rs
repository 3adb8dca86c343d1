//! One thread of Codex: the host's calls become requests, and what Codex says becomes reports.

mod calls;
mod notifications;
mod state;
mod subagents;

use serde_json::Value;
use tokio::time::Instant;
use turnkeep_ports::ProviderError;
use turnkeep_ports::provider::{Decision, Handle, Report, RowStatus};

pub(super) use self::state::{Purpose, Thread};
use super::asks::{self, Reading};
use crate::shared::rpc::{Dialogue, Incoming, Peer, text};

impl Thread {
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
    type Purpose = Purpose;

    const NAME: &str = super::errors::NAME;

    fn peer(&mut self) -> &mut Peer<Purpose> {
        &mut self.peer
    }

    fn on_incoming(&mut self, incoming: Incoming<Purpose>) {
        match incoming {
            Incoming::Answer(purpose, answer) => self.on_answer(purpose, answer),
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
