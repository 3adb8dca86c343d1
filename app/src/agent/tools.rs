//! The calls of one reply: each is stored, then allowed, then run, and always answered.

use std::collections::{HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use camino::Utf8PathBuf;
use futures_util::FutureExt;
use futures_util::future::join_all;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tracing::Instrument;
use turnkeep_domain::limits::ATTACHMENTS;
use turnkeep_domain::notices::{NEVER_STARTED, RAN_IN_PART};
use turnkeep_ports::model::RawCall;
use turnkeep_ports::provider::{
    Ask, Choice, Conversation, Decision, Handle, Report, Reporter, RowStatus, SessionFiles, Setup,
    UnfinishedCall,
};
use turnkeep_ports::tool::{CallContext, Tool, ToolError, ToolSource, ToolSpec};
use turnkeep_ports::{Attachment, CallKey, Message, ProviderError, SessionId, TurnId, UserId};
use uuid::Uuid;

use super::interrupt::{InterruptSignal, Interrupted, within};
use super::offer::{KnownSpecs, OfferedTools};
use super::{arguments, spans};

/// The one length of id that every known server takes back.
const ID_CHARS: usize = 9;
/// How many calls that only read run side by side.
const SIDE_BY_SIDE: usize = 8;

pub(super) struct ToolRunner {
    fixed: OfferedTools,
    sources: Vec<Arc<dyn ToolSource>>,
    files: Option<Arc<dyn SessionFiles>>,
    session: SessionId,
    owner: Option<UserId>,
    metadata: Option<Value>,
    cwd: Utf8PathBuf,
    /// The calls and questions that wait for the host's word.
    undecided: Mutex<HashMap<Handle, oneshot::Sender<Decision>>>,
    /// Held while a call is being allowed, so that a person is asked about one at a time.
    allowing: tokio::sync::Mutex<()>,
    reporter: Reporter,
}

impl ToolRunner {
    pub fn new(setup: Setup, known: &KnownSpecs, reporter: Reporter) -> Self {
        Self {
            fixed: known.offer(setup.tools),
            sources: setup.tool_sources,
            files: setup.files,
            session: setup.session,
            owner: setup.owner,
            metadata: setup.metadata,
            cwd: setup.cwd,
            undecided: Mutex::default(),
            allowing: Default::default(),
            reporter,
        }
    }

    /// The tools for the next request, and why any are missing.
    pub async fn offer(&self, conversation: &Conversation) -> (OfferedTools, Vec<ProviderError>) {
        let pinned = conversation.pinned.as_ref().map(|pinned| pinned.tools.as_slice());
        self.fixed.with_those_of(&self.sources, pinned).await
    }

    /// All are stored first, so that a Stop leaves the reply whole, with a result for each.
    pub async fn store(
        &self,
        tools: &OfferedTools,
        calls: Vec<RawCall>,
        conversation: &Conversation,
    ) -> Vec<UnfinishedCall> {
        let messages =
            conversation.earlier_turns.iter().flatten().chain(&conversation.current_turn);
        let mut ids: HashSet<String> =
            messages.filter_map(|m: &Message| m.call_id.clone()).collect();
        let mut stored = Vec::new();
        for RawCall { mut id, name, arguments, .. } in calls {
            while id.trim().is_empty() || !ids.insert(id.clone()) {
                id = std::iter::repeat_with(fastrand::alphanumeric).take(ID_CHARS).collect();
            }
            let schema = tools.named(&name).map_or(&Value::Null, |(spec, _)| &spec.parameters);
            let arguments = arguments::parse(&arguments, schema);
            let call = UnfinishedCall {
                item: Handle::new(format!("call {id}")),
                name,
                arguments: arguments.clone().unwrap_or_default(),
                key: CallKey::from_number(Uuid::new_v4().as_u128()),
                allowed_by: None,
                has_started: false,
            };
            let mut report = tools.describe(&call);
            report.call_id = Some(id);
            let mistake = arguments.err().filter(|_| tools.named(&call.name).is_some());
            // With terms, a later owner would take it up and run it without its arguments.
            report.terms.take_if(|_| mistake.is_some());
            self.reporter.send(Report::ToolStarted(call.item.clone(), report)).await;
            match mistake {
                Some(mistake) => {
                    let ended = Report::ToolEnded(call.item, RowStatus::Error, mistake.to_string());
                    self.reporter.send(ended).await;
                }
                None => stored.push(call),
            }
        }
        stored
    }

    /// The tools may have changed since these were stored, so the host is told today's terms.
    pub async fn take_up(&self, tools: &OfferedTools, calls: &[UnfinishedCall]) {
        for call in calls {
            self.reporter.send(Report::ToolStarted(call.item.clone(), tools.describe(call))).await;
        }
    }

    pub async fn run_calls(
        &self,
        tools: &OfferedTools,
        calls: Vec<UnfinishedCall>,
        turn: Option<TurnId>,
        interrupt: &InterruptSignal,
    ) -> Result<(), Interrupted> {
        let only_reads = |call: &UnfinishedCall| tools.only_reads(&call.name);
        let groups = calls.chunk_by(|call, next| only_reads(call) && only_reads(next));
        for group in groups.flat_map(|group| group.chunks(SIDE_BY_SIDE)) {
            let runs = group.iter().map(|call| self.see_through(tools, call, &turn, interrupt));
            join_all(runs).await.into_iter().collect::<Result<(), Interrupted>>()?;
        }
        interrupt.or(async {}).await
    }

    async fn see_through(
        &self,
        tools: &OfferedTools,
        call: &UnfinishedCall,
        turn: &Option<TurnId>,
        interrupt: &InterruptSignal,
    ) -> Result<(), Interrupted> {
        let mut context =
            CallContext::new(self.session.clone(), self.cwd.clone(), call.item.clone());
        (context.owner, context.metadata) = (self.owner.clone(), self.metadata.clone());
        context.call_key = call.key.clone();
        context.turn = turn.clone().unwrap_or(context.turn);
        let run = AssertUnwindSafe(self.run_call(tools, call, context.clone(), interrupt));
        let crashed = |_| Ok(Err(ToolError::new("the tool crashed, and may have run in part")));
        let (status, mut result) = match run.catch_unwind().await.unwrap_or_else(crashed)? {
            Ok(result) => (RowStatus::Complete, result),
            Err(error) => (RowStatus::Error, error.to_string()),
        };
        if let Some(diff) = context.take_diff() {
            self.reporter.send(Report::ToolChanged(call.item.clone(), diff)).await;
        }
        self.attach(&call.item, context.take_attachments(), &mut result).await;
        self.reporter.send(Report::ToolEnded(call.item.clone(), status, result)).await;
        Ok(())
    }

    /// Stores the files of a call's result. Its text names any that cannot be stored.
    async fn attach(&self, item: &Handle, attachments: Vec<Attachment>, result: &mut String) {
        let mut kept = Vec::new();
        for attachment in attachments {
            let why = match &self.files {
                _ if kept.len() == ATTACHMENTS => format!("a result takes only {ATTACHMENTS}"),
                Some(files) if files.keep(&attachment).await.is_ok() => {
                    kept.push(attachment.with_bytes(None));
                    continue;
                }
                _ => "it could not be stored".to_owned(),
            };
            *result += &format!("\n[An attachment is left out, because {why}: {attachment}]");
        }
        if !kept.is_empty() {
            self.reporter.send(Report::ToolAttached(item.clone(), kept)).await;
        }
    }

    async fn run_call(
        &self,
        tools: &OfferedTools,
        call: &UnfinishedCall,
        mut context: CallContext,
        interrupt: &InterruptSignal,
    ) -> Result<Result<String, ToolError>, Interrupted> {
        match interrupt.or(self.allow(tools, call, &mut context)).await? {
            Ok((spec, tool)) => {
                let span = spans::tool_call(&self.session, &spec.name, call.key.as_str());
                let (questions, asked) = mpsc::channel(1);
                context.send_questions_to(questions);
                let run = tool.run(&call.arguments, &context).instrument(span);
                let request = Handle::new(format!("question of {}", call.key));
                let ending = tokio::select! {
                    biased;
                    ending = interrupt.run_call(run, spec.time_limit, &context) => ending,
                    never = self.pass_on_questions(&request, asked) => never,
                };
                if self.undecided().remove(&request).is_some() {
                    self.reporter.send(Report::AskWithdrawn(request)).await;
                }
                ending
            }
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// They name no row, since a turn that paused for one would lose the call that is running.
    async fn pass_on_questions<Never>(
        &self,
        request: &Handle,
        mut asked: mpsc::Receiver<(Ask, oneshot::Sender<Decision>)>,
    ) -> Never {
        while let Some((ask, reply)) = asked.recv().await {
            if let Some(decision) = self.put(request, Report::Asked(request.clone(), ask)).await {
                // A tool may give up waiting.
                let _ = reply.send(decision);
            }
        }
        std::future::pending().await
    }

    /// Sends `report`, and waits for the host's word on `request`.
    async fn put(&self, request: &Handle, report: Report) -> Option<Decision> {
        let (decide, decision) = oneshot::channel();
        self.undecided().insert(request.clone(), decide);
        self.reporter.send(report).await;
        decision.await.ok()
    }

    fn undecided(&self) -> MutexGuard<'_, HashMap<Handle, oneshot::Sender<Decision>>> {
        self.undecided.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the call's tool, once the host has stored that the call starts.
    async fn allow<'a>(
        &self,
        tools: &'a OfferedTools,
        call: &UnfinishedCall,
        context: &mut CallContext,
    ) -> Result<&'a (Arc<ToolSpec>, Arc<dyn Tool>), ToolError> {
        let offered = tools.named(&call.name);
        if call.has_started && !offered.is_some_and(|(spec, _)| spec.is_repeatable) {
            return Err(ToolError::new(RAN_IN_PART));
        }
        let offered @ (spec, tool) = offered.ok_or_else(|| tools.lacks(&call.name))?;
        let _allowing = self.allowing.lock().await;
        let is_allowed = call.has_started || call.allowed_by.is_some();
        let ask = if is_allowed {
            None
        } else {
            let too_slow = |_| ToolError::new("not run: the tool took too long to prepare it");
            within(spec.time_limit, tool.ask(&call.arguments, context))
                .await
                .map_err(too_slow)??
        };
        let report = match ask {
            Some(mut ask) => {
                ask.item = Some(call.item.clone());
                Report::Asked(call.item.clone(), ask)
            }
            None if spec.is_for_client && !is_allowed => Report::ForClient(call.item.clone()),
            None => Report::AboutToRun(call.item.clone()),
        };
        match (self.put(&call.item, report).await, &call.allowed_by) {
            (Some(Decision::Answers(answers)), _) => context.answers = answers,
            (Some(Decision::Choice(Choice::Once)), Some(Decision::Answers(answers))) => {
                context.answers.clone_from(answers);
            }
            (Some(Decision::Choice(Choice::Once)), _) => {}
            // Where it knows more, the host has stored that already.
            _ => return Err(ToolError::new(NEVER_STARTED)),
        }
        Ok(offered)
    }

    pub fn decide(&self, request: &Handle, decision: Decision) {
        if let Some(decide) = self.undecided().remove(request) {
            // A call that was stopped no longer listens.
            let _ = decide.send(decision);
        }
    }
}
