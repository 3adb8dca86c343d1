//! A team's own gateway, for the soak of restarts: `ledger-gateway STORE_URL LEDGER_FOLDER`.
//!
//! It prints its address, and drains at SIGTERM. Each message is a job, for which its model makes
//! one call that is safe to repeat and one that is not. Each effect is a file in the ledger.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use turnkeep::adapters::postgres::Postgres;
use turnkeep::ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output, RawCall};
use turnkeep::ports::provider::Ask;
use turnkeep::ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};
use turnkeep::ports::{Role, async_trait};
use turnkeep::{AgentLoop, ApprovalKind, ApprovalPolicy, Gateway, Host, OnRestart};

const TOOLS: [&str; 2] = ["keyed", "plain"];
const WORDS: usize = 4;
const DRAIN: Duration = Duration::from_millis(300);

struct Jobs;

#[async_trait]
impl Model for Jobs {
    /// Round `r` says `r.0 r.1 …`, and goes on from wherever it was cut.
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        let messages = &request.messages;
        let start = messages.iter().rposition(|it| it.content.text().starts_with("job-"));
        let turn = &messages[start.unwrap_or_default()..];
        let round = turn.iter().filter(|message| message.role == Role::Tool).count();
        let cut = turn.iter().rfind(|it| it.role == Role::Assistant && it.calls.is_empty());
        let said = cut.map_or(0, |reply| reply.content.text().split_whitespace().count());
        for word in said..WORDS {
            pause().await;
            output.send(ModelEvent::Text(format!("{round}.{word} "))).await;
        }
        if let Some(tool) = TOOLS.get(round) {
            let arguments = json!({"job": turn[0].content.text()}).to_string();
            output.send(ModelEvent::ToolCall(RawCall::new("", *tool, arguments))).await;
        }
        Ok(())
    }
}

struct Ledger {
    folder: String,
    is_keyed: bool,
}

#[async_trait]
impl Tool for Ledger {
    fn spec(&self) -> ToolSpec {
        let spec = ToolSpec::new(TOOLS[usize::from(!self.is_keyed)], "", json!({"type": "object"}));
        if self.is_keyed { spec.repeatable() } else { spec.must_finish(Duration::from_secs(5)) }
    }

    async fn ask(&self, _: &Arguments, _: &CallContext) -> Result<Option<Ask>, ToolError> {
        Ok((fastrand::u8(..4) == 0).then(|| Ask::new(ApprovalKind::Tool, "Write it?", "")))
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        let job = arguments.get("job").and_then(|job| job.as_str()).unwrap_or_default();
        let entry = match self.is_keyed {
            true => format!("keyed {job} {}", call.call_key),
            false => format!("plain {job} {}", fastrand::u64(..)),
        };
        pause().await;
        let written = std::fs::write(format!("{}/{entry}", self.folder), "");
        written.map_err(|error| ToolError::new(error.to_string()))?;
        pause().await;
        Ok("written".to_owned())
    }
}

/// Leaves room for a kill between any two steps.
async fn pause() {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(20..150))).await;
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, url, folder] = arguments.as_slice() else {
        return Err("give a store's URL and a folder".into());
    };
    let store = Arc::new(Postgres::new(url)?.journal());
    let host = Host::builder(Arc::new(AgentLoop::new("jobs", Jobs)), store.clone())
        .tool(Ledger { folder: folder.clone(), is_keyed: true })
        .tool(Ledger { folder: folder.clone(), is_keyed: false })
        .approvals(ApprovalPolicy::Wait)
        .on_restart(OnRestart::Continue)
        .due_sessions(store)
        .build();
    let gateway = Gateway::builder(host.clone()).token("soak").build();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let mut terminated = signal(SignalKind::terminate())?;
    println!("{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, gateway.router()).into_future());
    host.recover_queued().await?;
    terminated.recv().await;
    gateway.drain(DRAIN).await;
    Ok(())
}
