//! A connection's subscriptions, as one stream.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use futures_util::StreamExt;
use futures_util::stream::{self, AbortHandle, Abortable, BoxStream, SelectAll};

use crate::host::{SharedEvent, Subscription, SubscriptionEnd};
use crate::protocol::Detached;
use crate::{Error, SessionId};

pub(super) type EventStream = BoxStream<'static, Result<SharedEvent, Detached>>;

#[derive(Default)]
pub struct Feeds {
    streams: SelectAll<Abortable<EventStream>>,
    attached: HashMap<SessionId, AbortHandle>,
    ended: Option<Detached>,
}

/// What a request does to its connection's subscriptions.
pub enum FeedChange {
    Attach(SessionId, EventFeed),
    Detach(SessionId),
}

/// One subscription's events.
pub enum EventFeed {
    /// Just as the host gives them.
    Own(Subscription),
    /// Followed from gateway to gateway, or made fit for a user. They end with their first error.
    /// The mutex is never locked, and only makes it `Sync`.
    Relayed(Mutex<EventStream>),
}

impl EventFeed {
    pub(super) fn into_stream(self, session: SessionId) -> EventStream {
        match self {
            Self::Relayed(events) => events.into_inner().unwrap_or_else(PoisonError::into_inner),
            Self::Own(events) => stream::unfold(Some((session, events)), |state| async {
                let (session, mut events) = state?;
                Some(match events.next_shared().await {
                    Ok(event) => (Ok(event), Some((session, events))),
                    Err(end) => (Err(detached(session, end)), None),
                })
            })
            .boxed(),
        }
    }
}

impl Feeds {
    /// Takes the place of the session's earlier subscription, if there is one.
    pub fn attach(&mut self, session: SessionId, events: EventFeed) {
        self.detach(&session);
        let (feed, handle) = stream::abortable(events.into_stream(session.clone()));
        self.streams.push(feed);
        self.attached.insert(session, handle);
    }

    pub fn detach(&mut self, session: &SessionId) {
        if let Some(handle) = self.attached.remove(session) {
            handle.abort();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.attached.is_empty()
    }

    /// The next event, if one is waiting. The end of a subscription is left for [`next`](Self::next).
    #[cfg(feature = "http")]
    pub fn ready(&mut self) -> Option<SharedEvent> {
        use futures_util::FutureExt;
        match self.next().now_or_never()?? {
            Ok(event) => return Some(event),
            Err(end) => self.ended = Some(end),
        }
        None
    }

    /// The next event, or at once `None` with no subscription. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Result<SharedEvent, Detached>> {
        if let Some(end) = self.ended.take() {
            return Some(Err(end));
        }
        let next = self.streams.next().await;
        if let Some(Err(detached)) = &next {
            self.attached.remove(&detached.session_id);
        }
        next
    }
}

pub(super) fn detached(session: SessionId, end: SubscriptionEnd) -> Detached {
    match end {
        SubscriptionEnd::Lagged => Detached::new(session, Detached::LAGGED, end.to_string()),
        SubscriptionEnd::Closed => Detached::new(session, Detached::CLOSED, end.to_string()),
        SubscriptionEnd::Failed(error) => failed(session, error),
    }
}

pub(super) fn failed(session: SessionId, error: Error) -> Detached {
    Detached::new(session, error.kind.as_str(), error.detail)
}
