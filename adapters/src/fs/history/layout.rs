//! Where everything is. Folders are named by hashes, so no id or scope becomes a path.

use camino::{Utf8DirEntry, Utf8Path, Utf8PathBuf};
use turnkeep_ports::history::{Scope, StoreError};
use turnkeep_ports::{ExecutionId, SessionId};
use uuid::Uuid;

use crate::fs::disk::During;

pub(super) struct ScopeFolder(Utf8PathBuf);

impl ScopeFolder {
    pub fn new(root: &Utf8Path, scope: &Scope) -> Self {
        Self(session_folder(root, &scope.session).join(hashed(&scope.workspace)))
    }

    pub fn at(path: Utf8PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    pub fn ledger(&self) -> Utf8PathBuf {
        self.0.join("ledger")
    }

    /// The file that says whose folder this is.
    pub fn nameplate(&self) -> Utf8PathBuf {
        self.0.join("scope.json")
    }

    pub fn scope(&self) -> Option<Scope> {
        serde_json::from_slice(&std::fs::read(self.nameplate()).ok()?).ok()
    }

    pub fn record(&self, id: &ExecutionId) -> Utf8PathBuf {
        self.0.join(hashed(id.as_str()))
    }
}

pub(super) fn session_folder(root: &Utf8Path, session: &SessionId) -> Utf8PathBuf {
    root.join(hashed(session.as_str()))
}

pub(super) fn metadata_file(record: &Utf8Path) -> Utf8PathBuf {
    record.join("metadata")
}

/// The folders in `path` that this store made.
pub(super) fn folders_in(path: &Utf8Path) -> Result<Vec<Utf8PathBuf>, StoreError> {
    let ours =
        entries(path)?.into_iter().filter(|entry| Uuid::try_parse(entry.file_name()).is_ok());
    Ok(ours.map(Utf8DirEntry::into_path).collect())
}

pub(super) fn entries(path: &Utf8Path) -> Result<Vec<Utf8DirEntry>, StoreError> {
    let entries = if_present(path.read_dir_utf8()).during("list", path)?;
    entries.into_iter().flatten().collect::<Result<_, _>>().during("list", path)
}

fn hashed(name: &str) -> String {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes()).simple().to_string()
}

pub(super) fn remove_folder(path: &Utf8Path) -> Result<(), StoreError> {
    if_present(std::fs::remove_dir_all(path)).during("remove", path).map(drop)
}

pub(super) fn if_present<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
