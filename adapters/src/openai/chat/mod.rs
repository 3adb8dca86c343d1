//! The Chat Completions API.

mod chunk;
mod reply;
mod request;
mod template;
#[cfg(test)]
mod tests;

use std::fmt;

use async_trait::async_trait;
use turnkeep_ports::ProviderError;
use turnkeep_ports::model::{Model, ModelError, ModelRequest, Output};

use self::reply::Reply;
use super::frames::Framer;
use super::http::Transport;
use super::{Endpoint, errors, models};

/// A [`Model`] that streams from `POST …/chat/completions`.
pub struct ChatModel {
    transport: Transport,
}

impl ChatModel {
    /// A model at `endpoint`. Nothing is loaded or contacted until the first request.
    pub fn new(endpoint: Endpoint) -> Self {
        Self { transport: Transport::new(endpoint) }
    }
}

#[async_trait]
impl Model for ChatModel {
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        let mut response = self.transport.post("chat/completions", request::body(request)?).await?;
        let mut framer = Framer::default();
        let mut reply = Reply::new(response.headers().clone());
        let broken = loop {
            let read = response.read().await;
            let decoded = match &read {
                Ok(Some(bytes)) => framer.push(bytes, &mut |frame| reply.read(frame)),
                Ok(None) | Err(_) => framer.finish(&mut |frame| reply.read(frame)),
            };
            // Text that came before a fault is still part of the reply.
            for event in reply.take_events() {
                output.send(event).await;
            }
            decoded?;
            if reply.is_done() || !matches!(read, Ok(Some(_))) {
                break read.err();
            }
        };
        if broken.is_none() && !reply.has_begun() && response.denies_being_a_stream() {
            return Err(errors::protocol("the answer is not a completion; check the base URL"));
        }
        if let Some(event) = reply.conclude(broken)? {
            output.send(event).await;
        }
        Ok(())
    }

    async fn models(&self) -> Result<Vec<String>, ProviderError> {
        models::list(&self.transport).await.map_err(|failure| failure.error)
    }
}

impl fmt::Debug for ChatModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ChatModel").field(&self.transport.endpoint).finish()
    }
}
