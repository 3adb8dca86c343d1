//! Leases that a test can take away from their holders.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::watch;
use turnkeep_ports::SessionId;
use turnkeep_ports::journal::{Lease, StoreError};

/// A store's own lease, until it is dropped or taken away.
type Slot = watch::Sender<Option<Lease>>;

#[derive(Clone, Default)]
pub(super) struct Leases(Arc<Mutex<Vec<Lent>>>);

struct Lent {
    session: SessionId,
    slot: Slot,
}

impl Leases {
    /// A lease that stands for `real`, and ends when that does or is taken away.
    pub(super) fn lend(&self, session: &SessionId, real: Lease) -> Lease {
        let fence = real.fence();
        let slot = Slot::new(Some(real));
        let mut lent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        lent.retain(|lent| lent.slot.borrow().is_some());
        lent.push(Lent { session: session.clone(), slot: slot.clone() });
        let watcher = slot.subscribe();
        Lease::new(fence, Guard(slot)).lost_when(move || loss(watcher.clone()))
    }

    /// Tells every holder that its lease is lost, and gives the real ones.
    pub(super) fn take_away(&self) -> Vec<(SessionId, Lease)> {
        let lent = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let take = |lent: Lent| Some((lent.session, lent.slot.send_replace(None)?));
        lent.into_iter().filter_map(take).collect()
    }
}

/// Drops the real lease with the one that stands for it.
struct Guard(Slot);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.send_replace(None);
    }
}

async fn loss(mut slot: watch::Receiver<Option<Lease>>) -> StoreError {
    let Some(real_loss) = slot.borrow().as_ref().map(Lease::lost) else {
        return StoreError::Fenced;
    };
    tokio::select! {
        reason = real_loss => reason,
        _ = slot.wait_for(Option::is_none) => StoreError::Fenced,
    }
}
