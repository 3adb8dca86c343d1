//! One session that an editor has open: its orders go to the service, and its events to the editor.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until, timeout};

use super::editor::{Editor, RpcError};
use super::opening::Opening;
use super::updates;
use crate::cli::error::CliError;
use crate::cli::target::{SessionTarget, can_chat};
use crate::client::{ClientError, Feed};
use crate::protocol::Data;
use crate::protocol::following::{Awaited, Known, Outcome, Step, Steps};
use crate::protocol::methods::{EquipSession, ReadAttachment};
use crate::protocol::params::{AttachmentRead, EquipParams, LentServer};
use crate::{
    Approval, ApprovalId, Choice, Decision, ErrorKind, Event, EventKind, InputId, Prompt, Row,
    SessionChanges, SessionId, Snapshot,
};

/// A session opens without the list of models, if that takes longer.
const MODELS_WAIT: Duration = Duration::from_secs(5);
/// How often, and how many times, a gateway that has gone is looked for.
const RETRY_WAIT: Duration = Duration::from_millis(250);
const RETRIES: u32 = 240;

/// Each value is the id of a request to answer.
pub enum Order {
    Introduce(Value, Opening, Vec<LentServer>),
    Prompt(Value, Box<(InputId, Prompt)>),
    ChooseModel(Value, String),
    Cancel,
    Close(Value),
}

struct Session {
    editor: Editor,
    target: SessionTarget,
    id: SessionId,
    feed: Feed,
    steps: Steps,
    servers: Vec<LentServer>,
    models: Vec<String>,
    model: Option<String>,
    prompts: Vec<(Value, Awaited)>,
    /// However these end, the protocol wants to hear `cancelled`.
    cancelled: Vec<InputId>,
    /// The editor shows these itself.
    own_messages: HashSet<InputId>,
    asked: HashMap<ApprovalId, u64>,
    answers: FuturesUnordered<BoxFuture<'static, Option<(ApprovalId, Decision)>>>,
}

pub async fn serve(
    editor: Editor,
    target: SessionTarget,
    snapshot: Snapshot,
    feed: Feed,
    mut orders: UnboundedReceiver<Order>,
) {
    let (steps, servers, models, prompts, cancelled, own_messages, asked, answers) =
        Default::default();
    let Snapshot { session_id: id, model, .. } = snapshot;
    let mut session = Session {
        editor,
        target,
        id,
        feed,
        steps,
        servers,
        models,
        model,
        prompts,
        cancelled,
        own_messages,
        asked,
        answers,
    };
    if let Err(error) = session.follow(&mut orders).await {
        session.answer_prompts(Err(error.into())).await;
    }
    session.target.client.leave().await;
}

impl Session {
    async fn follow(&mut self, orders: &mut UnboundedReceiver<Order>) -> Result<(), ClientError> {
        let (mut failures, mut retry) = (0, None);
        loop {
            tokio::select! {
                biased;
                order = orders.recv() => match order {
                    Some(Order::Close(id)) => {
                        let _ = self.cancel().await;
                        self.answer_prompts(Ok(json!({"stopReason": "cancelled"}))).await;
                        orders.close();
                        self.target.client.leave().await;
                        self.editor.answer(&id, Ok(json!({}))).await;
                        return Ok(());
                    }
                    Some(order) => self.obey(order).await?,
                    None => return Ok(()),
                },
                Some(answer) = self.answers.next() => self.pass_on(answer).await,
                () = sleep_until(retry.unwrap_or_else(Instant::now)), if retry.is_some() => retry = None,
                event = self.feed.next(), if retry.is_none() => match event {
                    Ok(event) => {
                        failures = 0;
                        self.take(event).await;
                    }
                    Err(ClientError::Unavailable(_) | ClientError::NoGateway) if failures < RETRIES || self.prompts.is_empty() => {
                        failures = if self.prompts.is_empty() { 0 } else { failures + 1 };
                        retry = Some(Instant::now() + RETRY_WAIT);
                    }
                    Err(error) => return Err(error),
                },
            }
        }
    }

    async fn obey(&mut self, order: Order) -> Result<(), ClientError> {
        let (id, answer) = match order {
            Order::Introduce(id, opening, servers) => {
                self.servers = servers;
                match self.introduce(opening).await {
                    Ok((answer, waiting)) => {
                        self.editor.answer(&id, Ok(answer)).await;
                        self.tell(waiting.into_iter().map(Step::Asked).collect()).await;
                        return Ok(());
                    }
                    Err(error) => (id, Err(error.into())),
                }
            }
            Order::Prompt(id, prompt) => {
                let (input, prompt) = *prompt;
                let Err(error) = self.submit(prompt).await else {
                    self.own_messages.insert(input.clone());
                    self.prompts.push((id, Awaited { input, turn: None }));
                    return Ok(());
                };
                (id, Err(error))
            }
            Order::ChooseModel(id, model) => (id, self.choose_model(model).await),
            Order::Cancel | Order::Close(_) => return self.cancel().await,
        };
        self.editor.answer(&id, answer).await;
        Ok(())
    }

    /// Gives the answer, and the approvals that wait.
    async fn introduce(&mut self, opening: Opening) -> Result<(Value, Vec<Approval>), ClientError> {
        let mut waiting = Vec::new();
        if opening != Opening::New {
            let whole = self.target.client.transcript(&self.id).await?;
            self.feed.move_to(whole.cursor).await?;
            let mut steps = Vec::new();
            (self.steps, self.own_messages) = Default::default();
            whole
                .messages
                .iter()
                .for_each(|row| self.steps.replay(row, Known::Nothing, &mut steps));
            if opening == Opening::Load {
                self.tell(steps).await;
            }
            (self.model, waiting) = (whole.model, whole.approvals);
        }
        if let Ok(Ok(models)) = timeout(MODELS_WAIT, self.target.client.models()).await {
            self.models = models.into_iter().filter(|model| can_chat(model)).collect();
        }
        let mut answer = json!({"configOptions": self.model_option()});
        if opening == Opening::New {
            answer["sessionId"] = json!(self.id);
        }
        Ok((answer, waiting))
    }

    async fn submit(&mut self, prompt: Prompt) -> Result<(), RpcError> {
        if self.model.is_none() && self.target.lacks_model() {
            return Err(CliError::usage("no model is chosen")
                .with_hint("choose one in the editor, or give --model")
                .into());
        }
        // Each time, since a gateway that was restarted no longer has them.
        if !self.servers.is_empty() {
            let mcp_servers = Some(self.servers.clone());
            let params =
                EquipParams { session_id: self.id.clone(), client_tools: None, mcp_servers };
            match self.target.client.call::<EquipSession>(params).await {
                Err(ClientError::Refused(error)) if error.kind == ErrorKind::SessionBusy => {}
                lent => _ = lent?,
            }
        }
        Ok(self.target.client.submit(&self.id, prompt).await.map(drop)?)
    }

    async fn choose_model(&mut self, model: String) -> Result<Value, RpcError> {
        let mut changes = SessionChanges::default();
        (changes.default_model, changes.model) =
            (model.is_empty(), Some(model).filter(|it| !it.is_empty()));
        self.target.client.update(&self.id, changes.clone()).await?;
        (self.model, self.target.new_session.model) = (changes.model.clone(), changes.model);
        self.target.remember_model();
        Ok(json!({"configOptions": self.model_option()}))
    }

    async fn cancel(&mut self) -> Result<(), ClientError> {
        self.target.client.interrupt(&self.id, None).await?;
        // Each is answered when its last event has been passed on.
        self.cancelled = self.prompts.iter().map(|(_, awaited)| awaited.input.clone()).collect();
        Ok(())
    }

    async fn answer_prompts(&mut self, answer: Result<Value, RpcError>) {
        for (id, _) in std::mem::take(&mut self.prompts) {
            self.editor.answer(&id, answer.clone()).await;
        }
    }

    async fn take(&mut self, event: Event) {
        let mut steps = Vec::new();
        self.steps.take(&event.kind, &mut steps);
        self.tell(steps).await;
        match &event.kind {
            EventKind::ApprovalSettled { approval, .. } => {
                if let Some(request) = self.asked.remove(&approval.approval_id) {
                    self.editor.withdraw(request).await;
                }
            }
            EventKind::SessionUpdated(changes)
                if (changes.model.is_some() || changes.default_model)
                    && changes.model != self.model =>
            {
                self.model.clone_from(&changes.model);
                self.update(json!({"sessionUpdate": "config_option_update", "configOptions": self.model_option()})).await;
            }
            _ => {}
        }
        for (id, mut awaited) in std::mem::take(&mut self.prompts) {
            let answer = match awaited.take(&event) {
                None => {
                    self.prompts.push((id, awaited));
                    continue;
                }
                Some(_) if self.cancelled.contains(&awaited.input) => Ok("cancelled"),
                Some(Outcome::Complete) => Ok("end_turn"),
                Some(Outcome::Stopped) => Ok("cancelled"),
                Some(Outcome::Failed("content_filter", _)) => Ok("refusal"),
                Some(Outcome::Failed(reason, why)) => Err(RpcError::failed(reason, &why)),
            };
            self.editor.answer(&id, answer.map(|reason| json!({"stopReason": reason}))).await;
        }
    }

    async fn tell(&mut self, steps: Vec<Step>) {
        for step in steps {
            match &step {
                Step::Asked(approval) => self.ask(approval).await,
                Step::Message(row)
                    if row.input_id.as_ref().is_some_and(|id| self.own_messages.remove(id)) =>
                {
                    continue;
                }
                Step::Message(row) => self.tell_files(row).await,
                _ => {}
            }
            if let Some(update) = updates::of(step) {
                self.update(update).await;
            }
        }
    }

    async fn tell_files(&mut self, row: &Row) {
        for file in &row.attachments {
            let content = match self.image(file).await {
                Some(data) => {
                    json!({"type": "image", "mimeType": file.media_type().as_str(), "data": data})
                }
                None => {
                    json!({"type": "resource_link", "name": file.name().unwrap_or("file"), "uri": format!("urn:sha256:{}", file.digest())})
                }
            };
            self.update(updates::chunk("user_message_chunk", row.id, content)).await;
        }
    }

    async fn image(&mut self, file: &crate::Attachment) -> Option<Data> {
        let (mut bytes, mut offset) =
            (Vec::new(), Some(file.media_type().is_image().then_some(0)?));
        while offset.is_some() {
            let params = AttachmentRead {
                session_id: self.id.clone(),
                digest: file.digest().clone(),
                offset,
            };
            let page = self.target.client.call::<ReadAttachment>(params).await.ok()?;
            bytes.extend(page.data.0);
            offset = page.next_offset;
        }
        Some(Data(bytes))
    }

    async fn ask(&mut self, approval: &Approval) {
        let id = approval.approval_id.clone();
        if approval.automatic || self.asked.contains_key(&id) {
            return;
        }
        let (mut params, options) = (updates::permission(approval), updates::options(approval));
        params["sessionId"] = json!(self.id);
        let (request, result) = self.editor.ask("session/request_permission", params).await;
        self.asked.insert(id.clone(), request);
        let answer = result.map(move |result| {
            let place = result.ok()?["outcome"]["optionId"]
                .as_str()
                .and_then(|it| it.parse::<usize>().ok());
            let chosen = place.and_then(|place| options.into_iter().nth(place));
            Some((id, chosen.map_or(Decision::Choice(Choice::Deny), |option| option.0)))
        });
        self.answers.push(answer.boxed());
    }

    /// An answer waits for a gateway that is restarting.
    async fn pass_on(&mut self, answer: Option<(ApprovalId, Decision)>) {
        if let Some((approval, decision)) = answer
            && let Err(ClientError::Unavailable(_) | ClientError::NoGateway) =
                self.target.client.respond(&self.id, &approval, decision.clone()).await
        {
            self.answers.push(
                sleep_until(Instant::now() + RETRY_WAIT)
                    .map(|()| Some((approval, decision)))
                    .boxed(),
            );
        }
    }

    async fn update(&mut self, update: Value) {
        self.editor.notify("session/update", json!({"sessionId": self.id, "update": update})).await;
    }

    fn model_option(&self) -> Value {
        updates::model_option(&self.models, self.model.as_deref())
    }
}
