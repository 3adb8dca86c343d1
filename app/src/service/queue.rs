//! A queue for each session, in which one connection's requests wait for those before them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use crate::SessionId;

/// The places that are taken, by number, each with the way to tell it that it is now the first.
type Queue = BTreeMap<u64, Arc<Notify>>;

/// Clones share the queues. A session has one only while a request is in it.
#[derive(Clone, Default)]
pub(super) struct SessionQueues(Arc<Mutex<HashMap<SessionId, Queue>>>);

/// A request's place in a queue. Dropping it leaves the queue, from the front or from the middle.
pub(super) struct QueuePlace {
    queues: SessionQueues,
    session: SessionId,
    number: u64,
    moved_up: Arc<Notify>,
}

impl SessionQueues {
    pub fn join(&self, session: &SessionId) -> QueuePlace {
        let (mut queues, moved_up) = (self.lock(), Arc::new(Notify::new()));
        let queue = queues.entry(session.clone()).or_default();
        let number = queue.last_key_value().map_or(0, |(last, _)| last + 1);
        queue.insert(number, Arc::clone(&moved_up));
        QueuePlace { queues: self.clone(), session: session.clone(), number, moved_up }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<SessionId, Queue>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl QueuePlace {
    /// Waits until every earlier place has been given up.
    pub async fn reach_front(&self) {
        while !self.is_first() {
            self.moved_up.notified().await;
        }
    }

    fn is_first(&self) -> bool {
        let queues = self.queues.lock();
        queues.get(&self.session).and_then(|queue| queue.keys().next()) == Some(&self.number)
    }
}

impl Drop for QueuePlace {
    fn drop(&mut self) {
        let mut queues = self.queues.lock();
        let Some(queue) = queues.get_mut(&self.session) else { return };
        queue.remove(&self.number);
        match queue.values().next() {
            Some(first) => first.notify_one(),
            None => drop(queues.remove(&self.session)),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_request_that_gives_up_lets_nobody_past_those_before_it() {
        let (queues, session) = (SessionQueues::default(), SessionId::from_number(1));
        let [first, second, third] = [(); 3].map(|()| queues.join(&session));
        drop(second);
        assert!(third.reach_front().now_or_never().is_none());
        drop(first);
        assert!(third.reach_front().now_or_never().is_some());
        drop(third);
        assert!(queues.lock().is_empty());
    }

    #[test]
    fn one_session_does_not_wait_for_another() {
        let queues = SessionQueues::default();
        let _other = queues.join(&SessionId::from_number(1));
        assert!(queues.join(&SessionId::from_number(2)).reach_front().now_or_never().is_some());
    }
}
