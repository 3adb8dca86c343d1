//! The WebSocket, and the routes that lead to it.

use std::future::{poll_fn, ready};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::stream::{self, SplitSink};
use futures_util::{FutureExt, SinkExt, StreamExt};
use tokio::sync::mpsc::error::TryRecvError;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::tungstenite;

use super::Gateway;
use super::connection::{Connection, Ending, OnLag};
use super::fault::{Fault, MESSAGE_BYTES};
use super::outbox::{Batches, Outbox};

const PROTOCOL: &str = "turnkeep.v1";

/// A message somewhat over the limit is still taken in, since a client that is cut off in the
/// middle of a write may never read why.
const TAKEN_IN_BYTES: usize = 2 * MESSAGE_BYTES;

/// Every connection keeps these, so they are small.
const READ_BUFFER_BYTES: usize = 4 << 10;
const WRITE_BUFFER_BYTES: usize = 16 << 10;

/// A write gets this long, and a second more for each `SLOWEST_BYTES`, before its client is dropped.
const STALL: Duration = Duration::from_secs(10);
const SLOWEST_BYTES: usize = 64 << 10;

/// A silent connection is pinged, so that proxies keep it and a vanished peer is noticed.
const PING_AFTER: Duration = Duration::from_secs(30);
const CLOSE_WAIT: Duration = Duration::from_secs(1);

/// The client takes no more messages.
struct Gone;

pub(super) fn router() -> Router<Gateway> {
    Router::new().route("/", get(upgrade)).route("/health", get(|| ready("ok\n")))
}

async fn upgrade(
    State(gateway): State<Gateway>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    if !gateway.0.access.allows_origin(&headers) {
        return (StatusCode::FORBIDDEN, "this origin is not allowed\n").into_response();
    }
    if !gateway.0.access.has_token(&headers) {
        let challenge = [(WWW_AUTHENTICATE, "Bearer")];
        let why = "the token is missing or wrong\n";
        return (StatusCode::UNAUTHORIZED, challenge, why).into_response();
    }
    let upgraded = upgrade.map(|upgrade| {
        upgrade
            .protocols([PROTOCOL])
            .read_buffer_size(READ_BUFFER_BYTES)
            .write_buffer_size(WRITE_BUFFER_BYTES)
            .max_frame_size(TAKEN_IN_BYTES)
            .max_message_size(TAKEN_IN_BYTES)
            .on_upgrade(|socket| serve(gateway, socket))
    });
    upgraded.into_response()
}

async fn serve(gateway: Gateway, socket: WebSocket) {
    let mut is_closing = gateway.0.is_closing.subscribe();
    let (mut sink, mut frames) = socket.split();
    let mut broken = None;
    let messages = stream::unfold((&mut frames, &mut broken), |(frames, broken)| async {
        let message = loop {
            if broken.is_some() {
                return None;
            }
            match frames.next().await? {
                Ok(Message::Text(text)) if text.len() <= MESSAGE_BYTES => {
                    break Ok(Bytes::from(text));
                }
                Ok(Message::Binary(_)) => break Err(Fault::invalid_request("frames must be text")),
                Ok(Message::Close(_)) => return None,
                Ok(Message::Ping(_) | Message::Pong(_)) => {}
                Err(error) if !is_oversized(&error) => {
                    *broken = Some((close_code::PROTOCOL, "protocol"));
                }
                Ok(Message::Text(_)) | Err(_) => {
                    *broken = Some((close_code::SIZE, "too_large"));
                    break Err(Fault::oversized());
                }
            }
        };
        Some((message, (frames, broken)))
    });
    let (outbox, batches) = Outbox::new();
    let connection = Connection::new(gateway, outbox, OnLag::Close);
    let served =
        connection.serve(messages, is_closing.wait_for(|is_closing| *is_closing).map(drop));
    let ended = tokio::try_join!(biased; served.map(Ok), write(&mut sink, batches));
    let (code, reason) = match ended {
        Ok((Ending::InputEnded, ())) => broken.unwrap_or((close_code::NORMAL, "")),
        Ok((Ending::Lagged, ())) | Err(Gone) => (close_code::AGAIN, "lagged"),
        Ok((Ending::Shutdown, ())) => (close_code::AWAY, "shutdown"),
    };
    let close = async {
        // This fails if the client closed first, and reading on then sends the reply to that.
        let _ = sink.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
        // Leaving input unread would reset the connection, and could cost the client its last events.
        while let Some(Ok(_)) = frames.next().await {}
    };
    let _ = timeout(CLOSE_WAIT, close).await;
}

async fn write(sink: &mut SplitSink<WebSocket, Message>, mut batches: Batches) -> Result<(), Gone> {
    // Putting one timer off costs far less than setting a new one for each write.
    let mut silence = pin!(sleep(PING_AFTER));
    loop {
        silence.as_mut().reset(Instant::now() + PING_AFTER);
        let (frames, bytes) = tokio::select! {
            biased;
            batch = next_batch(&mut batches) => {
                let Some(batch) = batch else { return Ok(()) };
                let bytes = batch.iter().map(String::len).sum();
                (batch.into_iter().map(Message::text).collect(), bytes)
            }
            () = &mut silence => (vec![Message::Ping(Bytes::new())], 0),
        };
        let patience = STALL + Duration::from_secs((bytes / SLOWEST_BYTES) as u64);
        match timeout(patience, sink.send_all(&mut stream::iter(frames).map(Ok))).await {
            Ok(written) => written.map_err(|_| Gone)?,
            Err(_) => {
                tracing::info!("a client that does not read was disconnected");
                return Err(Gone);
            }
        }
    }
}

/// It asks for no wake-up, which would cost each event a second turn of the task. None is needed,
/// since the writer is always polled right after the connection that fills `batches`.
fn next_batch(batches: &mut Batches) -> impl Future<Output = Option<Vec<String>>> {
    poll_fn(|_| match batches.try_recv() {
        Err(TryRecvError::Empty) => Poll::Pending,
        batch => Poll::Ready(batch.ok()),
    })
}

fn is_oversized(error: &axum::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(tungstenite::Error::Capacity(_)))
}
