//! Taking up the sessions that an earlier host left.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::oneshot;
use turnkeep_domain::state::SessionState;

use super::session::Request;
use super::{Host, Shared, registry};
use crate::{Error, ErrorKind, SessionId};

const OPENED_AT_ONCE: usize = 16;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// These take 25 s. A lease that lasts longer has an owner who renews it.
const TRIES_WHILE_LOCKED: usize = 5;

impl Host {
    /// Opens every session that was left with queued messages, so that the choice made with
    /// [`on_restart`](super::HostBuilder::on_restart) applies to them now.
    ///
    /// A session that cannot be opened is passed over, and keeps its queue. A locked one is tried
    /// again for 25 s after this returns, since a dead owner's lease may have yet to run out.
    pub async fn recover_queued(&self) -> Result<(), Error> {
        let mut sessions = self.archive().list().await?;
        sessions.retain(|info| info.summary.has_queued_work);
        let open = stream::iter(sessions).for_each_concurrent(OPENED_AT_ONCE, |info| async move {
            let session_id = info.session_id;
            match self.call(&session_id, |_| Ok(())).await {
                Err(error) if error.kind == ErrorKind::StorageUnavailable => {
                    tracing::warn!(%session_id, %error, "queued messages could not be recovered");
                }
                Err(Error { kind: ErrorKind::SessionLocked, .. }) => {
                    tokio::spawn(recover_after_lock(Arc::downgrade(self.shared()), session_id));
                }
                // Another profile's is not this host's to recover.
                _ => {}
            }
        });
        open.await;
        Ok(())
    }
}

/// Takes a session up again once storage is back, since no client may return to ask for it.
pub(super) async fn recover_after_outage(host: Weak<Shared>, session: SessionId) {
    for wait in waits() {
        tokio::time::sleep(wait).await;
        if try_open(&host, &session).await != Some(ErrorKind::StorageUnavailable) {
            return;
        }
    }
}

async fn recover_after_lock(host: Weak<Shared>, session: SessionId) {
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
    registry::send(&host.upgrade()?, session, Request::call(|_| Ok(()), reply)).ok()?;
    answer.await.ok()?.err().map(|error| error.kind)
}

/// What a session must have in common with a host, for the host to drive it.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    pub profile: bool,
    pub endpoint: bool,
}

/// Keeps a host from sending a conversation to another server than the one that it was held with.
pub(super) fn check_bounds(state: &SessionState, host: &Shared) -> Result<(), Error> {
    let (id, theirs, ours) = (&state.id, &state.route, &host.route);
    let named = |profile: &Option<String>| match profile {
        Some(name) => format!("profile `{name}`"),
        None => "no profile".to_owned(),
    };
    // A repair can take the record that named the provider and the profile.
    let (detail, hint) = if theirs.provider.is_empty() {
        return Ok(());
    } else if host.bounds.profile && theirs.profile != ours.profile {
        let (theirs, ours) = (named(&theirs.profile), named(&ours.profile));
        (format!("session {id} uses {theirs}, and this host uses {ours}"), "with its own profile")
    } else if host.bounds.endpoint && theirs.endpoint != ours.endpoint {
        (
            format!("session {id} uses another endpoint than this host"),
            "with a flag that names the endpoint",
        )
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::ProfileMismatch, detail)
        .with_hint(format!("begin a new session, or continue this one {hint}")))
}
