#![allow(missing_docs, reason = "a check is named after what it guarantees")]

use turnkeep_ports::SessionId;
use turnkeep_ports::journal::{Batch, Durability, Summary};

use super::Fixture;
use crate::contract::run::{Checked, ensure, fresh_session};

pub async fn a_session_is_due_from_the_time_in_its_latest_summary(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let fixture = fixture().await;
    let session = fixture.create(Some(5)).await?;
    ensure(!fixture.is_due(&session, 4).await?, "a session was due early")?;
    ensure(fixture.is_due(&session, 5).await?, "a session was not due at its time")?;
    fixture.append(&session, None).await?;
    ensure(fixture.is_due(&session, 5).await?, "an append with no summary changed what is due")?;
    fixture.append(&session, Some(summary(None))).await?;
    ensure(!fixture.is_due(&session, u64::MAX).await?, "an earlier summary still counted")?;
    fixture.append(&session, Some(summary(Some(0)))).await?;
    ensure(fixture.is_due(&session, 0).await?, "an append did not make a session due")
}

pub async fn an_owned_or_deleted_session_is_not_due(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let fixture = fixture().await;
    let session = fixture.create(Some(0)).await?;
    let lease = fixture.store.acquire(&session, &"a".parse()?).await?;
    ensure(!fixture.is_due(&session, 0).await?, "an owned session was due")?;
    fixture.store.release(&session, lease.fence()).await?;
    drop(lease);
    ensure(fixture.is_due(&session, 0).await?, "a released session was not due at once")?;
    fixture.store.delete(&session).await?;
    ensure(!fixture.is_due(&session, 0).await?, "a deleted session was due")
}

impl Fixture {
    async fn create(&self, due_ms: Option<u64>) -> Checked<SessionId> {
        let session = fresh_session();
        self.store.create(&session, "{}".to_owned(), &summary(due_ms)).await?;
        Ok(session)
    }

    async fn append(&self, session: &SessionId, summary: Option<Summary>) -> Checked {
        let lease = self.store.acquire(session, &"a".parse()?).await?;
        let mut batch = Batch::new(vec!["{}".to_owned()], Durability::Synced);
        batch.summary = summary;
        self.store.append(session, lease.fence(), batch).await?;
        Ok(self.store.release(session, lease.fence()).await?)
    }

    async fn is_due(&self, session: &SessionId, now_ms: u64) -> Checked<bool> {
        Ok(self.finder.due(now_ms).await?.contains(session))
    }
}

fn summary(due_ms: Option<u64>) -> Summary {
    let mut summary = Summary::default();
    summary.due_ms = due_ms;
    summary
}
