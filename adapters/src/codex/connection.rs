//! The host's handle on one Codex process.

use async_trait::async_trait;
use turnkeep_ports::ProviderError;
use turnkeep_ports::provider::{Connection, Conversation, Decision, Handle, Outgoing};

use super::thread::Thread;
use crate::shared::rpc::Relay;

#[async_trait]
impl Connection for Relay<Thread> {
    async fn start(&self, message: Outgoing) {
        self.enqueue(|thread| thread.start(message));
    }

    async fn interrupt(&self, turn: Handle) {
        self.enqueue(|thread| thread.interrupt(turn));
    }

    async fn steer(&self, turn: Handle, message: Outgoing) {
        self.enqueue(move |thread| thread.steer(&turn, message));
    }

    async fn compact(&self, _conversation: Option<Conversation>) {
        self.enqueue(Thread::compact);
    }

    async fn decide(&self, request: Handle, decision: Decision) {
        self.enqueue(move |thread| thread.decide(&request, &decision));
    }

    async fn close(&self) -> Result<(), ProviderError> {
        self.hang_up().await
    }

    async fn kill(&self) -> Result<(), ProviderError> {
        self.end_by_force().await
    }
}
