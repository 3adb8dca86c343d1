//! One client, whatever its transport: its requests in flight, and its subscriptions.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, select_all};
use futures_util::{FutureExt, Stream, StreamExt};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::fault::Fault;
use super::feeds::{Detached, Feeds};
use super::methods::{self, Call, FeedChange};
use super::outbox::Outbox;
use super::wire::{self, Request};
use super::{Gateway, fault};
use crate::{Error, ErrorKind, Event, SessionId};

const REQUESTS: usize = 4096;
const REQUEST_BYTES: usize = 4 * fault::MESSAGE_BYTES;
/// How many costly reads run at once. Each can hold a whole journal, or start a provider.
const READERS: usize = 8;

/// Why a connection ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    InputEnded,
    Lagged,
    Shutdown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnLag {
    Detach,
    Close,
}

pub(super) struct Connection {
    gateway: Gateway,
    on_lag: OnLag,
    outbox: Outbox,
    feeds: Feeds,
    in_flight: FuturesUnordered<BoxFuture<'static, Finished>>,
    bytes_in_flight: usize,
    readers: Arc<Semaphore>,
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

impl Connection {
    pub fn new(gateway: Gateway, outbox: Outbox, on_lag: OnLag) -> Self {
        Self {
            gateway,
            on_lag,
            outbox,
            feeds: Feeds::default(),
            in_flight: FuturesUnordered::new(),
            bytes_in_flight: 0,
            readers: Arc::new(Semaphore::new(READERS)),
            received: 0,
            detaches: HashMap::new(),
            ending: None,
        }
    }

    /// Serves the messages of `input`, where a fault stands for one that could not be taken in.
    pub async fn serve(
        mut self,
        input: impl Stream<Item = Result<impl AsRef<[u8]>, Fault>>,
        shutdown: impl Future<Output = ()>,
    ) -> Ending {
        let (input, mut shutdown) = (pin!(input), pin!(shutdown));
        // A set polls only a member that was woken, so that an event costs no attempt to read.
        let mut input = select_all([input]);
        loop {
            self.gather();
            if let Some(ending) = self.ending.filter(|ending| self.has_settled(*ending)) {
                self.outbox.flush().await;
                return ending;
            }
            let (is_open, has_room) = (self.ending.is_none(), self.outbox.has_room());
            // The branches take turns, so that no flood of events keeps a Stop from being read.
            tokio::select! {
                () = self.outbox.flush(), if !self.outbox.is_empty() => {}
                message = input.next(), if is_open && !self.outbox.is_overflowing() => {
                    match message {
                        Some(Ok(text)) => self.receive(text.as_ref()),
                        Some(Err(fault)) => self.outbox.push(wire::refusal(&Value::Null, &fault)),
                        None => self.ending = Some(Ending::InputEnded),
                    }
                }
                Some(finished) = self.in_flight.next(), if has_room => self.finish(finished),
                Some(event) = self.feeds.next(), if has_room => self.relay(event),
                () = &mut shutdown, if is_open => self.ending = Some(Ending::Shutdown),
            }
        }
    }

    /// Takes in all that is ready, so that it shares a write.
    fn gather(&mut self) {
        while self.outbox.has_room() {
            if let Some(Some(finished)) = self.in_flight.next().now_or_never() {
                self.finish(finished);
            } else if let Some(Some(event)) = self.feeds.next().now_or_never() {
                self.relay(event);
            } else {
                break;
            }
        }
    }

    fn has_settled(&self, ending: Ending) -> bool {
        match ending {
            Ending::Lagged => true,
            Ending::InputEnded => self.in_flight.is_empty(),
            Ending::Shutdown => self.in_flight.is_empty() && self.feeds.is_empty(),
        }
    }

    fn receive(&mut self, text: &[u8]) {
        let Request { id, method, params } = match Request::parse(text) {
            Ok(request) => request,
            Err(refusal) => return self.outbox.push(refusal),
        };
        if let Err(error) = self.admit(&method, text.len()) {
            return self.outbox.push(wire::refusal(&id.unwrap_or_default(), &error.into()));
        }
        self.received += 1;
        self.bytes_in_flight += text.len();
        let (number, request_bytes) = (self.received, text.len());
        let mut call = Call::new(self.gateway.clone(), Arc::clone(&self.readers));
        let mut running = Box::pin(async move {
            let result = methods::dispatch(&mut call, &method, params).await;
            let answer = id.map(|id| match result {
                Ok(result) => wire::answer(&id, &result),
                Err(fault) => wire::refusal(&id, &fault),
            });
            Finished { number, request_bytes, answer, feed_change: call.feed_change }
        });
        // The host queues a request when it is first polled, so this is what keeps sends in order.
        match running.as_mut().now_or_never() {
            Some(finished) => self.finish(finished),
            None => self.in_flight.push(running),
        }
    }

    /// Refuses a request past the limits, since pausing the input would hold up a Stop behind it.
    fn admit(&self, method: &str, bytes: usize) -> Result<(), Error> {
        let share = if methods::is_stop(method) { 2 } else { 1 };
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
            self.outbox.push(answer);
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
            Ok(event) => self.outbox.push(wire::event(&event)),
            Err(detached) => {
                self.outbox.push(wire::event(&detached));
                if detached.has_lagged() && self.on_lag == OnLag::Close {
                    self.ending = Some(Ending::Lagged);
                }
            }
        }
    }
}
