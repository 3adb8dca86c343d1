//! The requests that are under way, in either direction.

use std::fmt;

use serde_json::Value;

use super::FakeCodex;
use super::wire::{Refusal, RpcRequest};

/// A request from the client that waits for the test. Until it is answered, it has no effect.
pub struct Request {
    codex: FakeCodex,
    call: RpcRequest,
}

/// A request from Codex to the client.
#[derive(Debug)]
pub struct Asked {
    pub(super) codex: FakeCodex,
    pub(super) process: usize,
    pub(super) id: u64,
}

impl Request {
    pub(super) fn new(codex: FakeCodex, call: RpcRequest) -> Self {
        Self { codex, call }
    }

    /// Its method.
    pub fn method(&self) -> &str {
        &self.call.method
    }

    /// Its params.
    pub fn params(&self) -> &Value {
        &self.call.params
    }

    /// The client's id for the message that it carries, or else an empty string.
    pub fn client_id(&self) -> &str {
        self.call.text("clientUserMessageId")
    }

    /// Does what Codex would do with it at this moment, which may be to refuse it.
    ///
    /// A start or a compaction then waits for [`FakeCodex::open`], and a message for
    /// [`FakeCodex::echo`]. An interrupt ends its turn.
    pub fn answer(self) {
        self.codex.change(|world| world.carry_out(&self.call));
    }

    /// Acts as [`answer`](Self::answer) does, but the answer itself never arrives.
    pub fn lose_answer(self) {
        let call = RpcRequest { wire: self.call.wire.disconnected(), ..self.call };
        Self { call, ..self }.answer();
    }

    /// Answers with `result`, and does nothing.
    pub fn reply(self, result: Value) {
        self.call.reply(result);
    }

    /// Answers with an error, and does nothing.
    pub fn refuse(self, code: i64, message: &str) {
        self.call.refuse(Refusal { code, ..Refusal::invalid(message) });
    }

    /// Refuses it as Codex does under a burst of requests.
    pub fn overloaded(self) {
        self.refuse(-32001, "Server overloaded; retry later.");
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Request({})", self.method())
    }
}

impl Asked {
    /// Waits for the client's answer: the whole frame, with its `result` or its `error`.
    pub async fn answer(&self) -> Value {
        let find =
            |world: &mut super::World| world.processes[self.process].answers.get(&self.id).cloned();
        self.codex.wait("the answer to a request", find).await
    }

    /// Whether the client has answered.
    pub fn is_answered(&self) -> bool {
        self.codex.0.borrow().processes[self.process].answers.contains_key(&self.id)
    }
}
