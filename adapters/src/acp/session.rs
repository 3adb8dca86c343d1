//! One session of an agent: the host's calls become requests, and what it says becomes reports.

use serde_json::{Value, json};
use turnkeep_ports::provider::{Answer, Decision, Handle, Outcome, Outgoing, Report, Setup};
use turnkeep_ports::{Content, FailureReason, Part, ProviderError};

use super::asks::{self, Asks};
use super::ending::{outcome, remark, tokens};
use super::errors::{self, NAME};
use super::instructions::Instructions;
use super::items::Items;
use super::models::Models;
use crate::shared::content::unsupported_part;
use crate::shared::rpc::{CallError, Dialogue, Incoming, Peer, text};

pub(super) struct Session {
    pub id: String,
    peer: Peer<Purpose>,
    models: Models,
    instructions: Instructions,
    /// The message that waits for its model to be set.
    held: Option<Outgoing>,
    turn: Option<Turn>,
    items: Items,
    asks: Asks,
    reports: Vec<Report>,
}

/// What a request was for.
pub(super) enum Purpose {
    Setup,
    /// With the method that was called.
    Model(&'static str),
    Prompt,
}

struct Turn {
    handle: Handle,
    is_cancelled: bool,
}

impl Session {
    pub fn new(
        peer: Peer<Purpose>,
        id: String,
        models: Models,
        instructions: Instructions,
        setup: &Setup,
    ) -> Self {
        let (items, asks, reports) = (Items::new(setup), Asks::default(), Vec::new());
        Self { id, peer, models, instructions, held: None, turn: None, items, asks, reports }
    }

    pub fn start(&mut self, message: Outgoing) {
        if self.turn.is_some() || self.held.is_some() {
            let error = ProviderError::new(FailureReason::Overloaded, "another turn is running");
            return self.reports.push(Report::Answered(message.input_id, Answer::Busy(error)));
        }
        let wanted = message.model.as_ref().filter(|_| message.model != self.models.current);
        match wanted.map(|model| self.models.request(&self.id, model)) {
            None => self.prompt(message),
            Some(Ok((method, params))) => {
                self.peer.call(Purpose::Model(method), method, params);
                (self.held, self.models.current) = (Some(message), None);
            }
            Some(Err(error)) => self.reports.push(unsent(message, error)),
        }
    }

    pub fn interrupt(&mut self, meant: &Handle) {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.handle == *meant) else { return };
        turn.is_cancelled = true;
        self.peer.notify("session/cancel", Some(json!({"sessionId": self.id})));
        self.cancel_asks(None);
    }

    pub fn decide(&mut self, request: &Handle, decision: &Decision) {
        if let Some(ruling) = self.asks.decide(request, decision) {
            self.peer.answer(&ruling.request, ruling.result);
            self.items.rule_on(&ruling.item, ruling.is_allowed, &mut self.reports);
        }
    }

    /// The only answer to a prompt is its turn's end, so the turn is open once the prompt is sent.
    fn prompt(&mut self, message: Outgoing) {
        let mut prompt = match blocks(&message.content) {
            Ok(blocks) => blocks,
            Err(error) => return self.reports.push(unsent(message, error)),
        };
        if let Some(instructions) = self.instructions.due() {
            prompt.insert(0, text_block(&format!("{instructions}\n\n")));
        }
        let params = json!({"sessionId": self.id, "prompt": prompt});
        self.peer.call_without_deadline(Purpose::Prompt, "session/prompt", params);
        let handle = self.items.new_handle();
        self.turn = Some(Turn { handle: handle.clone(), is_cancelled: false });
        self.reports.push(Report::Answered(message.input_id, Answer::Taken));
        self.reports.push(Report::Opened(handle));
    }

    fn on_model_set(&mut self, method: &str, answer: Result<Value, CallError>) {
        let Some(message) = self.held.take() else { return };
        let model = message.model.as_deref().unwrap_or_default();
        let answer = answer.map_err(|error| errors::of_call(method, &error));
        match answer.and_then(|answer| self.models.confirm(model, &answer)) {
            Ok(()) => self.prompt(message),
            Err(error) => self.reports.push(unsent(message, error)),
        }
    }

    fn on_turn_ended(&mut self, answer: Result<Value, CallError>) {
        let Some(turn) = self.turn.take() else { return };
        self.cancel_asks(None);
        let outcome = match &answer {
            Ok(result) => outcome(text(&result["stopReason"])),
            // An agent may let the abort of its own work escape as an error.
            Err(_) if turn.is_cancelled => Outcome::Interrupted,
            Err(error) => Outcome::Failed(errors::of_call("session/prompt", error)),
        };
        if matches!(outcome, Outcome::Completed) {
            self.instructions.settle();
        }
        self.items.end_turn(&outcome, &mut self.reports);
        let result = answer.unwrap_or_default();
        self.reports.extend(remark(text(&result["stopReason"])));
        self.reports.extend(tokens(&result["usage"]).map(Report::Used));
        self.reports.push(Report::Ended(turn.handle, outcome));
    }

    fn on_update(&mut self, update: &Value) {
        match text(&update["sessionUpdate"]) {
            "config_option_update" => self.models.update(update),
            // A command can outlast its turn.
            "tool_call_update" => self.items.update_call(update, &mut self.reports),
            _ if self.turn.is_some() => self.items.on_update(update, &mut self.reports),
            _ => {}
        }
    }

    fn on_permission_request(&mut self, id: Value, params: &Value) {
        if self.turn.as_ref().is_none_or(|turn| turn.is_cancelled) {
            return self.peer.answer(&id, asks::cancelled());
        }
        let (item, call) = self.items.asked_about(&params["toolCall"], &mut self.reports);
        let (request, ask) = (self.items.new_handle(), asks::about(&call, item.clone()));
        if self.asks.add(request.clone(), id, item, &params["options"]) {
            return self.reports.push(Report::Asked(request, ask));
        }
        let why = "Declined a request from the agent: it offers no way to allow it just once";
        self.reports.push(Report::Remark(why.to_owned()));
        self.decide(&request, &asks::DENY);
    }

    /// Gives up the request with this id, or all of them.
    fn cancel_asks(&mut self, only: Option<&Value>) {
        for (handle, id) in self.asks.withdraw(only) {
            self.peer.answer(&id, asks::cancelled());
            self.reports.push(Report::AskWithdrawn(handle));
        }
    }
}

impl Dialogue for Session {
    type Purpose = Purpose;

    const NAME: &str = NAME;

    fn peer(&mut self) -> &mut Peer<Purpose> {
        &mut self.peer
    }

    fn on_incoming(&mut self, incoming: Incoming<Purpose>) {
        match incoming {
            Incoming::Answer(Purpose::Prompt, answer) => self.on_turn_ended(answer),
            Incoming::Answer(Purpose::Model(method), answer) => self.on_model_set(method, answer),
            Incoming::Answer(Purpose::Setup, _) => {}
            Incoming::Request { id, method, params } => match method.as_str() {
                "session/request_permission" => self.on_permission_request(id, &params),
                _ => self.peer.refuse(&id),
            },
            Incoming::Notification { method, params } => match method.as_str() {
                "session/update" if params["sessionId"] == *self.id => {
                    self.on_update(&params["update"]);
                }
                "$/cancel_request" => self.cancel_asks(Some(&params["requestId"])),
                _ => {}
            },
        }
    }

    fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.reports)
    }

    fn last_reports(&mut self, exit: &ProviderError) -> Vec<Report> {
        let unsent = self.held.take().map(|message| unsent(message, exit.clone()));
        self.items.abandon().into_iter().chain(unsent).collect()
    }
}

/// A message as the protocol's content blocks. Its text parts make one block.
fn blocks(content: &Content) -> Result<Vec<Value>, ProviderError> {
    let mut text = String::new();
    for part in content.parts() {
        match part {
            Part::Text(more) => text += more,
            _ => return Err(unsupported_part()),
        }
    }
    Ok(vec![text_block(&text)])
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// For a message that was never written to the agent, which alone is provably not taken.
fn unsent(message: Outgoing, error: ProviderError) -> Report {
    Report::Answered(message.input_id, Answer::Refused(error))
}
