//! A session's task: it takes the session when a request comes, and lets go when it is at rest.

mod owned;
mod request;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::mpsc;

use self::owned::Owned;
pub(super) use self::request::{Reply, Request};
use super::{Shared, registry};
use crate::{ErrorKind, SessionId, StopOutcome};

pub(super) struct Mailbox {
    pub inbox: mpsc::UnboundedReceiver<Request>,
    pub address: mpsc::WeakUnboundedSender<Request>,
}

pub(super) async fn run(shared: Arc<Shared>, id: SessionId, mut mailbox: Mailbox) {
    while let Some(request) = shared.registry.next_or_leave(&id, &mut mailbox) {
        // A store's panic ends this ownership, as a crash would, and the next request begins anew.
        let served = AssertUnwindSafe(serve(&shared, &id, request, &mut mailbox)).catch_unwind();
        if served.await.is_err() {
            tracing::error!(session_id = %id, "a panic ended the session's ownership");
        }
        registry::release(&shared, &id).await;
    }
}

async fn serve(shared: &Arc<Shared>, id: &SessionId, request: Request, mailbox: &mut Mailbox) {
    let request = match request {
        Request::Unsubscribed | Request::Shutdown => return,
        Request::Delete(reply) => return request::answer(reply, shared.archive.delete(id).await),
        request => request,
    };
    match (Owned::take(Arc::clone(shared), id, mailbox.address.clone()).await, request) {
        (Ok(owned), request) => owned.serve(request, mailbox).await,
        // The outage ended this host's turn, so only the queue is left to withdraw once it is over.
        // Of a session that it did not have, it can say nothing: another host may be running it.
        (Err(error), Request::Stop(interrupt, reply))
            if error.kind == ErrorKind::StorageUnavailable
                && shared.registry.outage(id).is_some_and(|outage| outage.fence.is_some()) =>
        {
            shared
                .registry
                .note_outage(id, |outage| outage.was_stopped |= interrupt.turn.is_none());
            request::answer(reply, Ok(StopOutcome::Idle));
        }
        (Err(error), request) => request.refuse(error),
    }
}
