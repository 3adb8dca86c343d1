//! The calls that write nothing.

use turnkeep_domain::client::Error;
use turnkeep_domain::history::{
    Changes, Execution, Item, Observation, Observed, Page, Position, Reading, Record, Scope, Watch,
    check_items, not_found,
};
use turnkeep_ports::ExecutionId;

use super::store::{ATTEMPTS, History, unavailable};

impl History {
    /// The scope's commands, oldest first. One whose metadata is unreadable hides no other.
    pub async fn list(&self, scope: &Scope, now_ms: u64) -> Result<Vec<Execution>, Error> {
        let listed = self.store.list(scope).await.map_err(unavailable)?;
        let records = listed.iter().filter_map(|text| Record::decode(text).ok()).collect();
        Ok(Record::list(records, &self.limits, now_ms))
    }

    /// What is known of one command, or `not_found`.
    pub async fn get(
        &self,
        scope: &Scope,
        id: &ExecutionId,
        now_ms: u64,
    ) -> Result<Execution, Error> {
        let record = self.live(scope, id, now_ms).await?;
        record.map(|record| record.execution()).ok_or_else(|| not_found(id))
    }

    /// One page. Reading consumes nothing.
    pub async fn read(&self, scope: &Scope, item: Item, now_ms: u64) -> Result<Page, Error> {
        check_items(std::slice::from_ref(&item))?;
        self.look(scope, &item, now_ms).await.1
    }

    /// Up to 32 pages with their records, and a cursor for [`changes`](Self::changes).
    /// An item's error is its own, and the other items succeed.
    pub async fn observe(
        &self,
        scope: &Scope,
        items: &[Item],
        now_ms: u64,
    ) -> Result<Observation, Error> {
        check_items(items)?;
        // The sequence is read first, so that a change made meanwhile is repeated and never missed.
        let sequence = self.ledger(scope).await?.1.sequence();
        let mut observed = Vec::with_capacity(items.len());
        for item in items {
            let (record, page) = self.look(scope, item, now_ms).await;
            observed.push(Observed::new(item, record.as_ref().map(Record::execution), page));
        }
        Ok(Observation::new(scope, sequence, observed))
    }

    /// Which of up to 32 commands have changed or gone since `cursor` was given out.
    pub async fn changes(
        &self,
        scope: &Scope,
        cursor: &str,
        ids: &[ExecutionId],
        now_ms: u64,
    ) -> Result<Changes, Error> {
        let watch = Watch::new(scope, cursor, ids)?;
        let sequence = self.ledger(scope).await?.1.sequence();
        let mut records = Vec::with_capacity(ids.len());
        for id in ids {
            records.push(self.live(scope, id, now_ms).await?);
        }
        Ok(watch.answer(sequence, records))
    }

    async fn live(
        &self,
        scope: &Scope,
        id: &ExecutionId,
        now_ms: u64,
    ) -> Result<Option<Record>, Error> {
        Ok(self.stored(scope, id).await?.filter(|record| !record.has_expired(&self.limits, now_ms)))
    }

    async fn look(
        &self,
        scope: &Scope,
        item: &Item,
        now_ms: u64,
    ) -> (Option<Record>, Result<Page, Error>) {
        let (mut seen, mut page) = (None, Err(not_found(&item.execution_id)));
        // A writer can drop bytes between the reading of a record and of its text. They are really
        // missing only if the record is still the same afterwards.
        for attempt in 0..ATTEMPTS {
            let record = match self.live(scope, &item.execution_id, now_ms).await {
                Ok(record) if attempt > 0 && record == seen => break,
                Ok(record) => record,
                Err(error) => return (seen, Err(error)),
            };
            page = self.page(scope, item, record.as_ref()).await;
            seen = record;
            if page.is_ok() {
                break;
            }
        }
        (seen, page)
    }

    async fn page(
        &self,
        scope: &Scope,
        item: &Item,
        record: Option<&Record>,
    ) -> Result<Page, Error> {
        let id = &item.execution_id;
        let position = Position::of(scope, item)?;
        let reading = Reading::new(record.ok_or_else(|| not_found(id))?, item, position);
        let bytes = match reading.span() {
            Some(span) => self.store.read(scope, id, span).await.map_err(unavailable)?,
            None => Vec::new(),
        };
        reading.page(scope, &bytes)
    }
}

/// Only an owner writes, so a dead one's commands are still stored as running. `running` is what
/// its session said after `asked_ms`, which says nothing of a command that was seen since then.
#[cfg(feature = "gateway")]
pub(crate) fn mark_lost<'r>(
    records: impl IntoIterator<Item = &'r mut Execution>,
    running: &[crate::RunningCommand],
    asked_ms: u64,
) {
    use turnkeep_domain::history::Status;

    for record in records {
        let is_known = running.iter().any(|known| known.execution_id == record.execution_id);
        if record.status == Status::Running && !is_known && record.observed_at < asked_ms {
            record.status = Status::Unknown;
        }
    }
}
