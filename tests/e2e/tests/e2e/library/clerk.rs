//! A scripted model and a tool that outlive their hosts, for tests of restarts.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use tokio::sync::watch;
use turnkeep::{AgentLoop, Host, HostBuilder, OnRestart, SessionId};
use turnkeep_ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output, RawCall};
use turnkeep_ports::provider::Ask;
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};
use turnkeep_ports::{FailureReason, ProviderError, Usage};

use super::{Store, new_store};
use crate::support::client::Client;

/// How long the tool takes.
pub const WORK: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Clerk {
    pub store: Store,
    pub spec: ToolSpec,
    pub ask: Option<Ask>,
    /// Whether the tool returns as soon as it is being stopped.
    pub heeds_stop: bool,
    replies: Arc<Mutex<VecDeque<&'static str>>>,
    requests: watch::Sender<Vec<ModelRequest>>,
    runs: Arc<Mutex<Vec<CallContext>>>,
}

impl Clerk {
    /// In a reply, `+` is a call, `…` hangs and `!` fails.
    pub fn new(replies: &[&'static str]) -> Self {
        Self {
            store: new_store(),
            spec: ToolSpec::new("pay", "", json!({"type": "object"})),
            ask: None,
            heeds_stop: false,
            replies: Arc::new(Mutex::new(replies.iter().copied().collect())),
            requests: watch::Sender::default(),
            runs: Arc::default(),
        }
    }

    pub fn declaring(self, declare: impl FnOnce(ToolSpec) -> ToolSpec) -> Self {
        Self { spec: declare(self.spec), ..self }
    }

    pub fn builder(&self, on_restart: OnRestart) -> HostBuilder {
        let provider = Arc::new(AgentLoop::new("clerk", self.clone()));
        Host::builder(provider, self.store.clone()).tool(self.clone()).on_restart(on_restart)
    }

    pub fn host(&self) -> Host {
        self.builder(OnRestart::Continue).build()
    }

    /// Drops the client's host, and resumes from its cursor at a new one.
    pub async fn crash(&self, client: Client) -> Client {
        let Client { host, session, view, seen, .. } = client;
        drop(host);
        let host = self.host();
        let resumed = host.resume(&session, view.cursor).await.unwrap();
        assert!(resumed.snapshot.is_none());
        Client { host, session, view, events: resumed.events, seen }
    }

    pub fn runs(&self) -> Vec<CallContext> {
        self.runs.lock().unwrap().clone()
    }

    pub fn requests(&self) -> usize {
        self.requests.borrow().len()
    }

    pub async fn until_requests(&self, count: usize) {
        let mut requests = self.requests.subscribe();
        let enough = requests.wait_for(|requests| requests.len() >= count);
        tokio::time::timeout(Duration::from_secs(60), enough).await.unwrap().unwrap();
    }

    /// The texts of the last request.
    pub fn context(&self) -> Vec<String> {
        let request = self.requests.borrow().last().unwrap().clone();
        request.messages.iter().map(|message| message.content.text().into_owned()).collect()
    }

    pub async fn is_owned(&self, session: &SessionId) -> bool {
        self.host().archive().is_owned(session).await.unwrap()
    }
}

/// The clock is paused, so this ends only when every task has done all that it can.
pub async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

#[async_trait]
impl Model for Clerk {
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        self.requests.send_modify(|requests| requests.push(request.clone()));
        let reply = self.replies.lock().unwrap().pop_front().expect("one request too many");
        output.send(ModelEvent::Text(reply.replace(['+', '…', '!'], ""))).await;
        for _ in reply.matches('+') {
            output.send(ModelEvent::ToolCall(RawCall::new("same", "pay", "{}"))).await;
        }
        if reply.ends_with('…') {
            std::future::pending::<()>().await;
        }
        if reply.ends_with('!') {
            return Err(ProviderError::new(FailureReason::Auth, "no key").into());
        }
        output.send(ModelEvent::Usage(Usage::new(10, 1))).await;
        Ok(())
    }
}

#[async_trait]
impl Tool for Clerk {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn ask(&self, _: &Arguments, _: &CallContext) -> Result<Option<Ask>, ToolError> {
        tokio::task::yield_now().await;
        Ok(self.ask.clone())
    }

    async fn run(&self, _: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        self.runs.lock().unwrap().push(call.clone());
        tokio::select! {
            () = tokio::time::sleep(WORK) => Ok("paid".to_owned()),
            () = call.stopped(), if self.heeds_stop => Err(ToolError::new("rolled back")),
        }
    }
}
