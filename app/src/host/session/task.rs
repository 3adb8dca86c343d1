//! When a host takes a session: on a request, or by itself if queued messages were left waiting.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::actor::SessionActor;
use super::inputs::Released;
use crate::host::request::{Mailbox, Request, answer};
use crate::host::shared::Shared;
use crate::{Error, ErrorKind, SessionId, StopOutcome};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// These take 25 s. A lease that lasts longer has an owner who renews it.
const TRIES_WHILE_LOCKED: usize = 5;

/// Passes `request` to the session's task, starting one if there is none.
pub(in crate::host) fn send(
    shared: &Arc<Shared>,
    id: &SessionId,
    request: Request,
) -> Result<(), Error> {
    shared.registry.send(id, request, |mailbox| {
        tokio::spawn(run(Arc::clone(shared), id.clone(), mailbox)).abort_handle()
    })
}

async fn run(shared: Arc<Shared>, id: SessionId, mut mailbox: Mailbox) {
    while let Some(request) = shared.registry.next_or_leave(&id, &mut mailbox) {
        // A store's panic ends this ownership, as a crash would, and the next request begins anew.
        let served = AssertUnwindSafe(serve(&shared, &id, request, &mut mailbox)).catch_unwind();
        if served.await.is_err() {
            tracing::error!(session_id = %id, "a panic ended the session's ownership");
        }
        shared.release(&id).await;
    }
}

async fn serve(shared: &Arc<Shared>, id: &SessionId, request: Request, mailbox: &mut Mailbox) {
    let request = match request {
        Request::Unsubscribed | Request::Shutdown => return,
        Request::Delete(reply) => return answer(reply, shared.archive.delete(id).await),
        request => request,
    };
    match (SessionActor::take(Arc::clone(shared), id, mailbox.address.clone()).await, request) {
        (Ok(actor), request) => {
            if actor.serve(request, mailbox).await == Released::WithWorkLeft {
                tokio::spawn(recover_after_outage(Arc::downgrade(shared), id.clone()));
            }
        }
        // The outage ended this host's turn, so only the queue is left to withdraw once it is over.
        // Of a session that it did not have, it can say nothing: another host may be running it.
        (Err(error), Request::Stop(interrupt, reply))
            if error.kind == ErrorKind::StorageUnavailable
                && shared.registry.outage(id).is_some_and(|outage| outage.fence.is_some()) =>
        {
            shared
                .registry
                .note_outage(id, |outage| outage.was_stopped |= interrupt.turn.is_none());
            answer(reply, Ok(StopOutcome::Idle));
        }
        (Err(error), request) => request.refuse(error),
    }
}

/// Takes a session up again once storage is back, since no client may return to ask for it.
async fn recover_after_outage(host: Weak<Shared>, session: SessionId) {
    for wait in waits() {
        tokio::time::sleep(wait).await;
        if try_open(&host, &session).await != Some(ErrorKind::StorageUnavailable) {
            return;
        }
    }
}

/// Takes a session with queued messages up once a dead owner's lease has run out.
pub(in crate::host) async fn recover_after_lock(host: Weak<Shared>, session: SessionId) {
    for wait in waits().take(TRIES_WHILE_LOCKED) {
        tokio::time::sleep(wait).await;
        let Some(archive) = host.upgrade().map(|host| host.archive.clone()) else { return };
        // A living owner may have delivered the queue. Opening would then only reroute the session.
        let is_queued = archive.fold(&session).await.is_ok_and(|(it, _)| it.has_queued_work());
        if !is_queued || try_open(&host, &session).await != Some(ErrorKind::SessionLocked) {
            return;
        }
    }
}

fn waits() -> impl Iterator<Item = Duration> {
    std::iter::successors(Some(FIRST_RETRY), |wait| Some((2 * *wait).min(LONGEST_RETRY)))
}

/// Opens a session, or names what stood in the way, if the host is still there.
async fn try_open(host: &Weak<Shared>, session: &SessionId) -> Option<ErrorKind> {
    let (reply, answer) = oneshot::channel();
    send(&host.upgrade()?, session, Request::call(|_| Ok(()), reply)).ok()?;
    answer.await.ok()?.err().map(|error| error.kind)
}
