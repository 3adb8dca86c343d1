//! What goes to the editor, and its answers to that.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::cli::error::{CliError, Exit};
use crate::cli::terminal::Stdout;
use crate::client::ClientError;
use crate::protocol::Fault;

const UNSENT: usize = 256;

#[derive(Clone)]
pub struct Editor {
    lines: mpsc::Sender<String>,
    asked: Arc<Mutex<Asked>>,
}

#[derive(Default)]
struct Asked {
    next: u64,
    open: HashMap<u64, oneshot::Sender<Value>>,
}

#[derive(Clone)]
pub struct RpcError(pub Value);

impl Editor {
    /// The task ends once every clone is gone and all is written.
    pub fn on_stdout() -> (Self, JoinHandle<()>) {
        let (lines, mut unsent) = mpsc::channel::<String>(UNSENT);
        let writer = tokio::spawn(async move {
            let mut batch = Vec::new();
            while unsent.recv_many(&mut batch, UNSENT).await > 0 {
                if Stdout::write_aside(batch.drain(..).map(|line| line + "\n").collect())
                    .await
                    .is_err()
                {
                    return;
                }
            }
        });
        (Self { lines, asked: Arc::default() }, writer)
    }

    /// An editor that has gone is noticed at the end of its input.
    pub async fn send(&self, message: String) {
        let _ = self.lines.send(message).await;
    }

    pub async fn notify(&self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string()).await;
    }

    pub async fn answer(&self, id: &Value, answer: Result<Value, RpcError>) {
        let message = match answer {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(RpcError(error)) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        self.send(message.to_string()).await;
    }

    /// Gives the request's id, and its result, which is null after an error.
    pub async fn ask(&self, method: &str, params: Value) -> (u64, oneshot::Receiver<Value>) {
        let (sender, result) = oneshot::channel();
        let id = {
            let asked = &mut *self.asked();
            asked.next += 1;
            asked.open.insert(asked.next, sender);
            asked.next
        };
        self.send(
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(),
        )
        .await;
        (id, result)
    }

    /// Takes a request back, unless it has its answer.
    pub async fn withdraw(&self, id: u64) {
        if self.asked().open.remove(&id).is_some() {
            self.notify("$/cancel_request", json!({"requestId": id})).await;
        }
    }

    /// Whether `line` is an answer.
    pub fn take_answer(&self, line: &[u8]) -> bool {
        #[derive(Deserialize)]
        struct Answer {
            id: Option<u64>,
            result: Option<Value>,
            error: Option<Value>,
        }
        let answer = serde_json::from_slice::<Answer>(line).ok();
        let Some(answer) = answer.filter(|it| it.result.is_some() || it.error.is_some()) else {
            return false;
        };
        if let Some(asker) = answer.id.and_then(|id| self.asked().open.remove(&id)) {
            let _ = asker.send(answer.result.unwrap_or_default());
        }
        true
    }

    fn asked(&self) -> MutexGuard<'_, Asked> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RpcError {
    pub fn unknown_method() -> Self {
        Self(json!({"code": -32601, "message": "there is no such method"}))
    }

    pub fn failed(reason: &str, message: &str) -> Self {
        Self(json!({"code": -32603, "message": message, "data": {"reason": reason}}))
    }
}

/// An editor shows only the message, so that has everything.
impl From<CliError> for RpcError {
    fn from(error: CliError) -> Self {
        let hint = error.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
        let mut failed = Self::failed(error.reason, &(error.headline() + &hint));
        match (error.reason, error.exit) {
            ("not_found", _) => failed.0["code"] = (-32002).into(),
            (_, Exit::Usage) => failed.0["code"] = (-32602).into(),
            _ => {}
        }
        failed
    }
}

impl From<ClientError> for RpcError {
    fn from(error: ClientError) -> Self {
        CliError::from(error).into()
    }
}

impl From<Fault> for RpcError {
    fn from(fault: Fault) -> Self {
        CliError::usage(fault.data.detail).into()
    }
}
