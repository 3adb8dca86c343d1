//! The host's handle on one agent process.

use async_trait::async_trait;
use turnkeep_ports::ProviderError;
use turnkeep_ports::provider::{Connection, Decision, Handle, Outgoing};

use super::session::Session;
use crate::shared::rpc::Relay;

#[async_trait]
impl Connection for Relay<Session> {
    async fn start(&self, message: Outgoing) {
        self.enqueue(|session| session.start(message));
    }

    async fn interrupt(&self, turn: Handle) {
        self.enqueue(move |session| session.interrupt(&turn));
    }

    async fn decide(&self, request: Handle, decision: Decision) {
        self.enqueue(move |session| session.decide(&request, &decision));
    }

    async fn close(&self) -> Result<(), ProviderError> {
        self.hang_up().await
    }

    async fn kill(&self) -> Result<(), ProviderError> {
        self.end_by_force().await
    }
}
