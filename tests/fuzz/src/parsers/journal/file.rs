//! The file store reads what is readable, repairs the rest, and can then be written to.

use std::fs;
use std::sync::LazyLock;

use camino::Utf8Path;
use tokio::runtime::{Builder, Runtime};
use turnkeep::adapters::fs::FileJournal;
use turnkeep_ports::SessionId;
use turnkeep_ports::journal::{Batch, Durability, Journal, JournalStore, StoreError};

const ADDED: &str = r#"{"added":true}"#;

/// `sealed` are the records among `bytes` that are known to be whole.
pub fn check(bytes: &[u8], sealed: &[&str]) {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().build().unwrap());
    // In memory where that can be had, since the store syncs.
    let root = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let root = Utf8Path::from_path(root.path()).unwrap();
    let path = root.join("a/journal.jsonl");
    fs::create_dir(root.join("a")).and_then(|()| fs::write(&path, bytes)).unwrap();
    let (store, session) = (FileJournal::new(root), "a".parse().unwrap());

    RUNTIME.block_on(async {
        let read = store.read(&session).await;
        assert_eq!(fs::read(&path).unwrap(), bytes, "reading wrote");
        let journal = match read {
            Err(StoreError::NewerFormat { .. }) => return,
            read => read.unwrap(),
        };
        let mut found = journal.records.iter();
        assert!(sealed.iter().all(|record| found.any(|it| it == record)), "a record was lost");
        if !journal.damage.is_empty() {
            let original = store.repair(&session).await.unwrap().expect("damage is repaired");
            assert_eq!(fs::read(original).unwrap(), bytes);
        }
        check_append(&store, &session, journal).await;
    });
}

async fn check_append(store: &FileJournal, session: &SessionId, before: Journal) {
    let lease = store.acquire(session, &"new-host".parse().unwrap()).await.unwrap();
    assert!(lease.fence() >= before.fence, "the fence fell");
    let batch = Batch::new(vec![ADDED.into()], Durability::Written);
    store.append(session, lease.fence(), batch).await.unwrap();
    let after = store.read(session).await.unwrap();
    assert_eq!((after.damage, after.fence), (Vec::new(), lease.fence()));
    assert_eq!(after.records, [before.records, vec![ADDED.into()]].concat());
}
