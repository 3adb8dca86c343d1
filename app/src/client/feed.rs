//! A session's events with no gap: a subscription that lags or breaks is resumed from its cursor.

use tokio::task::JoinHandle;

use super::error::ClientError;
use super::transport::{Client, Events};
use crate::protocol::methods::ResumeSession;
use crate::protocol::params::ResumeParams;
use crate::{Cursor, Event, SessionId, Snapshot};

pub struct Feed {
    client: Client,
    session: SessionId,
    cursor: Cursor,
    state: FeedState,
}

enum FeedState {
    Subscribed(Events),
    /// In a task, since resuming can take longer than a caller with a screen to draw ever waits.
    Resuming(JoinHandle<Result<Events, ClientError>>),
    Ended,
}

impl Feed {
    pub(super) fn after(snapshot: &Snapshot, events: Events, client: Client) -> Self {
        let (session, cursor) = (snapshot.session_id.clone(), snapshot.cursor);
        Self { client, session, cursor, state: FeedState::Subscribed(events) }
    }

    /// Goes on from `cursor` instead.
    pub async fn move_to(&mut self, cursor: Cursor) -> Result<(), ClientError> {
        self.cursor = cursor;
        // The old subscription lasts until then, so that no approval finds nobody to ask.
        self.state = FeedState::Subscribed(self.resume().await?);
        Ok(())
    }

    /// Waits for the next event. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Event, ClientError> {
        loop {
            match &mut self.state {
                FeedState::Subscribed(events) => match events.next().await? {
                    Some(event) => return Ok(self.passed(event)),
                    None => self.state = FeedState::Ended,
                },
                FeedState::Ended => self.state = FeedState::Resuming(tokio::spawn(self.resume())),
                FeedState::Resuming(task) => {
                    let resumed = task.await;
                    self.state = FeedState::Ended;
                    let events =
                        resumed.map_err(|panic| ClientError::Internal(panic.to_string()))??;
                    self.state = FeedState::Subscribed(events);
                }
            }
        }
    }

    /// The next event, if one is waiting.
    pub fn ready(&mut self) -> Option<Event> {
        let FeedState::Subscribed(events) = &mut self.state else { return None };
        events.ready().map(|event| self.passed(event))
    }

    fn passed(&mut self, event: Event) -> Event {
        self.cursor = event.cursor.unwrap_or(self.cursor);
        event
    }

    fn resume(&self) -> impl Future<Output = Result<Events, ClientError>> + use<> {
        let client = self.client.clone();
        let params = ResumeParams {
            session_id: self.session.clone(),
            cursor: Some(self.cursor.to_string()),
            watch_only: None,
        };
        async move {
            let (result, events) = client.subscribe::<ResumeSession>(params).await?;
            result.resumed.then_some(events).ok_or(ClientError::Gap)
        }
    }
}
