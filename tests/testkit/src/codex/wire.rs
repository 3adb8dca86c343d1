//! The frames that a process reads and prints.

use serde_json::{Value, json};
use tokio::sync::mpsc;

/// A request from the client.
#[derive(Clone)]
pub(super) struct RpcRequest {
    pub wire: Wire,
    pub id: Value,
    pub method: String,
    pub params: Value,
}

/// One process's output.
#[derive(Clone)]
pub(super) struct Wire {
    pub process: usize,
    /// The notifications that the client opted out of.
    pub opted_out: Vec<Value>,
    output: mpsc::UnboundedSender<Output>,
}

pub(super) enum Output {
    Stdout(Vec<u8>),
    Exit(Exit),
}

#[derive(Clone, Default)]
pub(super) struct Exit {
    pub status: u8,
    pub stderr: String,
}

pub(super) struct Refusal {
    pub code: i64,
    pub message: String,
    pub data: Option<Value>,
}

impl Exit {
    pub const KILLED: Self = Self { status: 137, stderr: String::new() };
}

impl Refusal {
    /// Codex gives nearly every refusal this one code.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { code: -32600, message: message.into(), data: None }
    }
}

impl RpcRequest {
    pub fn text(&self, field: &str) -> &str {
        self.params[field].as_str().unwrap_or_default()
    }

    pub fn reply(&self, result: Value) {
        self.wire.frame(json!({"id": self.id, "result": result}));
    }

    pub fn refuse(&self, Refusal { code, message, data }: Refusal) {
        let mut error = json!({"code": code, "message": message});
        if let Some(data) = data {
            error["data"] = data;
        }
        self.wire.frame(json!({"error": error, "id": self.id}));
    }
}

impl Wire {
    pub fn new(process: usize, output: mpsc::UnboundedSender<Output>) -> Self {
        Self { process, opted_out: Vec::new(), output }
    }

    /// The same process's, but what is sent on it goes nowhere.
    pub fn disconnected(self) -> Self {
        Self::new(self.process, mpsc::unbounded_channel().0)
    }

    pub fn notify(&self, method: &str, params: Value) {
        if !self.opted_out.iter().any(|name| name == method) {
            self.frame(json!({"method": method, "params": params, "emittedAtMs": 0}));
        }
    }

    pub fn frame(&self, frame: Value) {
        self.send(Output::Stdout(format!("{frame}\n").into_bytes()));
    }

    pub fn send(&self, output: Output) {
        // A process that has ended prints nothing.
        let _ = self.output.send(output);
    }
}
