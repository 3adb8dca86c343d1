//! The calls that change what is stored.

use turnkeep_domain::client::{Error, ErrorKind};
use turnkeep_domain::history::{Ledger, Record, Revision, Scope, Update};
use turnkeep_ports::history::{Change, Chunk, Commit, Put};
use turnkeep_ports::{ExecutionId, SessionId};

use super::store::{ATTEMPTS, History, unavailable};

impl History {
    /// Stores what happened to a command, and removes the scope's records that are past a limit.
    ///
    /// Only the session's owner may call it. Anything but `Start` and `Lost` is `not_found` without
    /// a record. After `storage_unavailable` the update may or may not be stored.
    pub async fn record(
        &self,
        scope: &Scope,
        id: &ExecutionId,
        update: Update,
        now_ms: u64,
    ) -> Result<(), Error> {
        let _turn = self.locks.take(scope).await;
        for _ in 0..ATTEMPTS {
            let (expected, mut ledger) = self.ledger(scope).await?;
            let before = self.stored(scope, id).await?;
            let revision =
                Revision::of(id, before.as_ref(), &update, &ledger, &self.limits, now_ms)?;
            let Some(mut revision) = revision else { return Ok(()) };
            if let Some(cut) = revision.cut.take() {
                // Text that cannot be read there must not cost the new text too.
                revision.align(&self.store.read(scope, id, cut).await.unwrap_or_default());
            }
            ledger.enter(before.as_ref(), &revision.record);
            if !self.commit(scope, expected, &ledger, put(id, revision)?).await? {
                continue;
            }
            // The update is stored, so a failure here must not invite the caller to repeat it.
            if ledger.needs_tidying(&self.limits, now_ms)
                && let Err(error) = self.tidy(scope, now_ms).await
            {
                tracing::warn!(%error, "old execution history was not removed");
            }
            return Ok(());
        }
        Err(Error::new(ErrorKind::StorageUnavailable, "another process keeps writing this history"))
    }

    /// Removes the records that have expired, in every scope. Any process may call it at any time.
    ///
    /// A scope with nothing to remove costs one look at its totals, and an emptied one is
    /// forgotten. A scope that fails holds up no other; the first failure is returned.
    pub async fn sweep(&self, now_ms: u64) -> Result<(), Error> {
        let mut outcome = Ok(());
        for scope in self.store.scopes().await.map_err(unavailable)? {
            let _turn = self.locks.take(&scope).await;
            outcome = outcome.and(self.tidy(&scope, now_ms).await);
        }
        outcome
    }

    /// Removes all that was recorded for a session, in every workspace.
    pub async fn delete_session(&self, session: &SessionId) -> Result<(), Error> {
        self.store.delete_session(session).await.map_err(unavailable)
    }

    async fn tidy(&self, scope: &Scope, now_ms: u64) -> Result<(), Error> {
        let (expected, mut ledger) = self.ledger(scope).await?;
        if !ledger.needs_tidying(&self.limits, now_ms) {
            return Ok(());
        }
        let listed = self.store.list(scope).await.map_err(unavailable)?;
        let records = listed.iter().map(|text| Record::decode(text)).collect::<Result<_, _>>()?;
        let kept = ledger.tidy(records, &self.limits, now_ms);
        // If another writer came first, it sees the same need and tidies in its turn.
        self.commit(scope, expected, &ledger, Change::Retain(kept)).await.map(drop)
    }

    async fn commit(
        &self,
        scope: &Scope,
        expected: Option<String>,
        ledger: &Ledger,
        change: Change,
    ) -> Result<bool, Error> {
        let commit = Commit::new(expected, ledger.encode()?, change);
        self.store.commit(scope, commit).await.map_err(unavailable)
    }
}

fn put(id: &ExecutionId, Revision { record, write, .. }: Revision<'_>) -> Result<Change, Error> {
    let chunk = write.map(|write| Chunk::new(write.payload, write.offset, write.text.into()));
    Ok(Change::Put(Put::new(id.clone(), record.encode()?, chunk, record.kept().collect())))
}
