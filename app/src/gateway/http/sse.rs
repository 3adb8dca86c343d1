//! A subscription, as a response of server-sent events.

use std::convert::Infallible;
use std::pin::Pin;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::time::{Instant, Sleep, sleep};

use super::visit::Visit;
use crate::protocol::methods::ResumeSession;
use crate::protocol::params::ResumeParams;
use crate::protocol::{Detached, Fault};
use crate::service::{FeedChange, Feeds, SharedEvent};
use crate::{Cursor, SessionId, Snapshot};

/// Well within the minute after which proxies commonly close a silent response.
const HEARTBEAT: Duration = Duration::from_secs(15);
pub(super) const COMMENT: &str = ":\n\n";

/// Events that are ready together share a write, up to about this size.
pub(super) const BATCH_BYTES: usize = 128 << 10;

pub(super) struct Watch {
    pub visit: Visit,
    pub session: SessionId,
    watch_only: bool,
    cursor: Option<Cursor>,
    feeds: Feeds,
    expired: BoxFuture<'static, ()>,
    /// Kept as one timer, or each delta would set one and cancel it.
    heartbeat: Pin<Box<Sleep>>,
}

pub(super) enum Next {
    Event(SharedEvent),
    /// Nothing has come, and it is time for a sign of life.
    Silence,
    End(Detached),
}

impl Watch {
    /// With a snapshot, unless the events go on from `cursor`.
    pub async fn open(
        visit: Visit,
        session: SessionId,
        cursor: Option<Cursor>,
        watch_only: bool,
    ) -> Result<(Self, Option<Snapshot>), Fault> {
        let (expired, heartbeat) = (visit.connection.expired().boxed(), Box::pin(sleep(HEARTBEAT)));
        let feeds = Feeds::default();
        let mut watch = Self { visit, session, watch_only, cursor, feeds, expired, heartbeat };
        let snapshot = watch.subscribe().await?;
        Ok((watch, snapshot))
    }

    pub async fn next(&mut self) -> Next {
        loop {
            let next = tokio::select! {
                biased;
                () = &mut self.expired => return self.end("token_expired", "the token has expired"),
                next = self.feeds.next() => next,
                () = &mut self.heartbeat => {
                    self.heartbeat.as_mut().reset(Instant::now() + HEARTBEAT);
                    return Next::Silence;
                }
            };
            match next {
                Some(Ok(event)) => return Next::Event(self.passed(event)),
                Some(Err(end)) if end.has_lagged() && !*self.visit.is_closing.borrow() => {
                    if !matches!(Box::pin(self.subscribe()).await, Ok(None)) {
                        return Next::End(end);
                    }
                }
                Some(Err(end)) => return Next::End(end),
                None => return self.end(Detached::CLOSED, "the session was closed"),
            }
        }
    }

    /// What comes next, if that is there already.
    pub fn ready(&mut self) -> Option<SharedEvent> {
        self.feeds.ready().map(|event| self.passed(event))
    }

    fn passed(&mut self, event: SharedEvent) -> SharedEvent {
        self.cursor = event.event().cursor.or(self.cursor);
        event
    }

    fn end(&self, reason: &str, detail: &str) -> Next {
        Next::End(Detached::new(self.session.clone(), reason, detail.to_owned()))
    }

    async fn subscribe(&mut self) -> Result<Option<Snapshot>, Fault> {
        self.feeds = Feeds::default();
        let params = ResumeParams {
            session_id: self.session.clone(),
            cursor: self.cursor.map(|cursor| cursor.to_string()),
            watch_only: Some(self.watch_only),
        };
        let handled = self.visit.connection.call::<ResumeSession>(None, params).await?;
        if let Some(FeedChange::Attach(session, events)) = handled.feed_change {
            self.feeds.attach(session, events);
        }
        let snapshot = handled.result.snapshot;
        self.cursor = snapshot.as_ref().map(|snapshot| snapshot.cursor).or(self.cursor);
        Ok(snapshot)
    }
}

pub(super) fn push_data(out: &mut String, json: &str) {
    out.extend(["data: ", json, "\n\n"]);
}

pub(super) fn respond(pieces: impl Stream<Item = String> + Send + 'static) -> Response {
    let headers = [
        (CONTENT_TYPE, "text/event-stream"),
        (CACHE_CONTROL, "no-cache, no-transform"),
        // nginx would otherwise gather the events.
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(pieces.map(Ok::<String, Infallible>))).into_response()
}
