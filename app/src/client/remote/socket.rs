//! One WebSocket to a gateway.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::routes::{EventReader, PendingRequest, Routes};
use crate::client::error::ClientError;
use crate::{Event, SessionId};

const HANDSHAKE: Duration = Duration::from_secs(10);
/// Longer than a Stop can take.
const ANSWER: Duration = Duration::from_secs(30);

/// The way to the task that has the connection.
#[derive(Clone)]
pub(super) struct Socket(mpsc::UnboundedSender<ToSocket>);

enum ToSocket {
    Request(&'static str, Value, PendingRequest),
    ReaderGone,
}

/// Unbounded, so that a slow reader holds up no answer. A turn's text has its own limit.
pub(in crate::client) struct RemoteEvents {
    events: mpsc::UnboundedReceiver<Event>,
    end: oneshot::Receiver<ClientError>,
    socket: Socket,
}

impl Socket {
    pub async fn open(url: &str, token: &str) -> Result<Self, ClientError> {
        let opened = timeout(HANDSHAKE, handshake(url, token)).await;
        let stream = opened.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error| {
            ClientError::Unavailable(format!("cannot reach the gateway at {url}: {error}"))
        })?;
        let (sender, inbox) = mpsc::unbounded_channel();
        tokio::spawn(exchange(stream, inbox));
        Ok(Self(sender))
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub async fn call(&self, method: &'static str, params: Value) -> Result<Value, ClientError> {
        self.request(method, params, None, None).await
    }

    pub async fn subscribe(
        &self,
        method: &'static str,
        params: Value,
        session: Option<SessionId>,
    ) -> Result<(Value, RemoteEvents), ClientError> {
        let ((sender, events), (ending, end)) = (mpsc::unbounded_channel(), oneshot::channel());
        let events = RemoteEvents { events, end, socket: self.clone() };
        let reader = EventReader { events: sender, end: ending };
        Ok((self.request(method, params, session, Some(reader)).await?, events))
    }

    async fn request(
        &self,
        method: &'static str,
        params: Value,
        session: Option<SessionId>,
        reader: Option<EventReader>,
    ) -> Result<Value, ClientError> {
        let (answer, answered) = oneshot::channel();
        let pending = PendingRequest { answer, reader, session };
        // With the connection gone, the request is dropped here and so gets no answer.
        let _ = self.0.send(ToSocket::Request(method, params, pending));
        Err(ClientError::Unavailable(match timeout(ANSWER, answered).await {
            Ok(Ok(answer)) => return answer,
            Ok(Err(_)) => "the gateway hung up before it answered".to_owned(),
            Err(_) => format!("the gateway did not answer in {} s", ANSWER.as_secs()),
        }))
    }
}

impl RemoteEvents {
    /// `None` when the subscription has ended, and may be resumed.
    pub async fn next(&mut self) -> Result<Option<Event>, ClientError> {
        match self.events.recv().await {
            Some(event) => Ok(Some(event)),
            None => self.end.try_recv().map_or(Ok(None), Err),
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
        let _ = self.socket.0.send(ToSocket::ReaderGone);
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

async fn exchange(
    stream: WebSocketStream<TcpStream>,
    mut inbox: mpsc::UnboundedReceiver<ToSocket>,
) {
    let (mut sink, mut frames) = stream.split();
    let (to_write, mut unwritten) = mpsc::unbounded_channel::<Value>();
    let mut routes = Routes::default();
    let write = async {
        while let Some(message) = unwritten.recv().await
            && sink.send(Message::text(message.to_string())).await.is_ok()
        {}
    };
    // `unwritten` lives as long as the loop below.
    let send = |message| drop(to_write.send(message));
    let route = async {
        loop {
            tokio::select! {
                next = inbox.recv() => match next {
                    Some(ToSocket::Request(method, params, pending)) => {
                        send(routes.request(method, params, pending));
                    }
                    Some(ToSocket::ReaderGone) => routes.prune().into_iter().for_each(send),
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
    inbox.close();
}
