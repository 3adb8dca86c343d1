//! One commit, under a lock on the scope's folder. Readers never take that lock.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use turnkeep_ports::ExecutionId;
use turnkeep_ports::history::{Change, Commit, Put, Scope, StoreError};

use super::layout::{ScopeFolder, folders_in, if_present, metadata_file, remove_folder};
use super::{cell, payload};
use crate::fs::disk::{self, During, failure};

/// A commit is short, so a lock that is held this long belongs to a process that is suspended.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Writer<'a> {
    folder: &'a ScopeFolder,
    lock: File,
}

impl<'a> Writer<'a> {
    /// Locks the folder if it exists and nobody else has it.
    pub fn if_free(folder: &'a ScopeFolder) -> Result<Option<Self>, StoreError> {
        let path = folder.path();
        let Some(lock) = if_present(File::open(path)).during("open", path)? else {
            return Ok(None);
        };
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { folder, lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(failure("lock", path, cause)),
        }
    }

    /// Waits for the lock. `None` means that the folder was removed.
    pub fn wait(folder: &'a ScopeFolder, create: bool) -> Result<Option<Self>, StoreError> {
        let (path, began) = (folder.path(), Instant::now());
        if create {
            // A sweep can remove the empty folder above it in between.
            disk::ensure_folder(path).or_else(|_| disk::ensure_folder(path))?;
        }
        while began.elapsed() < PATIENCE {
            match Self::if_free(folder)? {
                Some(writer) => return Ok(writer.is_in_place().then_some(writer)),
                None if !path.exists() => return Ok(None),
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        Err(failure("lock", path, "another process does not let go of it"))
    }

    pub fn commit(self, scope: &Scope, commit: &Commit) -> Result<bool, StoreError> {
        if cell::read(&self.folder.ledger())? != commit.expected {
            return Ok(false);
        }
        match &commit.change {
            Change::Put(put) => {
                if commit.expected.is_none() {
                    self.write_nameplate(scope)?;
                }
                self.put(put)?;
            }
            Change::Retain(ids) if ids.is_empty() => return self.remove_scope().map(|()| true),
            Change::Retain(ids) => self.retain(ids)?,
        }
        cell::write(&self.folder.ledger(), &commit.ledger).map(|()| true)
    }

    /// Whether the locked folder is still the one at its path.
    fn is_in_place(&self) -> bool {
        let (locked, named) = (self.lock.metadata(), self.folder.path().metadata());
        locked.is_ok_and(|locked| named.is_ok_and(|named| named.ino() == locked.ino()))
    }

    /// It is synced, so that a sweep finds the scope whatever power loss takes.
    fn write_nameplate(&self, scope: &Scope) -> Result<(), StoreError> {
        let path = self.folder.nameplate();
        let json = serde_json::to_vec(scope).map_err(|cause| failure("write", &path, cause))?;
        disk::remove_if_present(&path)?;
        disk::write_new(&path, &json)
    }

    fn put(&self, put: &Put) -> Result<(), StoreError> {
        let record = self.folder.record(&put.id);
        if !record.is_dir() {
            disk::create_folder(&record).during("create the folder", &record)?;
        }
        // Old segments are looked for only when a new one begins, and when nothing is appended.
        let must_prune = match &put.chunk {
            Some(chunk) => {
                let kept_from = put.kept_from(chunk.payload).unwrap_or(chunk.offset);
                payload::write(&record, chunk, kept_from)?
            }
            None => true,
        };
        cell::write(&metadata_file(&record), &put.metadata)?;
        if must_prune && let Err(error) = payload::prune(&record, &put.kept) {
            // The change is stored, and the next pruning tries again.
            tracing::warn!(%error, "dropped output is still on the disk");
        }
        Ok(())
    }

    fn retain(&self, ids: &[ExecutionId]) -> Result<(), StoreError> {
        let kept: HashSet<_> = ids.iter().map(|id| self.folder.record(id)).collect();
        for record in folders_in(self.folder.path())?.iter().filter(|path| !kept.contains(*path)) {
            // The metadata goes first, so that no reader finds a record without its text.
            disk::remove_if_present(&metadata_file(record))?;
            remove_folder(record)?;
        }
        Ok(())
    }

    fn remove_scope(&self) -> Result<(), StoreError> {
        self.retain(&[])?;
        disk::remove_if_present(&self.folder.ledger())?;
        remove_folder(self.folder.path())?;
        if let Some(session) = self.folder.path().parent() {
            // This fails, as it should, while the session has another scope.
            let _ = std::fs::remove_dir(session);
        }
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.lock.unlock();
    }
}
