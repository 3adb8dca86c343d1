//! The sessions that a host has a task for.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use turnkeep_ports::journal::Lease;

use super::Shared;
use super::session::{self, Mailbox, Request};
use crate::{Error, ErrorKind, Fence, SessionId, TurnId};

#[derive(Default)]
pub(super) struct Registry(Mutex<Sessions>);

#[derive(Default)]
struct Sessions {
    is_closed: bool,
    slots: HashMap<SessionId, Slot>,
    outages: HashMap<SessionId, Outage>,
}

struct Slot {
    requests: mpsc::UnboundedSender<Request>,
    task: AbortHandle,
    /// Held here and not in the task, so that a dropped host unlocks at once.
    lease: Option<Lease>,
    awaiting_end: Vec<oneshot::Sender<()>>,
}

/// What happened to a session while it could not be stored.
#[derive(Clone, Default)]
pub(super) struct Outage {
    /// The fence that this host had. Under any other, someone else has had the session since.
    pub fence: Option<Fence>,
    pub was_stopped: bool,
    pub logged_turns: Vec<TurnId>,
}

/// Passes `request` to the session's task, starting one if there is none.
pub(super) fn send(shared: &Arc<Shared>, id: &SessionId, request: Request) -> Result<(), Error> {
    let mut sessions = shared.registry.lock();
    if sessions.is_closed {
        return Err(closed());
    }
    let slot = sessions.slots.entry(id.clone()).or_insert_with(|| {
        let (requests, inbox) = mpsc::unbounded_channel();
        let mailbox = Mailbox { inbox, address: requests.downgrade() };
        let task = tokio::spawn(session::run(Arc::clone(shared), id.clone(), mailbox));
        Slot { requests, task: task.abort_handle(), lease: None, awaiting_end: Vec::new() }
    });
    slot.requests.send(request).map_err(|_| closed())
}

/// Gives up the session's lease, if it has one.
pub(super) async fn release(shared: &Shared, id: &SessionId) {
    let fence =
        shared.registry.lock().slots.get(id).and_then(|it| Some(it.lease.as_ref()?.fence()));
    let Some(fence) = fence else { return };
    // Whatever goes wrong here, the drop frees the session in the end.
    let released = AssertUnwindSafe(async { shared.archive.store.release(id, fence).await });
    if let Ok(Err(error)) = released.catch_unwind().await {
        tracing::warn!(session_id = %id, %error, "the session stays locked for a while");
    }
    shared.registry.set_lease(id, None);
}

impl Registry {
    /// The session's next request. With none, its slot goes, in one step that no sender can split.
    pub fn next_or_leave(&self, id: &SessionId, mailbox: &mut Mailbox) -> Option<Request> {
        let mut sessions = self.lock();
        let request = mailbox.inbox.try_recv().ok();
        if request.is_none() {
            sessions.slots.remove(id);
        }
        request
    }

    #[cfg(feature = "gateway")]
    pub fn has(&self, id: &SessionId) -> bool {
        self.lock().slots.get(id).is_some_and(|slot| slot.lease.is_some())
    }

    pub fn set_lease(&self, id: &SessionId, lease: Option<Lease>) {
        let mut sessions = self.lock();
        let earlier =
            sessions.slots.get_mut(id).map(|slot| std::mem::replace(&mut slot.lease, lease));
        // Unlocking is a store's code, and must not run under this lock.
        drop(sessions);
        drop(earlier);
    }

    pub fn outage(&self, id: &SessionId) -> Option<Outage> {
        self.lock().outages.get(id).cloned()
    }

    pub fn note_outage(&self, id: &SessionId, note: impl FnOnce(&mut Outage)) {
        note(self.lock().outages.entry(id.clone()).or_default());
    }

    pub fn end_outage(&self, id: &SessionId) {
        self.lock().outages.remove(id);
    }

    /// Refuses new requests and tells every session to finish. Each receiver ends when one has.
    pub fn close(&self) -> Vec<oneshot::Receiver<()>> {
        let mut sessions = self.lock();
        sessions.is_closed = true;
        let ends = sessions.slots.values_mut().map(|slot| {
            let (end, ended) = oneshot::channel();
            if slot.requests.send(Request::Shutdown).is_ok() {
                slot.awaiting_end.push(end);
            }
            ended
        });
        ends.collect()
    }

    pub fn crash(&self) {
        self.lock().is_closed = true;
        let slots = std::mem::take(&mut self.lock().slots);
        slots.values().for_each(|slot| slot.task.abort());
    }

    fn lock(&self) -> MutexGuard<'_, Sessions> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::SessionLocked, "the host has shut down")
}
