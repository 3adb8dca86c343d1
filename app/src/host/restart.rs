//! Taking up the sessions that an earlier host left.

use futures_util::{StreamExt, stream};
use turnkeep_domain::state::SessionState;

use super::{Host, Shared};
use crate::{Error, ErrorKind};

const OPENED_AT_ONCE: usize = 16;

impl Host {
    /// Opens every session that was left with queued messages, so that the choice made with
    /// [`on_restart`](super::HostBuilder::on_restart) applies to them now.
    ///
    /// A session that cannot be opened is passed over, and keeps its queue.
    pub async fn recover_queued(&self) -> Result<(), Error> {
        let mut sessions = self.archive().list().await?;
        sessions.retain(|info| info.summary.has_queued_work);
        let open = stream::iter(sessions).for_each_concurrent(OPENED_AT_ONCE, |info| async move {
            let session_id = info.session_id;
            match self.call(&session_id, |_| Ok(())).await {
                Err(error) if error.kind == ErrorKind::StorageUnavailable => {
                    tracing::warn!(%session_id, %error, "queued messages could not be recovered");
                }
                // One that is locked, or another profile's, is not this host's to recover.
                _ => {}
            }
        });
        open.await;
        Ok(())
    }
}

/// Keeps a host that serves one profile from sending another's conversation to its own server.
pub(super) fn check_profile(state: &SessionState, host: &Shared) -> Result<(), Error> {
    let theirs = &state.route;
    // A repair can take the record that named the provider and the profile.
    if !host.keeps_to_profile || theirs.profile == host.route.profile || theirs.provider.is_empty()
    {
        return Ok(());
    }
    let named = |profile: &Option<String>| match profile {
        Some(name) => format!("profile `{name}`"),
        None => "no profile".to_owned(),
    };
    let (id, theirs, ours) = (&state.id, named(&theirs.profile), named(&host.route.profile));
    let detail = format!("session {id} uses {theirs}, and this host uses {ours}");
    Err(Error::new(ErrorKind::ProfileMismatch, detail)
        .with_hint("begin a new session, or continue this one with its own profile"))
}
