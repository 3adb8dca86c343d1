//! What the sessions of one host have in common.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::sync::Semaphore;
use turnkeep_ports::HostId;
use turnkeep_ports::journal::StoreError;

use super::archive::Archive;
use super::decoding::{self, DecodingQueue};
use super::health::StorageHealth;
use super::journal::refusal;
use super::loading::{Loaded, Need};
use super::metrics::{Metrics, StorageCall};
use super::profile::Profiles;
use super::registry::Registry;
use super::schedule::Schedule;
use super::seeding::check_whole;
use crate::{Error, ErrorKind, SessionId, StopOutcome};

/// What a host's session tasks share. They must not keep the host itself alive.
pub(super) struct Shared {
    pub id: HostId,
    pub profiles: Profiles,
    pub archive: Archive,
    pub registry: Registry,
    pub decoding: DecodingQueue,
    /// Limits how many checkpoints are made at once.
    pub checkpoint_places: Semaphore,
    pub schedule: Schedule,
    pub health: StorageHealth,
    pub metrics: Metrics,
}

impl Shared {
    /// Reads a session for its owner, who cannot go on with a damaged one.
    pub async fn load(&self, id: &SessionId, need: &Need) -> Result<Loaded, Error> {
        let loaded = self.load_even_a_draft(id, need).await?;
        check_whole(&loaded.checkpoint.state).map(|()| loaded)
    }

    async fn load_even_a_draft(&self, id: &SessionId, need: &Need) -> Result<Loaded, Error> {
        let _timer = self.metrics.time(StorageCall::Load);
        let refuse = |error| refusal(id, error);
        if let Some(loader) = self.archive.loader(id) {
            if let Some(loaded) = loader.load(need).await.map_err(refuse)? {
                return Ok(loaded);
            }
            let _place = self.decoding.place().await;
            // A shutdown must not wait for the whole queue, only to let those sessions go.
            self.registry.check_open()?;
            if let Some(loaded) = loader.fold().await.map_err(refuse)? {
                return Ok(loaded);
            }
        }
        let journal = self.archive.load(id).await?;
        let place = self.decoding.place_for(&journal).await;
        if place.is_some() {
            self.registry.check_open()?;
        }
        let (loaded, stored) = decoding::fold(id, journal).await.map_err(refuse)?;
        let damage = stored.damage.into_iter().next();
        damage.map_or(Ok(loaded), |damage| Err(refuse(StoreError::Damaged(damage))))
    }

    /// The answer to a Stop that `error` kept from the journal. Where a restart could undo that
    /// Stop, its client must ask again.
    pub fn unstored_stop(
        &self,
        id: &SessionId,
        outcome: StopOutcome,
        error: &Error,
    ) -> Result<StopOutcome, Error> {
        if error.kind == ErrorKind::SessionLocked {
            Err(error.clone())
        } else if self.profiles.iter().any(|profile| profile.rules.lets_turns_outlive_their_host())
            || self.registry.outage(id).is_some_and(|outage| outage.revivable_turn.is_some())
        {
            Err(error.clone().with_hint("nothing runs now, but repeat the Stop until it is stored"))
        } else {
            Ok(outcome)
        }
    }

    /// Gives up the session's lease, if it has one.
    pub async fn release(&self, id: &SessionId) {
        let Some(fence) = self.registry.fence(id) else { return };
        // Whatever goes wrong here, the drop frees the session in the end.
        let released = AssertUnwindSafe(async { self.archive.store.release(id, fence).await });
        if let Ok(Err(error)) = released.catch_unwind().await {
            tracing::warn!(session_id = %id, %error, "the session stays locked for a while");
        }
        self.registry.set_lease(id, None);
    }
}
