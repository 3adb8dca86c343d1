//! Frames to a client, which is dropped if it does not take them.

use std::pin::Pin;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::ws::{Message, WebSocket};
use futures_util::stream::{self, SplitSink};
use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, Sleep, sleep, timeout};

use crate::gateway::rpc::MessageWriter;

/// A write gets this long, and a second more for each `SLOWEST_BYTES`, before its client is dropped.
const STALL: Duration = Duration::from_secs(10);
const SLOWEST_BYTES: usize = 64 << 10;

/// A silent connection is pinged, so that proxies keep it and a vanished peer is noticed.
const PING_AFTER: Duration = Duration::from_secs(30);

/// The client takes no more messages.
pub(super) struct Gone;

pub(super) struct FrameWriter<'a> {
    sink: &'a mut SplitSink<WebSocket, Message>,
    /// Putting one timer off costs far less than setting a new one for each write.
    silence: Pin<Box<Sleep>>,
}

impl<'a> FrameWriter<'a> {
    pub fn new(sink: &'a mut SplitSink<WebSocket, Message>) -> Self {
        Self { sink, silence: Box::pin(sleep(PING_AFTER)) }
    }
}

impl MessageWriter for FrameWriter<'_> {
    type Error = Gone;

    async fn write(&mut self, messages: Vec<String>) -> Result<(), Gone> {
        let bytes: usize = messages.iter().map(String::len).sum();
        let frames = match messages.is_empty() {
            true => vec![Message::Ping(Bytes::new())],
            false => messages.into_iter().map(Message::text).collect(),
        };
        let patience = STALL + Duration::from_secs((bytes / SLOWEST_BYTES) as u64);
        let mut frames = stream::iter(frames).map(Ok);
        let Ok(written) = timeout(patience, self.sink.send_all(&mut frames)).await else {
            tracing::info!("a client that does not read was disconnected");
            return Err(Gone);
        };
        self.silence.as_mut().reset(Instant::now() + PING_AFTER);
        written.map_err(|_| Gone)
    }

    async fn too_silent(&mut self) {
        self.silence.as_mut().await;
    }
}
