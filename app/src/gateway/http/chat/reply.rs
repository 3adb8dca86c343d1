//! One message's reply as a stream: what is stored of it, and then what comes.

use std::fmt::{Arguments, Write};

use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde_json::Value;

use super::acting::interrupt;
use crate::gateway::http::sse::{self, BATCH_BYTES, COMMENT, Next, Watch};
use crate::gateway::http::visit::Visit;
use crate::protocol::following::{Awaited, Known, Outcome, Step, Steps};
use crate::protocol::methods::{GetSnapshot, ReadAttachment};
use crate::protocol::params::{AttachmentRead, SessionParams};
use crate::protocol::{Data, Fault};
use crate::{
    Attachment, Delivery, Error, ErrorKind, Event, EventKind, InputId, Receipt, Row, RowKind,
    SessionId, Snapshot, TurnId,
};

/// How a protocol words a reply.
pub trait Dialect: Send + 'static {
    /// Asked of each stored row of the reply, in order.
    fn known(&mut self, row: &Row) -> Known;
    fn begin(&mut self, reply: &Reply, out: &mut String);
    fn step(&mut self, step: Step, out: &mut String);
    /// A file of the result that was told last.
    fn file(&mut self, row: &Row, file: &Attachment, url: String, out: &mut String);
    /// Something passing, such as a retry.
    fn remark(&mut self, text: &str, out: &mut String);
    fn end(&mut self, ending: Ending, out: &mut String);
}

pub enum Ending {
    Over(Outcome),
    /// For an approval, or for the client to run a tool.
    Waits,
    /// The stream ends for this reason, and the turn may go on.
    Cut(String),
}

pub struct Reply {
    pub snapshot: Snapshot,
    pub receipt: Receipt,
    /// The names of the tools that the client runs.
    pub client_tools: Vec<String>,
    watch: Watch,
}

struct Relay<D> {
    dialect: D,
    watch: Watch,
    awaited: Awaited,
    steps: Steps,
    /// The rows of another message's turn, and what is asked in it, are not this reply's.
    live_turn: Option<TurnId>,
    untold: Vec<Step>,
    ending: Option<Ending>,
    out: String,
}

impl Reply {
    /// To `input`, or to the message that is being answered or was last.
    pub async fn open(
        visit: Visit,
        session: SessionId,
        input: Option<&InputId>,
        client_tools: Vec<String>,
    ) -> Result<Self, Fault> {
        let (mut watch, mut snapshot) =
            Watch::open(visit.clone(), session.clone(), None, false).await?;
        if !snapshot.as_ref().is_some_and(|it| has_whole_reply(it, input)) {
            let whole = visit
                .call::<GetSnapshot>(SessionParams { session_id: session.clone() })
                .await?
                .result;
            (watch, snapshot) = Watch::open(visit, session, Some(whole.cursor), false).await?;
            snapshot.get_or_insert(whole);
        }
        let found = snapshot.and_then(|it| Some((receipt_of(&it, input)?.clone(), it)));
        let absent = || Error::new(ErrorKind::NotFound, "the chat has no such message");
        let (receipt, snapshot) = found.ok_or_else(absent)?;
        Ok(Self { snapshot, receipt, client_tools, watch })
    }

    /// The same, as it is now.
    pub async fn reopen(self) -> Result<Self, Fault> {
        let Self { receipt, client_tools, watch, .. } = self;
        Self::open(
            watch.visit.clone(),
            watch.session.clone(),
            Some(&receipt.input_id),
            client_tools,
        )
        .await
    }

    /// An earlier turn that the message waits behind, and that itself waits for an answer.
    pub fn blocker(&self) -> Option<TurnId> {
        let Snapshot { approvals, tool_requests, live_turn_id, .. } = &self.snapshot;
        let waits = approvals.iter().any(|it| it.task_id.is_none()) || !tool_requests.is_empty();
        live_turn_id
            .clone()
            .filter(|_| waits && matches!(self.receipt.state, Delivery::Queued { .. }))
    }

    pub fn stream(self, mut dialect: impl Dialect) -> Response {
        let mut out = String::new();
        dialect.begin(&self, &mut out);
        let Self { snapshot, receipt, watch, .. } = self;
        let (awaited, outcome) = Awaited::of(&receipt, &snapshot);
        let (steps, untold, live_turn) =
            (Steps::default(), Vec::new(), snapshot.live_turn_id.clone());
        let mut relay =
            Relay { dialect, watch, awaited, steps, live_turn, untold, ending: None, out };
        for row in snapshot.messages.iter().filter(|row| relay.awaited.is_in(&row.turn_id)) {
            let known =
                if row.kind == RowKind::User { Known::Whole } else { relay.dialect.known(row) };
            relay.steps.replay(row, known, &mut relay.untold);
        }
        let asked = snapshot.approvals.into_iter().map(EventKind::ApprovalRequest);
        for kind in asked.chain(snapshot.tool_requests.into_iter().map(EventKind::ToolRequest)) {
            relay.take(&Event::new(snapshot.session_id.clone(), kind));
        }
        relay.ending = outcome.map(Ending::Over).or(relay.ending);
        let pieces = stream::unfold(Some(relay), |relay| async { Some(relay?.next_piece().await) });
        ([("turnkeep-session", snapshot.session_id.to_string())], sse::respond(pieces))
            .into_response()
    }
}

impl<D: Dialect> Relay<D> {
    async fn next_piece(mut self) -> (String, Option<Self>) {
        loop {
            if self.ending.is_some() {
                self.steps.close(&mut self.untold);
            }
            self.tell().await;
            if let Some(ending) = self.ending.take() {
                self.dialect.end(ending, &mut self.out);
                return (self.out, None);
            } else if self.out.len() < BATCH_BYTES
                && let Some(event) = self.watch.ready()
            {
                self.take(event.event());
                continue;
            } else if !self.out.is_empty() {
                return (std::mem::take(&mut self.out), Some(self));
            }
            match self.watch.next().await {
                Next::Event(event) => self.take(event.event()),
                Next::Silence => self.out += COMMENT,
                Next::End(end) => {
                    let why = format!("{}: {}", end.payload.reason, end.payload.detail);
                    self.ending = Some(Ending::Cut(why));
                }
            }
        }
    }

    fn take(&mut self, event: &Event) {
        self.ending = self.awaited.take(event).map(Ending::Over).or(self.ending.take());
        let is_live = self.live_turn.as_ref().is_some_and(|turn| self.awaited.is_in(turn));
        match &event.kind {
            EventKind::TurnStart { turn_id, .. } => self.live_turn = Some(turn_id.clone()),
            EventKind::TurnNotice { turn_id, text, .. } if self.awaited.is_in(turn_id) => {
                self.dialect.remark(text, &mut self.out);
            }
            EventKind::RowPut { row, .. } if !self.awaited.is_in(&row.turn_id) => {}
            EventKind::ApprovalRequest(approval)
                if approval.automatic || approval.task_id.is_some() => {}
            EventKind::ApprovalRequest(_) | EventKind::ToolRequest(_) if is_live => {
                self.steps.take(&event.kind, &mut self.untold);
                self.ending = Some(Ending::Waits);
            }
            // As in `Reply::blocker`, but the question has come since.
            EventKind::ApprovalRequest(_) | EventKind::ToolRequest(_) => {
                if let (None, Some(turn)) = (&self.awaited.turn, self.live_turn.clone()) {
                    let (visit, session) = (self.watch.visit.clone(), self.watch.session.clone());
                    tokio::spawn(async move { interrupt(&visit, &session, Some(turn)).await });
                }
            }
            kind => self.steps.take(kind, &mut self.untold),
        }
    }

    async fn tell(&mut self) {
        for step in std::mem::take(&mut self.untold) {
            let with_files = match &step {
                Step::CallEnded(row) if !row.attachments.is_empty() => Some(row.clone()),
                _ => None,
            };
            self.dialect.step(step, &mut self.out);
            let Some(row) = with_files else { continue };
            let (visit, session) = (self.watch.visit.clone(), self.watch.session.clone());
            for file in &row.attachments {
                if let Ok(url) = data_url(&visit, &session, file).await {
                    self.dialect.file(&row, file, url, &mut self.out);
                }
            }
        }
    }
}

pub fn push(out: &mut String, event: Value) {
    sse::push_data(out, &event.to_string());
}

/// The event of every piece of text, made without a tree. `fields` is JSON that no client wrote.
pub fn push_text(out: &mut String, fields: Arguments, delta: &str) {
    let _ = write!(out, "data: {{{fields},\"delta\":{}}}\n\n", Value::from(delta));
}

pub async fn data_url(
    visit: &Visit,
    session: &SessionId,
    file: &Attachment,
) -> Result<String, Fault> {
    let (mut bytes, mut offset) = (Vec::new(), Some(0));
    while offset.is_some() {
        let params =
            AttachmentRead { session_id: session.clone(), digest: file.digest().clone(), offset };
        let page = visit.call::<ReadAttachment>(params).await?.result;
        bytes.extend(page.data.0);
        offset = page.next_offset;
    }
    Ok(Data(bytes).to_url(file.media_type().as_str()))
}

fn receipt_of<'a>(snapshot: &'a Snapshot, input: Option<&InputId>) -> Option<&'a Receipt> {
    let mut all = snapshot.submissions.iter().filter(|receipt| receipt.continues.is_none());
    if let Some(input) = input {
        return all.rfind(|receipt| receipt.input_id == *input);
    }
    let is_live = |receipt: &&Receipt| matches!(&receipt.state, Delivery::Accepted { turn_id, .. } if Some(turn_id) == snapshot.live_turn_id.as_ref());
    all.clone().find(is_live).or(all.next_back())
}

/// A subscription's snapshot has only the latest rows and receipts.
fn has_whole_reply(snapshot: &Snapshot, input: Option<&InputId>) -> bool {
    receipt_of(snapshot, input).is_some_and(|receipt| {
        !matches!(receipt.state, Delivery::Accepted { .. })
            || snapshot.messages.iter().any(|row| row.input_id.as_ref() == Some(&receipt.input_id))
    })
}
