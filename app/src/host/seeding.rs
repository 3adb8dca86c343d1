//! Storing a session that begins with a past, whole or not at all, in any store.
//!
//! Its first record says at which record it is whole. Until then it is a draft: no list has it, and
//! nobody can open it.

use std::pin::pin;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use turnkeep_domain::journal::{Encoder, Record};
use turnkeep_domain::machine::{References, Seed};
use turnkeep_domain::state::SessionState;
use turnkeep_ports::HostId;
use turnkeep_ports::journal::{Batch, Durability, StoreError};

use super::archive::Archive;
use super::clock::unix_ms;
use super::executions::history_scope;
use super::journal::{refusal, summary_of, unencodable};
use super::loading::Need;
use super::params::random_id;
use crate::history::KeptOutput;
use crate::{Attachment, Error, ErrorKind, Fence, SessionId};

const BATCH_BYTES: usize = 1 << 20;

/// What a session has outside its journal.
pub(crate) enum Belonging {
    Attachment(Attachment),
    Output(KeptOutput),
}

impl Archive {
    /// Gives every record to `take`, unless some are damaged.
    pub(crate) async fn read_sound(
        &self,
        session: &SessionId,
        take: impl FnMut(Record),
    ) -> Result<SessionState, Error> {
        let state = self.fold(session, Some(&Need::RECENT)).await?.0.state;
        match self.read(session, take).await?.damage.into_iter().next() {
            Some(damage) => Err(refusal(session, StoreError::Damaged(damage))),
            None => Ok(state),
        }
    }

    /// These of the session's belongings, one at a time, less what is no longer kept.
    pub(crate) fn belongings<'a>(
        &'a self,
        session: &'a SessionState,
        References { attachments, commands }: References,
    ) -> impl Stream<Item = Result<Belonging, Error>> + Send + use<'a> {
        let attachments = stream::iter(attachments).then(move |digest| async move {
            match self.attachment(&session.id, &digest).await {
                Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
                found => found.map(|it| Some(Belonging::Attachment(it))),
            }
        });
        let outputs = stream::iter(commands).then(move |id| async move {
            let Some(history) = &self.history else { return Ok(None) };
            let copy = history.take_copy(&history_scope(session), &id, unix_ms()).await?;
            Ok(copy.map(Belonging::Output))
        });
        attachments.chain(outputs).try_filter_map(|found| std::future::ready(Ok(found)))
    }

    /// Says whether it stored the session. If not, a whole one has that id already.
    pub(crate) async fn store_seed(
        &self,
        seed: Seed,
        belongings: impl Stream<Item = Result<Belonging, Error>>,
    ) -> Result<bool, Error> {
        let id = seed.state.id.clone();
        let Some(first) = seed.records.first() else { return Ok(false) };
        if !self.create_from(&id, first).await? {
            if !self.remove_if_draft(&id).await? {
                return Ok(false);
            } else if !self.create_from(&id, first).await? {
                return Err(being_written(&id));
            }
        }
        let lease = self.store.acquire(&id, &HostId::from_number(random_id())).await;
        let lease = lease.map_err(|error| refusal(&id, error))?;
        // Another try under the same request id may have taken this draft for an abandoned one.
        let stored = self.load(&id).await?.records;
        if stored != [first.encode().map_err(unencodable)?] {
            return Err(being_written(&id));
        }
        let filled = self.fill(seed, belongings, lease.fence()).await;
        // Whatever goes wrong here, the drop frees the session in the end.
        let _ = self.store.release(&id, lease.fence()).await;
        drop(lease);
        if filled.is_err() {
            let _ = self.remove_if_draft(&id).await;
        }
        filled.map(|()| true)
    }

    async fn is_draft(&self, id: &SessionId) -> Result<bool, Error> {
        let folded = self.fold_even_a_draft(id, Some(&Need::RECENT)).await;
        Ok(folded.map_err(|error| refusal(id, error))?.0.state.is_draft())
    }

    /// Says whether it was a draft. One that is being written is locked, and so stays.
    pub(crate) async fn remove_if_draft(&self, id: &SessionId) -> Result<bool, Error> {
        if !self.is_draft(id).await? {
            return Ok(false);
        }
        // Under a lease it cannot become whole, between this second look and its removal.
        let lease = self.store.acquire(id, &HostId::from_number(random_id())).await;
        let lease = lease.map_err(|error| refusal(id, error))?;
        let is_draft = self.is_draft(id).await?;
        self.store.release(id, lease.fence()).await.map_err(|error| refusal(id, error))?;
        drop(lease);
        if is_draft {
            self.erase(id).await?;
        }
        Ok(is_draft)
    }

    async fn fill(
        &self,
        Seed { records, state }: Seed,
        belongings: impl Stream<Item = Result<Belonging, Error>>,
        fence: Fence,
    ) -> Result<(), Error> {
        let mut belongings = pin!(belongings);
        while let Some(belonging) = belongings.try_next().await? {
            match (belonging, &self.history) {
                (Belonging::Attachment(attachment), _) => self.keep(&state.id, &attachment).await?,
                (Belonging::Output(copy), Some(history)) => {
                    history.put_copy(&history_scope(&state), copy).await?;
                }
                (Belonging::Output(_), None) => {}
            }
        }
        let (mut encoder, mut lines, mut bytes) = (Encoder::default(), Vec::new(), 0);
        let mut records = records.into_iter().skip(1);
        while let Some(record) = records.next() {
            let line = encoder.encode(&record).map_err(unencodable)?;
            bytes += line.len();
            lines.push(line);
            // The summary must not say that it is whole before the records do.
            if bytes >= BATCH_BYTES || records.len() <= 1 {
                let is_end = records.len() <= 1;
                let durability = if is_end { Durability::Synced } else { Durability::Written };
                let mut batch = Batch::new(std::mem::take(&mut lines), durability);
                (batch.summary, bytes) = ((records.len() == 0).then(|| summary_of(&state)), 0);
                let appended = self.store.append(&state.id, fence, batch).await;
                appended.map_err(|error| refusal(&state.id, error))?;
            }
        }
        Ok(())
    }
}

pub(super) fn check_whole(state: &SessionState) -> Result<(), Error> {
    if state.is_draft() { Err(refusal(&state.id, StoreError::NotFound)) } else { Ok(()) }
}

pub(super) fn used_otherwise(session: &SessionId) -> Error {
    let detail = format!("this request id already created session {session}, set up otherwise");
    Error::new(ErrorKind::OperationConflict, detail).with_hint("use a new request id")
}

fn being_written(session: &SessionId) -> Error {
    refusal(session, StoreError::locked("another request that creates it"))
}
