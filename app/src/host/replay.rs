//! Turning a stored journal back into records and state, without holding up other work.

use tokio::sync::Semaphore;
use tokio::task::coop;
use turnkeep_domain::journal::{DecodeError, FORMAT_VERSION, Record};
use turnkeep_domain::state::SessionState;
use turnkeep_ports::journal::{Damage, Journal, StoreError};

use super::journal::refusal;
use crate::{Error, Fence, SessionId};

const LONG_JOURNALS_AT_ONCE: usize = 4;

/// A journal of up to this many records takes about a millisecond, and never waits.
const SHORT_JOURNAL: usize = 256;

/// What a read of a journal finds beside its records.
pub(super) struct Stored {
    pub damage: Vec<Damage>,
    pub fence: Fence,
    pub owned: bool,
}

/// Makes long journals take turns.
///
/// After a restart many sessions are opened together. Replayed side by side, they would all be
/// ready late, and delay the renewal of their leases until they were lost and had to begin again.
pub(super) struct ReplayQueue(Semaphore);

impl Default for ReplayQueue {
    fn default() -> Self {
        Self(Semaphore::new(LONG_JOURNALS_AT_ONCE))
    }
}

impl ReplayQueue {
    /// For the host's own tasks only: a client that stops reading would keep its place for ever.
    pub async fn fold(
        &self,
        session: &SessionId,
        journal: Journal,
    ) -> Result<(SessionState, Stored), Error> {
        let is_long = journal.records.len() > SHORT_JOURNAL;
        let _place = if is_long { self.0.acquire().await.ok() } else { None };
        fold(session, journal).await
    }
}

pub(super) async fn fold(
    session: &SessionId,
    journal: Journal,
) -> Result<(SessionState, Stored), Error> {
    let mut state = SessionState::fold(session.clone(), []);
    let stored = decode(session, journal, |record| state.apply(&record)).await?;
    Ok((state, stored))
}

/// Gives each record to `take` as it is decoded, so that no list of them has to be built.
pub(super) async fn decode(
    session: &SessionId,
    journal: Journal,
    mut take: impl FnMut(Record),
) -> Result<Stored, Error> {
    let mut stored = Stored { damage: journal.damage, fence: journal.fence, owned: journal.owned };
    for (number, text) in (1_u64..).zip(journal.records) {
        // A long journal must not hold up the other sessions on this thread.
        coop::consume_budget().await;
        match Record::decode(&text) {
            Ok(record) => take(record),
            Err(DecodeError::Newer(found)) => {
                return Err(refusal(session, StoreError::newer_format(found, FORMAT_VERSION)));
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

    fn journal(records: usize) -> Journal {
        Journal::new(vec![String::new(); records], Fence::default(), false)
    }

    #[tokio::test]
    async fn a_long_journal_waits_for_a_place_and_a_short_one_does_not() {
        let (queue, id) = (ReplayQueue::default(), "s".parse().unwrap());
        let fold = |records| Box::pin(coop::unconstrained(queue.fold(&id, journal(records))));
        let mut running: Vec<_> =
            (0..LONG_JOURNALS_AT_ONCE).map(|_| Box::pin(queue.fold(&id, journal(1000)))).collect();
        for replay in &mut running {
            tokio::task::yield_now().await;
            assert!(replay.now_or_never().is_none());
        }

        let mut late = fold(1000);
        assert!((&mut late).now_or_never().is_none());
        assert!(fold(SHORT_JOURNAL).now_or_never().is_some());

        running.pop().unwrap().await.unwrap();
        assert!(late.now_or_never().is_some());
    }
}
