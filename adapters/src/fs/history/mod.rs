//! The history store that keeps one folder per command. `docs/history.md` describes the format.

mod cell;
mod layout;
mod payload;
mod writer;

use async_trait::async_trait;
use camino::Utf8PathBuf;
use turnkeep_ports::history::{Change, Commit, HistoryStore, Scope, Span, StoreError};
use turnkeep_ports::{ExecutionId, SessionId};

use self::layout::{ScopeFolder, folders_in, metadata_file, remove_folder, session_folder};
use self::writer::Writer;
use super::disk::blocking;

/// A larger write leaves the caller's thread.
const QUICK_BYTES: usize = 256 << 10;

/// Keeps execution history in files. It caches nothing, and holds no file open between calls.
///
/// Any number of processes can share one root. It must be used inside a tokio runtime.
#[derive(Debug, Clone)]
pub struct FileHistory {
    root: Utf8PathBuf,
}

impl FileHistory {
    /// A store under `root`, which it has to itself. That folder is created with the first record.
    pub fn new(root: impl Into<Utf8PathBuf>) -> Self {
        Self { root: root.into() }
    }

    fn folder(&self, scope: &Scope) -> ScopeFolder {
        ScopeFolder::new(&self.root, scope)
    }
}

// What an append needs stays on the caller's thread: it takes less time than changing threads does.
#[async_trait]
impl HistoryStore for FileHistory {
    async fn commit(&self, scope: &Scope, commit: Commit) -> Result<bool, StoreError> {
        let folder = self.folder(scope);
        if is_quick(&commit)
            && let Some(writer) = Writer::if_free(&folder)?
        {
            return writer.commit(scope, &commit);
        }
        let scope = scope.clone();
        blocking(move || match Writer::wait(&folder, commit.expected.is_none())? {
            Some(writer) => writer.commit(&scope, &commit),
            None => Ok(false),
        })
        .await
    }

    async fn ledger(&self, scope: &Scope) -> Result<Option<String>, StoreError> {
        cell::read(&self.folder(scope).ledger())
    }

    async fn metadata(
        &self,
        scope: &Scope,
        id: &ExecutionId,
    ) -> Result<Option<String>, StoreError> {
        cell::read(&metadata_file(&self.folder(scope).record(id)))
    }

    async fn list(&self, scope: &Scope) -> Result<Vec<String>, StoreError> {
        let folder = self.folder(scope);
        blocking(move || {
            let records = folders_in(folder.path())?;
            records.iter().filter_map(|path| cell::read(&metadata_file(path)).transpose()).collect()
        })
        .await
    }

    async fn read(
        &self,
        scope: &Scope,
        id: &ExecutionId,
        span: Span,
    ) -> Result<Vec<u8>, StoreError> {
        payload::read(&self.folder(scope).record(id), &span)
    }

    async fn scopes(&self) -> Result<Vec<Scope>, StoreError> {
        let root = self.root.clone();
        blocking(move || {
            let sessions = folders_in(&root)?;
            let folders = sessions.iter().flat_map(|path| folders_in(path).unwrap_or_default());
            Ok(folders.filter_map(|path| ScopeFolder::at(path).scope()).collect())
        })
        .await
    }

    async fn delete_session(&self, session: &SessionId) -> Result<(), StoreError> {
        let folder = session_folder(&self.root, session);
        blocking(move || remove_folder(&folder)).await
    }
}

fn is_quick(commit: &Commit) -> bool {
    let Change::Put(put) = &commit.change else { return false };
    commit.expected.is_some() && put.chunk.iter().all(|chunk| chunk.bytes.len() <= QUICK_BYTES)
}
