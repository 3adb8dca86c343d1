//! Turning a stored journal back into records and state, without holding up other work.

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::coop;
use turnkeep_domain::journal::{DecodeError, Decoder, FORMAT_VERSION, Record};
use turnkeep_domain::state::Checkpoint;
use turnkeep_ports::journal::{Damage, Journal, StoreError};

use super::loading::Loaded;
use crate::{Fence, SessionId};

const LONG_JOURNALS_AT_ONCE: usize = 4;

/// A journal of up to this many records never waits, so a new session starts at once.
const SHORT_JOURNAL: usize = 256;

/// What a read of a journal finds beside its records.
pub(super) struct Stored {
    pub damage: Vec<Damage>,
    pub fence: Fence,
    pub owned: bool,
}

/// Makes long journals take turns.
///
/// After a restart many sessions are opened together. Decoded side by side, they would all be
/// ready late, and delay the renewal of their leases until they were lost and had to begin again.
pub(super) struct DecodingQueue(Semaphore);

impl Default for DecodingQueue {
    fn default() -> Self {
        Self(Semaphore::new(LONG_JOURNALS_AT_ONCE))
    }
}

impl DecodingQueue {
    /// A place to hold while `journal` is decoded. A short one needs none.
    ///
    /// For the host's own tasks only: a client that stops reading would keep its place for ever.
    pub async fn place_for(&self, journal: &Journal) -> Option<SemaphorePermit<'_>> {
        if journal.records.len() > SHORT_JOURNAL { self.place().await } else { None }
    }

    pub async fn place(&self) -> Option<SemaphorePermit<'_>> {
        self.0.acquire().await.ok()
    }
}

pub(super) async fn fold(
    session: &SessionId,
    journal: Journal,
) -> Result<(Loaded, Stored), StoreError> {
    let mut checkpoint = Checkpoint::empty(session.clone());
    let stored = decode(journal, |record| checkpoint.state.apply(&record)).await?;
    Ok((Loaded::new(checkpoint, 0), stored))
}

/// Gives each record to `take` as it is decoded, so that no list of them has to be built.
pub(super) async fn decode(
    journal: Journal,
    mut take: impl FnMut(Record),
) -> Result<Stored, StoreError> {
    let mut stored = Stored { damage: journal.damage, fence: journal.fence, owned: journal.owned };
    let mut decoder = Decoder::default();
    for (number, text) in (1_u64..).zip(journal.records) {
        // A long journal must not hold up the other sessions on this thread.
        coop::consume_budget().await;
        match decoder.decode(&text) {
            Ok(record) => take(record),
            Err(DecodeError::Newer(found)) => {
                return Err(StoreError::newer_format(found, FORMAT_VERSION));
            }
            Err(error @ DecodeError::Malformed) => {
                stored.damage.push(Damage::new(format!("record {number}"), error.to_string()));
            }
        }
    }
    Ok(stored)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_long_journal_waits_for_a_place_and_a_short_one_does_not() {
        let journal = |records| Journal::new(vec![String::new(); records], Fence::default(), false);
        let (short, long) = (journal(SHORT_JOURNAL), journal(SHORT_JOURNAL + 1));
        let queue = DecodingQueue::default();
        let enter = |journal| queue.place_for(journal).now_or_never();
        let mut places: Vec<_> =
            (0..LONG_JOURNALS_AT_ONCE).map(|_| enter(&long).unwrap().unwrap()).collect();

        assert!(enter(&long).is_none());
        assert!(enter(&short).is_some());

        places.pop();
        assert!(enter(&long).is_some());
    }
}
