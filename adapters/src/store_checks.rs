//! The checks that every journal store must pass, and the helpers that they share.

use tokio::task::JoinSet;
use turnkeep_ports::journal::{
    Batch, Durability, JournalStore, Lease, Listed, StoreError, Summary,
};
use turnkeep_ports::{Fence, SessionId};

/// Makes a test of each check. `$fixture` stays alive while `$store` is in use.
macro_rules! store_checks {
    ($name:ident = $fixture:expr => $store:expr) => {
        store_checks!($name = $fixture => $store;
            records_come_back_exactly_and_in_order,
            of_racing_creates_exactly_one_wins,
            a_missing_session_is_not_found,
            a_session_has_one_owner_at_a_time,
            the_fence_rises_only_for_another_host,
            only_the_live_lease_can_write,
            a_malformed_record_is_refused_with_its_whole_batch,
            a_list_has_each_sessions_latest_summary,
            a_deleted_session_is_gone_and_its_id_is_free,
            a_sound_session_needs_no_repair
        );
    };
    ($name:ident = $fixture:expr => $store:expr; $($check:ident),+) => {$(
        #[tokio::test]
        async fn $check() {
            let $name = $fixture;
            crate::store_checks::$check($store).await;
        }
    )+};
}
pub(crate) use store_checks;

pub(crate) async fn records_come_back_exactly_and_in_order(store: impl JournalStore) {
    create(&store).await;
    let lease = acquire(&store, "a").await.unwrap();
    let unusual = vec![
        "{}".to_owned(),
        "{ \"b\" :\t1.0, \"a\": \"\\u0000\u{2028}\" }".to_owned(),
        r#"{"crc":"00000000","owner":{"fence":9,"host":"x"}}"#.to_owned(),
        format!(r#"{{"long":"{}"}}"#, "x".repeat(1 << 20)),
    ];
    append(&store, &lease, &[1, 2]).await.unwrap();
    append(&store, &lease, &[]).await.unwrap();
    let synced = Batch::new(unusual.clone(), Durability::Synced);
    store.append(&session(), lease.fence(), synced).await.unwrap();

    let journal = store.read(&session()).await.unwrap();
    assert!(journal.records == [records(&[0, 1, 2]), unusual].concat());
    assert_eq!((journal.fence, journal.damage), (lease.fence(), vec![]));
}

pub(crate) async fn of_racing_creates_exactly_one_wins(store: impl JournalStore + Clone + 'static) {
    let racers: JoinSet<_> = (0..16)
        .map(|number| {
            let store = store.clone();
            async move {
                let won = store.create(&session(), record(number), &Summary::default()).await;
                (number, won.unwrap(), store.read(&session()).await.unwrap().records)
            }
        })
        .collect();
    let results = racers.join_all().await;
    let winners: Vec<_> = results.iter().filter(|(_, won, _)| *won).map(|(n, ..)| *n).collect();
    assert_eq!(winners.len(), 1);
    assert!(results.iter().all(|(.., seen)| *seen == records(&winners)));
    assert_eq!(store.list().await.unwrap().len(), 1);
}

pub(crate) async fn a_missing_session_is_not_found(store: impl JournalStore) {
    assert_eq!(store.read(&session()).await.unwrap_err(), StoreError::NotFound);
    assert_eq!(acquire(&store, "a").await.unwrap_err(), StoreError::NotFound);
    assert_eq!(store.delete(&session()).await, Err(StoreError::NotFound));
    assert_eq!(store.repair(&session()).await, Err(StoreError::NotFound));
}

pub(crate) async fn a_session_has_one_owner_at_a_time(store: impl JournalStore) {
    create(&store).await;
    let lease = acquire(&store, "a").await.unwrap();
    for host in ["a", "b"] {
        assert!(matches!(acquire(&store, host).await, Err(StoreError::Locked { .. })));
    }
    assert!(matches!(store.delete(&session()).await, Err(StoreError::Locked { .. })));
    assert!(store.read(&session()).await.unwrap().owned);

    let other = "other".parse().unwrap();
    store.create(&other, record(0), &Summary::default()).await.unwrap();
    let _other_lease = store.acquire(&other, &"b".parse().unwrap()).await.unwrap();

    drop(lease);
    assert!(!store.read(&session()).await.unwrap().owned);
    acquire(&store, "b").await.unwrap();
}

pub(crate) async fn the_fence_rises_only_for_another_host(store: impl JournalStore) {
    create(&store).await;
    assert_eq!(store.read(&session()).await.unwrap().fence, Fence::new(0));
    for (host, fence) in [("a", 1), ("a", 1), ("b", 2), ("a", 3)] {
        assert_eq!(acquire(&store, host).await.unwrap().fence().get(), fence);
        assert_eq!(store.read(&session()).await.unwrap().fence.get(), fence);
    }
}

pub(crate) async fn only_the_live_lease_can_write(store: impl JournalStore) {
    let assert_fenced = async |fence| {
        let appended = store.append(&session(), fence, batch(&[1], Durability::Written)).await;
        assert_eq!(appended, Err(StoreError::Fenced));
        assert_eq!(store.sync(&session(), fence).await, Err(StoreError::Fenced));
    };
    create(&store).await;
    assert_fenced(Fence::new(0)).await;
    let ended = acquire(&store, "a").await.unwrap().fence();
    assert_fenced(ended).await;
    let lease = acquire(&store, "b").await.unwrap();
    assert_fenced(ended).await;
    assert_fenced(lease.fence().next()).await;
    assert_eq!(store.read(&session()).await.unwrap().records, records(&[0]));
}

pub(crate) async fn a_malformed_record_is_refused_with_its_whole_batch(store: impl JournalStore) {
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

pub(crate) async fn a_list_has_each_sessions_latest_summary(store: impl JournalStore) {
    create(&store).await;
    let other = Listed::new("other".parse().unwrap(), Some(Summary::default()));
    store.create(&other.session, record(0), &Summary::default()).await.unwrap();
    let lease = acquire(&store, "a").await.unwrap();
    for (title, has_queued_work) in [("a long title\nwith \"quotes\"", true), ("short", false)] {
        let mut summary = Summary::default();
        (summary.title, summary.has_queued_work) = (Some(title.to_owned()), has_queued_work);
        let mut change = batch(&[1], Durability::Written);
        change.summary = Some(summary.clone());
        store.append(&session(), lease.fence(), change).await.unwrap();
        append(&store, &lease, &[2]).await.unwrap();

        let mut listed = store.list().await.unwrap();
        listed.sort_by(|a, b| a.session.cmp(&b.session));
        assert_eq!(listed, [other.clone(), Listed::new(session(), Some(summary))]);
    }
}

pub(crate) async fn a_deleted_session_is_gone_and_its_id_is_free(store: impl JournalStore) {
    create(&store).await;
    append(&store, &acquire(&store, "a").await.unwrap(), &[1]).await.unwrap();
    store.delete(&session()).await.unwrap();
    assert_eq!(store.list().await, Ok(vec![]));
    create(&store).await;
    assert_eq!(store.read(&session()).await.unwrap().records, records(&[0]));
}

pub(crate) async fn a_sound_session_needs_no_repair(store: impl JournalStore) {
    create(&store).await;
    assert_eq!(store.repair(&session()).await, Ok(None));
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
