//! A command's output taken out of one scope whole, and put into another.

use turnkeep_domain::client::{Error, ErrorKind};
use turnkeep_domain::history::{Record, Scope, Span, Status};
use turnkeep_ports::ExecutionId;
use turnkeep_ports::history::{Change, Chunk, Commit, Put};

use super::store::{History, unavailable};

/// All that is kept of one command.
pub(crate) struct KeptOutput {
    pub record: Record,
    /// The bytes of each of the record's kept spans.
    pub payloads: Vec<Vec<u8>>,
}

impl History {
    pub(crate) async fn take_copy(
        &self,
        scope: &Scope,
        id: &ExecutionId,
        now_ms: u64,
    ) -> Result<Option<KeptOutput>, Error> {
        let stored = self.stored(scope, id).await?;
        let Some(record) = stored.filter(|it| !it.has_expired(&self.limits, now_ms)) else {
            return Ok(None);
        };
        let mut payloads = Vec::new();
        for span in record.kept().collect::<Vec<Span>>() {
            match self.store.read(scope, id, span).await {
                Ok(bytes) => payloads.push(bytes),
                // Its writer has moved on, and dropped those bytes.
                Err(_) if record.execution().status == Status::Running => return Ok(None),
                Err(error) => return Err(unavailable(error)),
            }
        }
        Ok(Some(KeptOutput { record: record.at_rest(), payloads }))
    }

    /// Only for the scope of a draft, which nobody else writes.
    pub(crate) async fn put_copy(&self, scope: &Scope, copy: KeptOutput) -> Result<(), Error> {
        let KeptOutput { record, payloads } = copy;
        let (record, mut kept) = (record.at_rest(), Vec::new());
        let (id, spans) = (record.execution().execution_id, record.kept().collect::<Vec<Span>>());
        let lengths = spans.iter().map(|span| span.range.end - span.range.start);
        if !lengths.eq(payloads.iter().map(|bytes| bytes.len() as u64)) {
            return Err(Error::new(
                ErrorKind::InvalidParams,
                "a command's output is not all there",
            ));
        }
        let mut steps = spans.into_iter().zip(payloads);
        for number in 0..steps.len().max(1) {
            let chunk = steps.next().map(|(span, bytes)| {
                kept.push(span.clone());
                Chunk::new(span.payload, span.range.start, bytes)
            });
            let (expected, mut ledger) = self.ledger(scope).await?;
            ledger.enter_copy(&record, number == 0);
            let put = Put::new(id.clone(), record.encode()?, chunk, kept.clone());
            let commit = Commit::new(expected, ledger.encode()?, Change::Put(put));
            if !self.store.commit(scope, commit).await.map_err(unavailable)? {
                return Err(Error::new(
                    ErrorKind::StorageUnavailable,
                    "another process writes this history",
                ));
            }
        }
        Ok(())
    }
}
