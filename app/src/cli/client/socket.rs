//! One WebSocket to a gateway.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::routes::{Caller, Order, Reader, Routes};
use crate::Event;
use crate::cli::error::{CliError, Exit};

const HANDSHAKE: Duration = Duration::from_secs(10);
/// Longer than a Stop can take.
const ANSWER: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Socket(mpsc::UnboundedSender<Order>);

/// Unbounded, so that a slow reader holds up no answer. A turn's text has its own limit.
pub(super) struct RemoteEvents {
    events: mpsc::UnboundedReceiver<Event>,
    end: oneshot::Receiver<CliError>,
    socket: Socket,
}

pub(super) fn unavailable(cause: impl Into<String>) -> CliError {
    CliError::new("gateway_unavailable", cause, Exit::TryLater)
        .with_hint("try again once it is back; one input id is never delivered twice")
}

impl Socket {
    pub async fn open(url: &str, token: &str) -> Result<Self, CliError> {
        let opened = tokio::time::timeout(HANDSHAKE, handshake(url, token)).await;
        let stream = opened
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(|error| unavailable(format!("cannot reach the gateway at {url}: {error}")))?;
        let (orders, inbox) = mpsc::unbounded_channel();
        tokio::spawn(exchange(stream, inbox));
        Ok(Self(orders))
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, CliError> {
        self.request(method, params, None).await
    }

    pub async fn follow(
        &self,
        method: &str,
        params: Value,
    ) -> Result<(Value, RemoteEvents), CliError> {
        let ((sender, events), (ending, end)) = (mpsc::unbounded_channel(), oneshot::channel());
        let events = RemoteEvents { events, end, socket: self.clone() };
        let follows = (params["session_id"].clone(), Reader { events: sender, end: ending });
        Ok((self.request(method, params, Some(follows)).await?, events))
    }

    async fn request(
        &self,
        method: &str,
        params: Value,
        follows: Option<(Value, Reader)>,
    ) -> Result<Value, CliError> {
        let (answer, answered) = oneshot::channel();
        // With the connection gone, the caller is dropped here and so gets no answer.
        let _ = self.0.send(Order::Call(method.to_owned(), params, Caller { answer, follows }));
        match tokio::time::timeout(ANSWER, answered).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(unavailable("the gateway hung up before it answered")),
            Err(_) => {
                Err(unavailable(format!("the gateway did not answer in {} s", ANSWER.as_secs())))
            }
        }
    }
}

impl RemoteEvents {
    /// `None` when the subscription has ended, and may be resumed.
    pub async fn next(&mut self) -> Option<Result<Event, CliError>> {
        match self.events.recv().await {
            Some(event) => Some(Ok(event)),
            None => self.end.try_recv().ok().map(Err),
        }
    }

    pub fn ready(&mut self) -> Option<Event> {
        self.events.try_recv().ok()
    }
}

impl Drop for RemoteEvents {
    fn drop(&mut self) {
        self.events.close();
        // A closed connection has no subscriptions left.
        let _ = self.socket.0.send(Order::Prune);
    }
}

async fn handshake(
    url: &str,
    token: &str,
) -> Result<WebSocketStream<TcpStream>, Box<dyn std::error::Error + Send + Sync>> {
    let mut request = url.into_client_request()?;
    request.headers_mut().insert("authorization", format!("Bearer {token}").parse()?);
    let address = request.uri().authority().map(ToString::to_string).unwrap_or_default();
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    // A snapshot is as large as its rows.
    let config = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
    Ok(client_async_with_config(request, stream, Some(config)).await?.0)
}

async fn exchange(stream: WebSocketStream<TcpStream>, mut orders: mpsc::UnboundedReceiver<Order>) {
    let (mut sink, mut frames) = stream.split();
    let (outbox, mut outgoing) = mpsc::unbounded_channel::<Value>();
    let mut routes = Routes::default();
    let write = async {
        while let Some(request) = outgoing.recv().await
            && sink.send(Message::text(request.to_string())).await.is_ok()
        {}
    };
    let route = async {
        loop {
            tokio::select! {
                order = orders.recv() => match order {
                    Some(order) => {
                        for request in routes.requests_for(order) {
                            // `outgoing` lives as long as this loop.
                            let _ = outbox.send(request);
                        }
                    }
                    None => return,
                },
                frame = frames.next() => match frame {
                    Some(Ok(Message::Text(text))) => routes.deliver(&text),
                    Some(Ok(_)) => {}
                    Some(Err(_)) | None => return,
                },
            }
        }
    };
    tokio::select! {
        () = write => {}
        () = route => {}
    }
    // Before the readers hear of it, so that they find the socket closed.
    orders.close();
}
