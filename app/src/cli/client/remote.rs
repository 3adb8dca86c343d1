//! The home's gateway, found again whenever the connection is lost.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify};

use super::feed::Events;
use super::socket::{Socket, unavailable};
use crate::SessionId;
use crate::cli::claim;
use crate::cli::error::{CliError, Exit};
use crate::config::Home;

#[derive(Clone)]
pub(in crate::cli) struct Remote {
    pub url: String,
    home: Home,
    socket: Arc<Mutex<Socket>>,
    given_up: Arc<Notify>,
}

impl Remote {
    pub async fn connect(home: &Home) -> Result<Self, CliError> {
        let (url, socket) = open(home).await?;
        let socket = Arc::new(Mutex::new(socket));
        Ok(Self { url, home: home.clone(), socket, given_up: Arc::default() })
    }

    /// Fails the calls that are waiting for their answers. The gateway may still act on them.
    pub fn give_up(&self) {
        self.given_up.notify_waiters();
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<T, CliError> {
        let answer = async { self.socket().await?.call(method, params).await };
        read(self.unless_given_up(answer).await?)
    }

    /// Calls a method whose result has one field, `key`.
    pub async fn field<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
        key: &str,
    ) -> Result<T, CliError> {
        let mut result: Value = self.call(method, params).await?;
        read(result.get_mut(key).map(Value::take).unwrap_or_default())
    }

    /// Calls a method of `session`.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        method: &str,
        session: &SessionId,
        mut params: Value,
    ) -> Result<T, CliError> {
        params["session_id"] = json!(session);
        self.call(method, params).await
    }

    /// [`ask`](Self::ask), where only success matters.
    pub async fn tell(
        &self,
        method: &str,
        session: &SessionId,
        params: Value,
    ) -> Result<(), CliError> {
        self.ask::<Value>(method, session, params).await.map(drop)
    }

    /// Calls a method that subscribes.
    pub(super) async fn follow<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<(T, Events), CliError> {
        let answer = async { self.socket().await?.follow(method, params).await };
        let (result, events) = self.unless_given_up(answer).await?;
        Ok((read(result)?, Events::Remote(events)))
    }

    async fn unless_given_up<T>(
        &self,
        answer: impl Future<Output = Result<T, CliError>>,
    ) -> Result<T, CliError> {
        tokio::select! {
            biased;
            answer = answer => answer,
            () = self.given_up.notified() => Err(unavailable("the gateway has not answered")),
        }
    }

    async fn socket(&self) -> Result<Socket, CliError> {
        let mut socket = self.socket.lock().await;
        if socket.is_closed() {
            let ended = |_| unavailable("the gateway has ended");
            *socket = open(&self.home).await.map_err(ended)?.1;
        }
        Ok(socket.clone())
    }
}

async fn open(home: &Home) -> Result<(String, Socket), CliError> {
    let running = claim::find(home).ok_or_else(|| {
        unavailable("no gateway is running for this home")
            .with_hint("start one with `turnkeep serve`, or leave out --connect")
    })?;
    let socket = Socket::open(&running.url, &running.token).await?;
    Ok((running.url, socket))
}

fn read<T: DeserializeOwned>(result: Value) -> Result<T, CliError> {
    // The parser's own message may quote a prompt.
    serde_json::from_value(result).map_err(|_| {
        CliError::new("protocol", "the gateway's answer was not understood", Exit::Failed)
            .with_hint("restart the gateway, so that both are the same version")
    })
}
