//! A session's events with no gap: a subscription that lags or breaks is resumed from its cursor.

use serde::Deserialize;
use serde_json::json;
use tokio::task::JoinHandle;

use super::Client;
use super::socket::RemoteEvents;
use crate::cli::error::{CliError, Exit};
use crate::host::{Subscription, SubscriptionEnd};
use crate::{Cursor, ErrorKind, Event, FailureReason, SessionId, Snapshot};

pub(in crate::cli) struct Feed {
    client: Client,
    session: SessionId,
    cursor: Cursor,
    events: Events,
}

pub(super) enum Events {
    Local(Subscription),
    Remote(RemoteEvents),
    /// In a task, since resuming can take longer than a caller with a screen to draw ever waits.
    Resuming(JoinHandle<Result<Events, CliError>>),
    Ended,
}

impl From<Subscription> for Events {
    fn from(events: Subscription) -> Self {
        Self::Local(events)
    }
}

impl Feed {
    pub(super) fn after(snapshot: Snapshot, events: Events, client: &Client) -> (Snapshot, Self) {
        let (session, cursor) = (snapshot.session_id.clone(), snapshot.cursor);
        (snapshot, Self { client: client.clone(), session, cursor, events })
    }

    /// Goes on from `cursor` instead.
    pub async fn move_to(&mut self, cursor: Cursor) -> Result<(), CliError> {
        self.cursor = cursor;
        // The old subscription lasts until then, so that no approval finds nobody to ask.
        self.events = resume(self.client.clone(), self.session.clone(), cursor).await?;
        Ok(())
    }

    /// Waits for the next event. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Event, CliError> {
        loop {
            let next = match &mut self.events {
                Events::Ended => {
                    let resumed = resume(self.client.clone(), self.session.clone(), self.cursor);
                    self.events = Events::Resuming(tokio::spawn(resumed));
                    continue;
                }
                Events::Resuming(task) => {
                    let resumed = task.await;
                    self.events = Events::Ended;
                    self.events = resumed.map_err(internal)??;
                    continue;
                }
                Events::Remote(events) => events.next().await.transpose()?,
                Events::Local(events) => match events.next().await {
                    Ok(event) => Some(event),
                    Err(SubscriptionEnd::Lagged) => None,
                    Err(SubscriptionEnd::Failed(error)) => return Err(error.into()),
                    Err(end) => return Err(internal(end)),
                },
            };
            match next {
                Some(event) => return Ok(self.passed(event)),
                None => self.events = Events::Ended,
            }
        }
    }

    /// The next event, if one is waiting.
    pub fn ready(&mut self) -> Option<Event> {
        let event = match &mut self.events {
            Events::Local(events) => events.ready(),
            Events::Remote(events) => events.ready(),
            Events::Resuming(_) | Events::Ended => None,
        };
        event.map(|event| self.passed(event))
    }

    fn passed(&mut self, event: Event) -> Event {
        self.cursor = event.cursor.unwrap_or(self.cursor);
        event
    }
}

async fn resume(client: Client, session: SessionId, cursor: Cursor) -> Result<Events, CliError> {
    #[derive(Deserialize)]
    struct Answer {
        resumed: bool,
    }
    let (has_resumed, events) = match client {
        Client::Local(host) => {
            let resumed = host.resume(&session, cursor).await?;
            (resumed.snapshot.is_none(), resumed.events.into())
        }
        Client::Remote(gateway) => {
            let params = json!({"session_id": session, "cursor": cursor});
            let (Answer { resumed }, events) = gateway.follow("session.resume", params).await?;
            (resumed, events)
        }
    };
    let cause = "the session no longer has the events that were shown";
    let gap = CliError::new(ErrorKind::InvalidCursor.as_str(), cause, Exit::Failed);
    has_resumed.then_some(events).ok_or(gap.with_hint("`turnkeep show` has what was kept"))
}

fn internal(error: impl std::error::Error) -> CliError {
    CliError::new(FailureReason::Internal.as_str(), error.to_string(), Exit::Failed)
}
