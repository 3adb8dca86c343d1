//! A connection's subscriptions, as one stream.

use std::collections::HashMap;

use futures_util::StreamExt;
use futures_util::stream::{self, AbortHandle, BoxStream, SelectAll};
use serde::Serialize;

use crate::{Event, SessionId, Subscription, SubscriptionEnd};

#[derive(Default)]
pub(super) struct Feeds {
    streams: SelectAll<BoxStream<'static, Result<Event, Detached>>>,
    attached: HashMap<SessionId, AbortHandle>,
}

/// The event that says that a subscription has ended without being asked to.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Detached {
    #[serde(rename = "type")]
    #[cfg_attr(test, schemars(extend("const" = DETACHED)))]
    kind: &'static str,
    session_id: SessionId,
    payload: Detachment,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Detachment {
    /// `lagged`, `closed`, or the word of the error that ended it.
    reason: &'static str,
    /// The same for a person.
    detail: String,
}

const DETACHED: &str = "session.detached";
const LAGGED: &str = "lagged";

impl Feeds {
    /// Takes the place of the session's earlier subscription, if there is one.
    pub fn attach(&mut self, session: SessionId, events: Subscription) {
        self.detach(&session);
        let feed = stream::unfold(Some((session.clone(), events)), |state| async {
            let (session, mut events) = state?;
            Some(match events.next().await {
                Ok(event) => (Ok(event), Some((session, events))),
                Err(end) => (Err(Detached::new(session, end)), None),
            })
        });
        let (feed, handle) = stream::abortable(feed);
        self.streams.push(feed.boxed());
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

    /// The next event, or at once `None` with no subscription. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Result<Event, Detached>> {
        let next = self.streams.next().await;
        if let Some(Err(detached)) = &next {
            self.attached.remove(&detached.session_id);
        }
        next
    }
}

impl Detached {
    fn new(session_id: SessionId, end: SubscriptionEnd) -> Self {
        let (reason, detail) = match end {
            SubscriptionEnd::Lagged => (LAGGED, end.to_string()),
            SubscriptionEnd::Closed => ("closed", end.to_string()),
            SubscriptionEnd::Failed(error) => (error.kind.as_str(), error.detail),
        };
        Self { kind: DETACHED, session_id, payload: Detachment { reason, detail } }
    }

    pub fn has_lagged(&self) -> bool {
        self.payload.reason == LAGGED
    }
}
