//! The methods. Each is a function from its parameters to its result, named once in the table here.
//!
//! One that changes a session awaits nothing before it calls the host, so that it keeps its place.

mod executions;
mod lists;
mod prompts;
mod served;
mod sessions;
mod tasks;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::fault::Fault;
use super::{Gateway, params};
use crate::{Error, ErrorKind, Host, SessionId, Subscription};

macro_rules! methods {
    ($($name:literal => $method:path,)*) => {
        /// Runs a method, and gives its result as JSON.
        pub(super) async fn dispatch(call: &mut Call, name: &str, params: Value) -> Answer<String> {
            let result = match name {
                $($name => {
                    let params = params::read(params, call.host().route().profile.as_deref())?;
                    serde_json::to_string(&$method(call, params).await?)
                })*
                _ => {
                    let unknown = Error::new(ErrorKind::UnknownMethod, "there is no such method");
                    let known = [$($name),*].join(", ");
                    return Err(unknown.with_hint(format!("use one of: {known}")).into());
                }
            };
            result.map_err(|_| Fault::unencodable())
        }

        #[cfg(test)]
        pub(super) fn describe(schema: &mut super::schema::Protocol) {
            $(schema.add_method($name, $method);)*
        }
    };
}

methods! {
    "session.create" => sessions::create,
    "session.resume" => sessions::resume,
    "session.snapshot" => sessions::snapshot,
    "session.list" => lists::sessions,
    "session.messages" => lists::messages,
    "session.update" => sessions::update,
    "session.detach" => sessions::detach,
    "session.compact" => sessions::compact,
    "session.delete" => sessions::delete,
    "session.interrupt" => sessions::interrupt,
    "prompt.submit" => prompts::submit,
    "prompt.cancel" => prompts::cancel,
    "prompt.resolve" => prompts::resolve,
    "prompt.background" => tasks::background,
    "prompt.btw" => tasks::btw,
    "preview.restart" => tasks::preview,
    "task.cancel" => tasks::cancel,
    "approval.respond" => prompts::respond,
    "shell.run" => executions::run,
    "execution.list" => executions::list,
    "execution.read" => executions::read,
    "execution.observe" => executions::observe,
    "execution.changes" => executions::changes,
    "execution.kill" => executions::kill,
    "model.list" => served::models,
    "gateway.info" => served::info,
}

/// Whether a method ends work, and so must get through a connection that is otherwise full.
pub(super) fn is_stop(name: &str) -> bool {
    matches!(name, "session.interrupt" | "prompt.cancel" | "task.cancel" | "execution.kill")
}

/// What one request may use, and what it leaves for its connection to do.
pub(super) struct Call {
    gateway: Gateway,
    readers: Arc<Semaphore>,
    pub feed_change: Option<FeedChange>,
}

pub(super) enum FeedChange {
    Attach(SessionId, Subscription),
    Detach(SessionId),
}

type Answer<T> = Result<T, Fault>;

/// An empty object.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Nothing {}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct NoParams {}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct SessionParams {
    session_id: SessionId,
}

impl Call {
    pub fn new(gateway: Gateway, readers: Arc<Semaphore>) -> Self {
        Self { gateway, readers, feed_change: None }
    }

    fn host(&self) -> &Host {
        &self.gateway.0.host
    }

    /// Waits until this connection may begin another costly read.
    async fn turn_to_read(&self) -> Option<SemaphorePermit<'_>> {
        self.readers.acquire().await.ok()
    }
}
