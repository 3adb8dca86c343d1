//! The Chat Completions API.

mod calls;
mod chunk;
mod replay;
mod reply;
mod request;
#[cfg(test)]
mod tests;

use std::fmt;

use async_trait::async_trait;
use turnkeep_ports::model::{Model, ModelError, ModelRequest, Output};
use turnkeep_ports::{ProviderError, Role, Support};

use self::reply::Reply;
use super::adjustments::Route;
use super::endpoint::Endpoint;
use super::{history, models};
use crate::shared::http::Transport;
use crate::shared::streaming::answer;

/// A [`Model`] that streams from `POST …/chat/completions`.
///
/// A model that refuses an optional field is asked again at once without it, and from then on.
pub struct ChatModel {
    transport: Transport,
    route: Route,
}

impl ChatModel {
    /// A model at `endpoint`. Nothing is loaded or contacted until the first request.
    pub fn new(endpoint: Endpoint) -> Self {
        let route = Route::new("chat/completions", request::body, request::REMEDIES);
        Self { transport: endpoint.into_transport(), route }
    }
}

#[async_trait]
impl Model for ChatModel {
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        let response = self.route.post(&self.transport, request).await?;
        let follows_a_result = request.messages.last().is_some_and(|last| last.role == Role::Tool);
        let mut reply = Reply::new(response.headers().clone(), follows_a_result);
        reply.may_be_empty = request.may_be_empty;
        answer::relay(response, reply, output).await
    }

    async fn models(&self) -> Result<Vec<String>, ProviderError> {
        models::list(&self.transport).await.map_err(|failure| failure.error)
    }

    fn support(&self) -> Support {
        history::support()
    }
}

impl fmt::Debug for ChatModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ChatModel").field(&self.transport.server).finish()
    }
}
