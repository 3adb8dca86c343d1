//! What the tests of the file and memory journals share. Their contract is tested from outside.

use turnkeep_ports::journal::{Batch, Durability, JournalStore, Lease, StoreError, Summary};
use turnkeep_ports::{Fence, SessionId};

pub(crate) async fn assert_refuses_malformed_records(store: impl JournalStore) {
    let malformed = ["", "{", "[1]", "private", "{}\n", "{}\n{}", "{\r}", " {}"];
    for bad in malformed {
        store.create(&session(), bad.to_owned(), &Summary::default()).await.unwrap_err();
    }
    create(&store).await;
    let lease = acquire(&store, "a").await.unwrap();
    for bad in malformed {
        let batch = Batch::new(vec![record(9), bad.to_owned()], Durability::Written);
        let error = store.append(&session(), lease.fence(), batch).await.unwrap_err().to_string();
        assert!(error.ends_with(": record 2 is not one JSON object on one line"), "{error}");
    }
    append(&store, &lease, &[1]).await.unwrap();
    assert_eq!(store.read(&session()).await.unwrap().records, records(&[0, 1]));
}

pub(crate) async fn assert_syncs_and_repairs_only_what_it_has(store: impl JournalStore) {
    assert_eq!(store.repair(&session()).await, Err(StoreError::NotFound));
    create(&store).await;
    assert_eq!(store.sync(&session(), Fence::new(0)).await, Err(StoreError::Fenced));
    let ended = acquire(&store, "a").await.unwrap().fence();
    assert_eq!(store.sync(&session(), ended).await, Err(StoreError::Fenced));
    let _lease = acquire(&store, "b").await.unwrap();
    assert_eq!(store.sync(&session(), ended).await, Err(StoreError::Fenced));
}

pub(crate) fn session() -> SessionId {
    "session".parse().unwrap()
}

pub(crate) fn record(number: u32) -> String {
    format!(r#"{{"n":{number},"text":"ñ\n🦀"}}"#)
}

pub(crate) fn records(numbers: &[u32]) -> Vec<String> {
    numbers.iter().copied().map(record).collect()
}

pub(crate) fn batch(numbers: &[u32], durability: Durability) -> Batch {
    Batch::new(records(numbers), durability)
}

/// Creates [`session`] with record 0.
pub(crate) async fn create(store: &impl JournalStore) {
    assert_eq!(store.create(&session(), record(0), &Summary::default()).await, Ok(true));
}

pub(crate) async fn acquire(store: &impl JournalStore, host: &str) -> Result<Lease, StoreError> {
    store.acquire(&session(), &host.parse().unwrap()).await
}

pub(crate) async fn append(
    store: &impl JournalStore,
    lease: &Lease,
    numbers: &[u32],
) -> Result<(), StoreError> {
    store.append(&session(), lease.fence(), batch(numbers, Durability::Written)).await
}
