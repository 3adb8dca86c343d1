//! Events on their way to clients. A client that falls behind is dropped, never waited for.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use tokio::sync::mpsc;

use super::replaying::Replayer;
use super::shared_event::SharedEvent;
use crate::{Error, Event};

/// How far a subscriber may be behind.
const BACKLOG: usize = 4096;
const BACKLOG_BYTES: usize = 64 << 20;

/// The most that one event counts for, so that a huge reply drops nobody who is keeping up.
const EVENT_BYTES: usize = BACKLOG_BYTES / 4;

/// A subscriber that is further behind than this is spared a command's live output.
const LIVE_BACKLOG: usize = 64;

/// A session's events, in order. The host owns the session for as long as this lives.
pub struct Subscription {
    replay: VecDeque<Event>,
    /// The rest of a long replay, which is read only as fast as it is taken.
    later_replay: Option<mpsc::Receiver<Result<Vec<Event>, SubscriptionEnd>>>,
    live: mpsc::Receiver<SharedEvent>,
    backlog: Arc<Backlog>,
    on_drop: OnDrop,
}

/// What both ends of a subscription know of it.
#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    end: OnceLock<SubscriptionEnd>,
}

/// Tells the session that a subscriber has left.
pub(super) type OnDrop = Box<dyn Fn() + Send + Sync + UnwindSafe + RefUnwindSafe>;

/// Why a subscription has no more events.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SubscriptionEnd {
    /// The subscriber fell too far behind. Resume from the last cursor.
    #[error("the subscriber fell too far behind")]
    Lagged,
    /// The host ended, or the session was deleted.
    #[error("the session was closed")]
    Closed,
    /// The session could not be stored or its lease was lost, and its turn was stopped. Resume
    /// once storage is back, or at its new owner.
    #[error(transparent)]
    Failed(Error),
}

impl Subscription {
    /// Waits for the next event. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Event, SubscriptionEnd> {
        self.next_shared().await.map(SharedEvent::into_event)
    }

    pub(crate) async fn next_shared(&mut self) -> Result<SharedEvent, SubscriptionEnd> {
        while let Some(later) = self.later_replay.as_mut().filter(|_| self.replay.is_empty()) {
            match later.recv().await {
                Some(Ok(events)) => self.replay = events.into(),
                Some(Err(end)) => self.end_at_once(end),
                None => self.later_replay = None,
            }
        }
        if let Some(event) = self.replay.pop_front() {
            return Ok(SharedEvent::new(event));
        }
        let event = self.live.recv().await.map(|event| self.taken(event));
        event.ok_or_else(|| self.backlog.end.get().cloned().unwrap_or(SubscriptionEnd::Closed))
    }

    /// The next event, if one is waiting.
    pub fn ready(&mut self) -> Option<Event> {
        match self.replay.pop_front() {
            None if self.later_replay.is_none() => {
                self.live.try_recv().ok().map(|event| self.taken(event).into_event())
            }
            replayed => replayed,
        }
    }

    fn taken(&self, event: SharedEvent) -> SharedEvent {
        self.backlog.bytes.fetch_sub(event.bytes().min(EVENT_BYTES), Ordering::Relaxed);
        event
    }

    /// Puts the rest of `replayer`'s events before the live ones.
    pub(super) fn after_rest_of(mut self, mut replayer: Replayer) -> Self {
        let (batches, later) = mpsc::channel(1);
        tokio::spawn(async move {
            while let Ok(seat) = batches.reserve().await {
                match replayer.next().await {
                    Ok(events) if !events.is_empty() => seat.send(Ok(events)),
                    Ok(_) if replayer.has_found_cursor() => break,
                    Ok(_) => return seat.send(Err(SubscriptionEnd::Lagged)),
                    Err(error) => return seat.send(Err(SubscriptionEnd::Failed(error))),
                }
            }
        });
        self.later_replay = Some(later);
        self
    }

    /// The live events would follow a gap.
    fn end_at_once(&mut self, end: SubscriptionEnd) {
        self.live.close();
        while self.live.try_recv().is_ok() {}
        self.later_replay = None;
        self.backlog = Arc::new(Backlog { end: end.into(), ..Backlog::default() });
    }

    pub(super) fn after(mut self, replay: Vec<Event>) -> Self {
        self.replay = replay.into();
        self
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.live.close();
        (self.on_drop)();
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("end", &self.backlog.end.get()).finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(super) struct Subscribers(Vec<Subscriber>);

struct Subscriber {
    events: mpsc::Sender<SharedEvent>,
    backlog: Arc<Backlog>,
    presence: Presence,
}

/// What a subscriber is there for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Answerer,
    /// It is nobody to ask.
    Onlooker,
}

impl Subscriber {
    /// Says whether the subscriber is still there, and had room.
    fn send(&self, event: &SharedEvent) -> bool {
        let Ok(seat) = self.events.try_reserve() else { return false };
        let bytes = event.bytes().min(EVENT_BYTES);
        if self.backlog.bytes.load(Ordering::Relaxed) + bytes > BACKLOG_BYTES {
            return false;
        }
        self.backlog.bytes.fetch_add(bytes, Ordering::Relaxed);
        seat.send(event.clone());
        true
    }
}

impl Subscribers {
    pub fn add(&mut self, presence: Presence, on_drop: OnDrop) -> Subscription {
        let (events, live) = mpsc::channel(BACKLOG);
        let backlog = Arc::new(Backlog::default());
        self.0.push(Subscriber { events, backlog: Arc::clone(&backlog), presence });
        Subscription { replay: VecDeque::new(), later_replay: None, live, backlog, on_drop }
    }

    pub fn any_left(&mut self) -> bool {
        self.0.retain(|subscriber| !subscriber.events.is_closed());
        !self.0.is_empty()
    }

    pub fn are_all_onlookers(&self) -> bool {
        self.0.iter().all(|subscriber| subscriber.presence == Presence::Onlooker)
    }

    pub fn publish(&mut self, event: Event) {
        if self.0.is_empty() {
            return;
        }
        let event = SharedEvent::new(event);
        self.0.retain(|subscriber| {
            let is_sent = subscriber.send(&event);
            if !is_sent {
                subscriber.backlog.end.get_or_init(|| SubscriptionEnd::Lagged);
            }
            is_sent
        });
    }

    /// Passes on an event that may be skipped, to those who are keeping up.
    pub fn offer(&self, event: Event) {
        let event = SharedEvent::new(event);
        for subscriber in self.0.iter().filter(|s| BACKLOG - s.events.capacity() < LIVE_BACKLOG) {
            // One that has left is removed with the next stored event.
            subscriber.send(&event);
        }
    }

    pub fn fail(&mut self, error: &Error) {
        for subscriber in self.0.drain(..) {
            subscriber.backlog.end.get_or_init(|| SubscriptionEnd::Failed(error.clone()));
        }
    }
}
