use std::sync::Arc;

use serde_json::json;
use turnkeep::ErrorKind;
use turnkeep::history::{Item, Source, Update};
use turnkeep::ports::history::{Change, MockHistoryStore, StoreError};

use super::rig::{Rig, id, item};

on_both_stores!(the_largest_request_is_served_and_an_item_needs_only_its_id,);

async fn the_largest_request_is_served_and_an_item_needs_only_its_id(rig: Rig) {
    let name = "é".repeat(256);
    rig.start(&name, &"x".repeat(70_000)).await;
    let bare: Item = serde_json::from_value(json!({"execution_id": name})).unwrap();
    let page = rig.read(bare).await;
    assert_eq!((page.source, page.text.len()), (Source::Output, 2_048));
    assert_eq!(rig.read(item(&name).page_bytes(65_536)).await.text.len(), 65_536);
    let seen = rig.history.observe(&rig.scope, &numbered(32), rig.now).await.unwrap();
    assert_eq!(seen.items.len(), 32);
}

#[tokio::test]
async fn a_bad_request_never_reaches_the_store() {
    let rig = Rig::over(Arc::new(MockHistoryStore::new()));
    let sized = |name, bytes| item(name).page_bytes(bytes);
    let requests = [
        (vec![], "1 to 32 items, not 0"),
        (numbered(33), "1 to 32 items, not 33"),
        (vec![item("a"), sized("a", 4)], "the same source"),
        (vec![sized("a", 3)], "4 to 65536 bytes, not 3"),
        (vec![sized("a", 65_537)], "not 65537"),
        (vec![sized("a", usize::MAX), sized("b", usize::MAX)], "4 to 65536 bytes"),
        (vec![sized("a", 65_533), sized("b", 4)], "in all, not 65537"),
        (vec![item("a").cursor("c".into()).offset(0)], "not both"),
    ];
    for (items, cause) in requests {
        let refusal = rig.history.observe(&rig.scope, &items, 0).await.unwrap_err();
        assert_eq!(refusal.kind, ErrorKind::InvalidParams);
        assert!(refusal.detail.contains(cause), "{refusal}");
    }
    assert_eq!(rig.refusal(sized("a", 0)).await, ErrorKind::InvalidParams);
    let too_many = numbered(33).into_iter().map(|item| item.execution_id).collect();
    for ids in [vec![], vec![id("a"), id("a")], too_many] {
        let refusal = rig.history.changes(&rig.scope, "", &ids, 0).await.unwrap_err();
        assert_eq!(refusal.kind, ErrorKind::InvalidParams);
    }
    for name in ["", "a\0", &"a".repeat(513)] {
        assert!(serde_json::from_value::<Item>(json!({"execution_id": name})).is_err());
    }
}

/// The mock has no `list`, and answers only reads and writes of the expected size.
#[tokio::test]
async fn an_append_a_read_and_an_idle_sweep_touch_no_more_than_they_need() {
    let filled = Rig::in_memory();
    filled.run("other", "text").await;
    filled.start("a", &"x".repeat(9 << 20)).await;
    let ledger = filled.store.ledger(&filled.scope).await;
    let metadata = filled.store.metadata(&filled.scope, &id("a")).await;

    let mut store = MockHistoryStore::new();
    store.expect_scopes().return_const(Ok(vec![filled.scope]));
    store.expect_ledger().return_const(ledger);
    store.expect_metadata().return_const(metadata);
    store.expect_read().times(2).returning(|_, _, span| {
        assert!(span.range.end - span.range.start <= 2_048 + 4);
        Ok(span.range.map(|_| b'x').collect())
    });
    store.expect_commit().once().returning(|_, commit| {
        let Change::Put(put) = commit.change else { panic!("nothing is to be removed") };
        assert!(put.chunk.unwrap().bytes == b"more" && put.metadata.len() < 512);
        Ok(true)
    });
    let rig = Rig::over(Arc::new(store));
    rig.append("a", "more").await;
    assert_eq!(rig.read(item("a")).await.text.len(), 2_048);
    rig.history.sweep(rig.now).await.unwrap();
}

#[tokio::test]
async fn a_store_that_fails_or_is_newer_is_named_and_not_written_to() {
    let cases = [
        (Err(StoreError::Unavailable("the disk is gone".into())), "the disk is gone"),
        (Ok(Some(r#"{"v":2,"data":{}}"#.into())), "format version 2"),
    ];
    for (ledger, cause) in cases {
        let mut store = MockHistoryStore::new();
        store.expect_ledger().return_const(ledger);
        let refusal = Rig::over(Arc::new(store)).try_record("a", Update::Lost).await.unwrap_err();
        assert_eq!(refusal.kind, ErrorKind::StorageUnavailable);
        assert!(refusal.detail.contains(cause), "{refusal}");
    }
}

fn numbered(count: usize) -> Vec<Item> {
    (0..count).map(|number| item(&number.to_string())).collect()
}
