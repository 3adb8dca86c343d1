//! A memory store that can be made to fail or stall, and that notes each write.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use turnkeep::adapters::memory::MemoryJournal;
use turnkeep_ports::journal::{Batch, Journal, JournalStore, Lease, Listed, StoreError, Summary};
use turnkeep_ports::{Fence, HostId, SessionId};

#[derive(Default)]
pub struct TroubledStore {
    pub inner: MemoryJournal,
    pub trouble: Mutex<Trouble>,
    pub writes: Mutex<Vec<String>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Trouble {
    #[default]
    None,
    Down,
    /// An append is stored, but its answer is an error.
    AnswersLost,
    SyncsHang,
}

impl TroubledStore {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn set(&self, trouble: Trouble) {
        *self.trouble.lock().unwrap() = trouble;
    }

    pub fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut self.writes.lock().unwrap())
    }

    fn fail_if(&self, trouble: Trouble) -> Result<(), StoreError> {
        match *self.trouble.lock().unwrap() == trouble {
            true => Err(StoreError::Unavailable("the disk is gone".to_owned())),
            false => Ok(()),
        }
    }
}

#[async_trait]
impl JournalStore for TroubledStore {
    async fn create(
        &self,
        id: &SessionId,
        first: String,
        summary: &Summary,
    ) -> Result<bool, StoreError> {
        self.fail_if(Trouble::Down)?;
        self.inner.create(id, first, summary).await
    }

    async fn acquire(&self, id: &SessionId, host: &HostId) -> Result<Lease, StoreError> {
        self.fail_if(Trouble::Down)?;
        self.inner.acquire(id, host).await
    }

    async fn append(&self, id: &SessionId, fence: Fence, batch: Batch) -> Result<(), StoreError> {
        self.fail_if(Trouble::Down)?;
        self.writes.lock().unwrap().push(format!("{:?} {}", batch.durability, batch.records.len()));
        self.inner.append(id, fence, batch).await?;
        self.fail_if(Trouble::AnswersLost)
    }

    async fn sync(&self, id: &SessionId, fence: Fence) -> Result<(), StoreError> {
        self.fail_if(Trouble::Down)?;
        self.writes.lock().unwrap().push("sync".to_owned());
        if self.fail_if(Trouble::SyncsHang).is_err() {
            std::future::pending::<()>().await;
        }
        self.inner.sync(id, fence).await
    }

    async fn read(&self, id: &SessionId) -> Result<Journal, StoreError> {
        self.inner.read(id).await
    }

    async fn list(&self) -> Result<Vec<Listed>, StoreError> {
        self.inner.list().await
    }

    async fn delete(&self, id: &SessionId) -> Result<(), StoreError> {
        self.inner.delete(id).await
    }
}
