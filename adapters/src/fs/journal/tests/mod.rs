mod damage;
mod layout;
mod processes;

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;
use turnkeep_ports::Fence;
use turnkeep_ports::journal::{Journal, JournalStore};

use super::FileJournal;
use crate::shared::store_helpers::{self, acquire, append, create, session};

#[tokio::test]
async fn a_malformed_record_is_refused_with_its_whole_batch() {
    let scene = Scene::empty();
    store_helpers::assert_refuses_malformed_records(scene.store.clone()).await;
}

#[tokio::test]
async fn a_sync_needs_the_live_lease_and_a_repair_a_session() {
    let scene = Scene::empty();
    store_helpers::assert_syncs_and_repairs_only_what_it_has(scene.store.clone()).await;
}

/// A store in a temporary folder, under a root that does not exist at first.
pub(super) struct Scene {
    pub(super) store: FileJournal,
    temp: TempDir,
}

impl Scene {
    fn empty() -> Self {
        let temp = TempDir::new().unwrap();
        let root = Utf8Path::from_path(temp.path()).unwrap().join("state/sessions");
        Self { store: FileJournal::new(root), temp }
    }

    pub(super) async fn created() -> Self {
        let scene = Self::empty();
        create(&scene.store).await;
        scene
    }

    pub(super) fn journal(&self) -> Utf8PathBuf {
        self.file("journal.jsonl")
    }

    pub(super) async fn read(&self) -> Journal {
        self.store.read(&session()).await.unwrap()
    }

    pub(super) async fn own_and_append(&self, host: &str, numbers: &[u32]) -> Fence {
        let lease = acquire(&self.store, host).await.unwrap();
        append(&self.store, &lease, numbers).await.unwrap();
        lease.fence()
    }

    fn file(&self, name: &str) -> Utf8PathBuf {
        self.store.folder(&session()).path().join(name)
    }

    fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.journal()).unwrap()
    }

    fn text(&self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    fn overwrite(&self, bytes: impl AsRef<[u8]>) {
        std::fs::remove_file(self.journal()).unwrap();
        std::fs::write(self.journal(), bytes).unwrap();
    }
}

fn names_in(folder: &Utf8Path) -> Vec<String> {
    let entries = folder.read_dir_utf8().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().to_owned()).collect();
    names.sort();
    names
}
