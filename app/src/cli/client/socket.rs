//! One WebSocket to a gateway: answers go to their callers, and events to their session's reader.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use crate::cli::problem::{Exit, Problem};
use crate::{Error, ErrorKind, Event, Failure};

const HANDSHAKE: Duration = Duration::from_secs(10);
/// Longer than a Stop can take.
const ANSWER: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Socket(mpsc::UnboundedSender<Order>);

/// Unbounded, so that a slow reader holds up no answer. A turn's text has its own limit.
pub(super) struct RemoteEvents {
    events: mpsc::UnboundedReceiver<Event>,
    end: oneshot::Receiver<Problem>,
    socket: Socket,
}

enum Order {
    Call(String, Value, Caller),
    /// A reader of events has gone.
    Prune,
}

struct Caller {
    answer: oneshot::Sender<Result<Value, Problem>>,
    /// The session, if the request names it, and where its events go once it is answered.
    follows: Option<(Value, Reader)>,
}

struct Reader {
    events: mpsc::UnboundedSender<Event>,
    end: oneshot::Sender<Problem>,
}

pub(super) fn unavailable(cause: impl Into<String>) -> Problem {
    Problem::new("gateway_unavailable", cause, Exit::TryLater)
        .with_hint("try again once it is back; one input id is never delivered twice")
}

impl Socket {
    pub async fn open(url: &str, token: &str) -> Result<Self, Problem> {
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

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, Problem> {
        self.request(method, params, None).await
    }

    pub async fn follow(
        &self,
        method: &str,
        params: Value,
    ) -> Result<(Value, RemoteEvents), Problem> {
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
    ) -> Result<Value, Problem> {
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
    pub async fn next(&mut self) -> Option<Result<Event, Problem>> {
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
                    Some(order) => routes.requests_for(order).into_iter().for_each(|r| drop(outbox.send(r))),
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

#[derive(Default)]
struct Routes {
    requests_made: u64,
    callers: HashMap<u64, Caller>,
    readers: HashMap<Value, Reader>,
}

impl Routes {
    fn requests_for(&mut self, order: Order) -> Vec<Value> {
        match order {
            Order::Call(method, params, caller) => {
                self.requests_made += 1;
                let id = self.requests_made;
                self.callers.insert(id, caller);
                vec![json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})]
            }
            Order::Prune => {
                let gone = self.readers.extract_if(|_, reader| reader.events.is_closed());
                let detach = |(session, _)| json!({"jsonrpc": "2.0", "method": "session.detach", "params": {"session_id": session}});
                gone.map(detach).collect()
            }
        }
    }

    fn deliver(&mut self, text: &str) {
        let Ok(mut message) = serde_json::from_str::<Value>(text) else { return };
        if message["method"] == "event" {
            return self.deliver_event(message["params"].take());
        }
        let Some(caller) = message["id"].as_u64().and_then(|id| self.callers.remove(&id)) else {
            return;
        };
        let answer = match message.get("error") {
            Some(error) => Err(problem(&error["message"], &error["data"])),
            None => Ok(message["result"].take()),
        };
        if let (Ok(result), Some((named, reader))) = (&answer, caller.follows) {
            self.readers.insert(result.get("session_id").cloned().unwrap_or(named), reader);
        }
        // A caller may have stopped waiting.
        let _ = caller.answer.send(answer);
    }

    fn deliver_event(&mut self, event: Value) {
        let (session, payload) = (&event["session_id"], &event["payload"]);
        if event["type"] == "session.detached" {
            let has_failed = !matches!(payload["reason"].as_str(), Some("lagged" | "closed"));
            if let Some(reader) = self.readers.remove(session).filter(|_| has_failed) {
                let _ = reader.end.send(problem(&payload["reason"], payload));
            }
        // An event of a kind from a newer version is passed over.
        } else if let Some(reader) = self.readers.get(session)
            && let Ok(event) = serde_json::from_value(event)
        {
            let _ = reader.events.send(event);
        }
    }
}

/// The word is a refusal's, or else a failure's.
fn problem(word: &Value, data: &Value) -> Problem {
    let detail = data["detail"].as_str().unwrap_or_default();
    let failure = serde_json::from_value::<Failure>(json!({"failure_reason": word}));
    let problem = match (serde_json::from_value::<ErrorKind>(word.clone()), failure) {
        (Ok(kind), _) => Error::new(kind, detail).into(),
        (_, Ok(failure)) => Problem { cause: Some(detail.to_owned()), ..failure.into() },
        _ => Problem::new("protocol", detail, Exit::Failed),
    };
    data["hint"].as_str().into_iter().fold(problem, Problem::with_hint)
}
