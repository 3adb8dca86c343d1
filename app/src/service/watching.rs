//! Subscribing to a session wherever it is held, and keeping the events fit for whoever watches.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;
use turnkeep_domain::client::{Conceal, concealed_event};

use super::auth::Action;
use super::caller::Caller;
use super::feeds::{EventFeed, EventStream, detached, failed};
use super::forwarding::{Search, not_understood};
use super::line::Line;
use super::seat::Seat;
use crate::host::{Host, Presence, Resumed, SharedEvent, Standing, SubscriptionEnd};
use crate::protocol::methods::{Method, ResumeSession};
use crate::protocol::params::ResumeParams;
use crate::protocol::results::ResumeResult;
use crate::protocol::{AccessScope, Detached, Explanation};
use crate::{Cursor, Error, ErrorKind, EventKind, SessionId, Snapshot};

/// The rest of a longer replay is read as the client takes it.
const REPLAYED_AT_ONCE: usize = 256;

/// The events after `cursor`, or a snapshot and the events after that.
pub(super) async fn watch(
    line: &Arc<Line>,
    session: &SessionId,
    cursor: Option<Cursor>,
    presence: Presence,
) -> Result<(Option<Snapshot>, EventFeed), Error> {
    let (snapshot, events) = subscribe(line, session, cursor, presence).await?;
    let cursor = snapshot.as_ref().map(|snapshot| snapshot.cursor).or(cursor);
    if line.peers().is_none() {
        return Ok((snapshot, events));
    }
    let (line, session, events) =
        (Arc::clone(line), session.clone(), events.into_stream(session.clone()));
    let follower = Follower { line, session, cursor, presence, events, is_deleted: false };
    let events = stream::try_unfold(follower, |mut it| async { Ok(Some((it.next().await?, it))) });
    Ok((snapshot, EventFeed::Relayed(events.boxed().into())))
}

async fn subscribe(
    line: &Line,
    session: &SessionId,
    cursor: Option<Cursor>,
    presence: Presence,
) -> Result<(Option<Snapshot>, EventFeed), Error> {
    let service = &line.service;
    let params = ResumeParams {
        session_id: session.clone(),
        cursor: cursor.map(|it| it.to_string()),
        watch_only: (presence == Presence::Onlooker).then_some(true),
    };
    let mut search = Search::new(line, session);
    loop {
        if let Some((result, events)) = search.forward(ResumeSession::NAME, &params).await? {
            let result: ResumeResult =
                serde_json::from_value(result).map_err(|_| not_understood())?;
            if !result.resumed && result.snapshot.is_none() {
                return Err(not_understood());
            }
            let seat = service.capacity.admit_connection(&service.host)?;
            let mut has_shut_down = service.has_shut_down.subscribe();
            let events = events.map_ok(SharedEvent::new).take_until(async move {
                let _seat = seat;
                drop(has_shut_down.wait_for(|has_shut_down| *has_shut_down).await);
            });
            return Ok((result.snapshot, EventFeed::Relayed(events.boxed().into())));
        }
        match subscribe_here(&service.host, session, cursor, presence).await {
            Ok(Resumed { snapshot, events }) => return Ok((snapshot, EventFeed::Own(events))),
            Err(error) => search.wait(error).await?,
        }
    }
}

async fn subscribe_here(
    host: &Host,
    session: &SessionId,
    cursor: Option<Cursor>,
    presence: Presence,
) -> Result<Resumed, Error> {
    if let Some(cursor) = cursor {
        return host.resume_within(session, cursor, REPLAYED_AT_ONCE, presence).await;
    }
    let (snapshot, events) = host.subscribe_as(session, presence).await?;
    Ok(Resumed { snapshot: Some(snapshot), events })
}

/// Resumes from its cursor whenever the session moves, so that its client sees one stream.
struct Follower {
    line: Arc<Line>,
    session: SessionId,
    cursor: Option<Cursor>,
    presence: Presence,
    events: EventStream,
    is_deleted: bool,
}

impl Follower {
    async fn next(&mut self) -> Result<SharedEvent, Detached> {
        let moved = [Detached::CLOSED, ErrorKind::SessionLocked.as_str()];
        loop {
            match self.events.next().await {
                Some(Ok(event)) => {
                    self.cursor = event.event().cursor.or(self.cursor);
                    self.is_deleted =
                        matches!(event.event().kind, EventKind::SessionDeleted { .. });
                    return Ok(event);
                }
                Some(Err(end)) if !moved.contains(&end.payload.reason.as_str()) => return Err(end),
                // Boxed, so that each of many subscriptions has no room for it.
                _ => self.events = Box::pin(self.resume()).await?,
            }
        }
    }

    async fn resume(&mut self) -> Result<EventStream, Detached> {
        let session = self.session.clone();
        // The clients of a gateway that is leaving resume at another.
        if self.is_deleted || self.line.service.host.is_leaving() {
            return Err(detached(session, SubscriptionEnd::Closed));
        }
        match subscribe(&self.line, &self.session, self.cursor, self.presence).await {
            Ok((None, events)) => Ok(events.into_stream(session)),
            // Only an answer can carry the snapshot that the client now needs.
            Ok((Some(_), _)) => Err(detached(session, SubscriptionEnd::Lagged)),
            Err(_) if self.line.service.host.is_leaving() => {
                Err(detached(session, SubscriptionEnd::Closed))
            }
            Err(error) => Err(failed(session, error)),
        }
    }
}

/// A user's view of a session's events, which ends if a new token no longer allows it.
pub(super) struct Guard {
    line: Arc<Line>,
    session: SessionId,
    standing: Arc<Standing>,
    /// It tells of a renewal since the subscription was authorized.
    renewals: watch::Receiver<Caller>,
    _seat: Option<Seat>,
}

impl Guard {
    pub fn new(
        line: Arc<Line>,
        session: SessionId,
        standing: Arc<Standing>,
        _seat: Option<Seat>,
    ) -> Self {
        let mut renewals = line.caller.subscribe();
        // One may have come while the request was on its way.
        renewals.mark_changed();
        Self { line, session, standing, renewals, _seat }
    }

    pub fn over(self, events: EventFeed) -> EventFeed {
        let events = events.into_stream(self.session.clone());
        let events = stream::try_unfold((self, events), |(mut guard, mut events)| async {
            let Some(next) = events.next().await else { return Ok(None) };
            Ok(Some((guard.pass(next).await?, (guard, events))))
        });
        EventFeed::Relayed(events.boxed().into())
    }

    async fn pass(&mut self, next: Result<SharedEvent, Detached>) -> Result<SharedEvent, Detached> {
        if self.renewals.has_changed().unwrap_or(true) {
            Box::pin(self.authorize())
                .await
                .map_err(|error| failed(self.session.clone(), error))?;
        }
        let Some(concealment) = self.line.service.concealment(&self.renewals.borrow()) else {
            return next;
        };
        let event = next.map_err(|end| {
            let error = Explanation::new(&end.payload.detail).to_error(&end.payload.reason);
            error.map_or(end, |mut error| {
                error.conceal(concealment);
                failed(self.session.clone(), error)
            })
        })?;
        Ok(concealed_event(event.event(), concealment).map_or(event, SharedEvent::new))
    }

    async fn authorize(&mut self) -> Result<(), Error> {
        let caller = self.renewals.borrow_and_update().clone();
        let action = Action {
            session: Some(&self.session),
            owner: self.standing.owner.as_ref(),
            metadata: self.standing.metadata.as_ref(),
            ..Action::new(ResumeSession::NAME, &[AccessScope::Read])
        };
        self.line.service.authorize_owned(&caller, action).await
    }
}
