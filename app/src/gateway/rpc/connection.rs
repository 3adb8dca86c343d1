//! One JSON-RPC client, whatever its transport: its requests in flight, and its subscriptions.

use std::collections::HashMap;
use std::future::pending;
use std::pin::{Pin, pin};

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, select_all};
use futures_util::{FutureExt, Stream, StreamExt};
use serde_json::Value;
use tokio::sync::watch;

use super::buffer::WriteBuffer;
use super::dispatch::dispatch;
use crate::protocol::envelope::{self, RpcRequest};
use crate::protocol::methods::{self, Handling};
use crate::protocol::{Detached, Fault, MESSAGE_BYTES};
use crate::service::{FeedChange, Feeds, Handled, ServiceConnection};
use crate::{Error, ErrorKind, Event, SessionId};

const REQUESTS: usize = 4096;
const REQUEST_BYTES: usize = 4 * MESSAGE_BYTES;

/// The half of a transport that carries messages to the client.
pub trait MessageWriter {
    type Error;

    /// Writes messages that were ready together. With none, it shows that the connection is alive.
    async fn write(&mut self, messages: Vec<String>) -> Result<(), Self::Error>;

    /// Ends once nothing has been written for too long, if the transport minds that.
    async fn too_silent(&mut self) {
        pending().await
    }
}

/// Why a connection ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    InputEnded,
    Lagged,
    Shutdown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnLag {
    Detach,
    Close,
}

pub struct RpcConnection {
    connection: ServiceConnection,
    on_lag: OnLag,
    buffer: WriteBuffer,
    feeds: Feeds,
    in_flight: FuturesUnordered<BoxFuture<'static, Finished>>,
    bytes_in_flight: usize,
    received: u64,
    /// The number of each session's latest detach, which undoes an earlier resume still in flight.
    detaches: HashMap<SessionId, u64>,
    ending: Option<Ending>,
}

struct Finished {
    number: u64,
    request_bytes: usize,
    answer: Option<String>,
    feed_change: Option<FeedChange>,
}

impl RpcConnection {
    pub fn new(connection: ServiceConnection, on_lag: OnLag) -> Self {
        Self {
            connection,
            on_lag,
            buffer: WriteBuffer::default(),
            feeds: Feeds::default(),
            in_flight: FuturesUnordered::new(),
            bytes_in_flight: 0,
            received: 0,
            detaches: HashMap::new(),
            ending: None,
        }
    }

    /// Serves the messages of `input`, where a fault stands for one that could not be taken in.
    pub async fn serve<W: MessageWriter>(
        mut self,
        input: impl Stream<Item = Result<impl AsRef<[u8]>, Fault>>,
        writer: &mut W,
        is_closing: &mut watch::Receiver<bool>,
    ) -> Result<Ending, W::Error> {
        let input = pin!(input);
        let mut shutdown = pin!(is_closing.wait_for(|is_closing| *is_closing).map(drop));
        // A set polls only a member that was woken, so that an event costs no attempt to read.
        let mut input = select_all([input]);
        loop {
            self.gather();
            if let Some(ending) = self.settled_ending() {
                if !self.buffer.is_empty() {
                    writer.write(self.buffer.take()).await?;
                }
                return Ok(ending);
            }
            if self.buffer.is_empty() {
                tokio::select! {
                    () = self.step(&mut input, shutdown.as_mut()) => continue,
                    () = writer.too_silent() => {}
                }
            }
            // Requests are still read during a write, so that a client that is behind can stop a turn.
            let mut write = pin!(writer.write(self.buffer.take()));
            loop {
                let has_settled = self.settled_ending().is_some();
                tokio::select! {
                    written = &mut write => break written?,
                    () = self.step(&mut input, shutdown.as_mut()), if !has_settled => {}
                }
            }
        }
    }

    /// Waits for one thing to happen, and acts on it. Dropping the future loses nothing.
    async fn step(
        &mut self,
        input: &mut (impl Stream<Item = Result<impl AsRef<[u8]>, Fault>> + Unpin),
        shutdown: Pin<&mut impl Future<Output = ()>>,
    ) {
        let (is_open, has_room) = (self.ending.is_none(), self.buffer.has_room());
        // The branches take turns, so that no flood of events keeps a Stop from being read.
        tokio::select! {
            message = input.next(), if is_open && !self.buffer.is_overflowing() => match message {
                Some(Ok(text)) => self.receive(text.as_ref()),
                Some(Err(fault)) => self.buffer.push(envelope::refusal(&Value::Null, &fault)),
                None => self.ending = Some(Ending::InputEnded),
            },
            Some(finished) = self.in_flight.next(), if has_room => self.finish(finished),
            Some(event) = self.feeds.next(), if has_room => self.relay(event),
            () = shutdown, if is_open => self.ending = Some(Ending::Shutdown),
            // Only the end of a write can make room.
            else => pending().await,
        }
    }

    /// Takes in all that is ready, so that it shares a write.
    fn gather(&mut self) {
        while self.buffer.has_room() {
            if let Some(Some(finished)) = self.in_flight.next().now_or_never() {
                self.finish(finished);
            } else if let Some(Some(event)) = self.feeds.next().now_or_never() {
                self.relay(event);
            } else {
                break;
            }
        }
    }

    /// Why the connection ends, once it has nothing more to wait for.
    fn settled_ending(&self) -> Option<Ending> {
        self.ending.filter(|ending| match ending {
            Ending::Lagged => true,
            Ending::InputEnded => self.in_flight.is_empty(),
            Ending::Shutdown => self.in_flight.is_empty() && self.feeds.is_empty(),
        })
    }

    fn receive(&mut self, text: &[u8]) {
        let RpcRequest { id, method, params } = match RpcRequest::parse(text) {
            Ok(request) => request,
            Err(refusal) => return self.buffer.push(refusal),
        };
        if let Err(error) = self.admit(&method, text.len()) {
            return self.buffer.push(envelope::refusal(&id.unwrap_or_default(), &error.into()));
        }
        self.received += 1;
        self.bytes_in_flight += text.len();
        let (number, request_bytes) = (self.received, text.len());
        let started = dispatch(&self.connection, &method, params);
        let mut running = Box::pin(async move {
            let (answer, feed_change) = match async { started?.await }.await {
                Ok(Handled { result, feed_change }) => {
                    (id.map(|id| envelope::answer(&id, &result)), feed_change)
                }
                Err(fault) => (id.map(|id| envelope::refusal(&id, &fault)), None),
            };
            Finished { number, request_bytes, answer, feed_change }
        });
        // Begun here, since those in flight rest while the buffer is full, and a Stop must not.
        match running.as_mut().now_or_never() {
            Some(finished) => self.finish(finished),
            None => self.in_flight.push(running),
        }
    }

    /// Refuses a request past the limits, since pausing the input would hold up a Stop behind it.
    fn admit(&self, method: &str, bytes: usize) -> Result<(), Error> {
        let share = if methods::ALL.contains(&(method, Handling::Stops)) { 2 } else { 1 };
        if self.in_flight.len() < share * REQUESTS
            && self.bytes_in_flight + bytes <= share * REQUEST_BYTES
        {
            return Ok(());
        }
        let mebibytes = REQUEST_BYTES >> 20;
        let detail =
            format!("a connection has at most {REQUESTS} requests, or {mebibytes} MiB, unanswered");
        Err(Error::new(ErrorKind::QueueFull, detail).with_hint("wait for some answers"))
    }

    fn finish(&mut self, Finished { number, request_bytes, answer, feed_change }: Finished) {
        self.bytes_in_flight -= request_bytes;
        if let Some(answer) = answer {
            self.buffer.push(answer);
        }
        match feed_change {
            Some(FeedChange::Attach(session, events))
                if self.detaches.get(&session).is_none_or(|detach| *detach < number) =>
            {
                self.feeds.attach(session, events);
            }
            Some(FeedChange::Detach(session)) => {
                self.feeds.detach(&session);
                self.detaches.insert(session, number);
            }
            _ => {}
        }
        if self.in_flight.is_empty() {
            self.detaches.clear();
        }
    }

    fn relay(&mut self, event: Result<Event, Detached>) {
        match event {
            Ok(event) => self.buffer.push(envelope::event(&event)),
            Err(detached) => {
                self.buffer.push(envelope::event(&detached));
                if detached.has_lagged() && self.on_lag == OnLag::Close {
                    self.ending = Some(Ending::Lagged);
                }
            }
        }
    }
}
