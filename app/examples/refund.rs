//! A refund that waits for its approval through a restart, and is paid once through a crash.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8Path;
use serde_json::json;
use tokio::sync::{Mutex, Notify};
use turnkeep::adapters::fs::FileJournal;
use turnkeep::ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output, RawCall};
use turnkeep::ports::provider::Ask;
use turnkeep::ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};
use turnkeep::ports::{Role, async_trait};
use turnkeep::{
    AgentLoop, ApprovalKind, ApprovalPolicy, CallKey, Choice, Decision, Host, NewSession,
    OnRestart, Prompt, ReplyError,
};

type Result<T = (), E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Stands in for a payment service, which pays once for each idempotency key.
#[derive(Default)]
struct Bank {
    refunds: Mutex<HashMap<CallKey, u32>>,
    has_paid: Notify,
}

impl Bank {
    async fn price_of(&self, order: &str) -> Option<u32> {
        (order == "A-17").then_some(40)
    }

    async fn refund(&self, key: &CallKey, euros: u32) {
        let is_new = self.refunds.lock().await.insert(key.clone(), euros).is_none();
        if is_new {
            self.has_paid.notify_one();
            // Its answer is slow, which leaves time for the crash below.
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    }
}

struct Refund(Arc<Bank>);

impl Refund {
    async fn order<'a>(&self, arguments: &'a Arguments) -> Result<(&'a str, u32), ToolError> {
        let order = arguments.get("order").and_then(|order| order.as_str()).unwrap_or_default();
        let euros = self.0.price_of(order).await;
        Ok((order, euros.ok_or_else(|| ToolError::new("there is no such order"))?))
    }
}

#[async_trait]
impl Tool for Refund {
    fn spec(&self) -> ToolSpec {
        let parameters = json!({"type": "object", "properties": {"order": {"type": "string"}}});
        ToolSpec::new("refund", "Refunds an order in full.", parameters)
            .repeatable()
            .must_finish(Duration::from_secs(30))
    }

    async fn ask(&self, arguments: &Arguments, _: &CallContext) -> Result<Option<Ask>, ToolError> {
        let (order, euros) = self.order(arguments).await?;
        Ok(Some(Ask::new(ApprovalKind::Tool, format!("Refund {euros} euros?"), order)))
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        let (order, euros) = self.order(arguments).await?;
        self.0.refund(&call.call_key, euros).await;
        Ok(format!("{euros} euros are refunded for {order}"))
    }
}

/// Stands in for a model: it calls the tool, and replies with the result.
struct Clerk;

#[async_trait]
impl Model for Clerk {
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        let result = request.messages.last().filter(|last| last.role == Role::Tool);
        let event = match result {
            Some(result) => ModelEvent::Text(format!("Done: {}.", result.content.text())),
            None => ModelEvent::ToolCall(RawCall::new("", "refund", r#"{"order": "A-17"}"#)),
        };
        output.send(event).await;
        Ok(())
    }
}

/// What a new process would do. Hosts share nothing but the folder and the bank.
async fn start(folder: &Utf8Path, bank: &Arc<Bank>) -> Result<Host> {
    let (provider, store) = (AgentLoop::new("clerk", Clerk), FileJournal::new(folder));
    let host = Host::builder(Arc::new(provider), Arc::new(store))
        .tool(Refund(Arc::clone(bank)))
        .approvals(ApprovalPolicy::Wait)
        .on_restart(OnRestart::Continue)
        .build();
    host.recover_queued().await?;
    Ok(host)
}

/// Gives the reply, and how many refunds the bank has paid.
async fn run() -> Result<(String, usize)> {
    let (temp, bank) = (tempfile::tempdir()?, Arc::new(Bank::default()));
    let folder = Utf8Path::from_path(temp.path()).ok_or("the temporary folder is not UTF-8")?;
    let prompt = Prompt::new("Please refund order A-17").input_id("ticket-7".parse()?);

    let host = start(folder, &bank).await?;
    let session = host.create_session(NewSession::new()).await?.0.session_id;
    let Err(ReplyError::Waiting(approval)) = host.reply(&session, prompt.clone()).await else {
        return Err("the refund did not wait for its approval".into());
    };
    println!("1. {} waits: {}", approval.approval_id, approval.summary);
    host.shutdown().await;

    let host = start(folder, &bank).await?;
    host.respond(&session, &approval.approval_id, Decision::Choice(Choice::Once)).await?;
    println!("2. After a restart, it is approved.");
    bank.has_paid.notified().await;
    // Dropping a host is a crash.
    drop(host);
    println!("3. The host crashes. The bank has paid, but nothing says so in the journal.");

    let host = start(folder, &bank).await?;
    let reply = host.reply(&session, prompt).await?;
    println!("4. The next host repeats the call under its key. {}", reply.text);
    host.shutdown().await;
    Ok((reply.text, bank.refunds.lock().await.len()))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    println!("Refunds paid: {}", run().await?.1);
    Ok(())
}

#[tokio::test]
async fn the_refund_is_paid_once() -> Result {
    assert_eq!(run().await?, ("Done: 40 euros are refunded for A-17.".to_owned(), 1));
    Ok(())
}
