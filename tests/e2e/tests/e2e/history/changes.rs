use turnkeep::ErrorKind;
use turnkeep::history::{Changes, Observation, Update};

use super::rig::{DAY, Rig, id, item};

on_both_stores!(
    reading_moves_no_sequence_cursor_or_time,
    changes_are_just_the_watched_records_that_changed_since,
    watched_records_that_are_gone_are_missing,
    a_change_cursor_outlives_the_emptying_of_its_scope,
    a_change_cursor_fits_only_its_own_scope_and_no_page,
);

async fn reading_moves_no_sequence_cursor_or_time(mut rig: Rig) {
    rig.start("a", "text").await;
    let first = observe(&rig).await;
    rig.now += 500;
    rig.read(item("a")).await;
    rig.names().await;
    assert_eq!(changes(&rig, &first.cursor, &["a"]).await.cursor, first.cursor);
    assert_eq!(observe(&rig).await, first);

    rig.append("a", "!").await;
    assert!(observe(&rig).await.sequence > first.sequence);
}

async fn changes_are_just_the_watched_records_that_changed_since(rig: Rig) {
    for name in ["a", "b", "c", "unwatched"] {
        rig.start(name, "text").await;
    }
    let cursor = observe(&rig).await.cursor;
    rig.record("c", Update::Screen("screen".into())).await;
    rig.record("b", Update::Replace("text".into())).await;
    rig.record("a", Update::Exit(Some(0))).await;
    rig.append("unwatched", "!").await;

    let first = changes(&rig, &cursor, &["a", "b", "c"]).await;
    assert_eq!(first.records, [rig.get("a").await, rig.get("c").await]);
    assert!(!first.resync_required);
    assert_eq!(changes(&rig, &first.cursor, &["a", "b", "c"]).await.records, []);
}

async fn watched_records_that_are_gone_are_missing(mut rig: Rig) {
    rig.run("a", "").await;
    rig.start("b", "").await;
    let cursor = observe(&rig).await.cursor;
    rig.now += DAY;
    let changes = changes(&rig, &cursor, &["a", "b", "never"]).await;
    assert_eq!(changes.missing_ids, [id("a"), id("never")]);
    assert!(changes.resync_required && changes.records.is_empty());
}

async fn a_change_cursor_outlives_the_emptying_of_its_scope(mut rig: Rig) {
    rig.run("a", "old").await;
    let cursor = observe(&rig).await.cursor;
    rig.now += DAY;
    rig.history.sweep(rig.now).await.unwrap();
    rig.start("a", "").await;
    assert_eq!(changes(&rig, &cursor, &["a"]).await.records.len(), 1);
}

async fn a_change_cursor_fits_only_its_own_scope_and_no_page(rig: Rig) {
    rig.start("a", "").await;
    let foreign = [
        observe(&rig.in_scope("two", "/project")).await.cursor,
        observe(&rig.in_scope("one", "/other")).await.cursor,
        rig.read(item("a")).await.next_cursor,
        "junk".into(),
    ];
    for cursor in foreign {
        let refusal = rig.history.changes(&rig.scope, &cursor, &[id("a")], rig.now).await;
        assert_eq!(refusal.unwrap_err().kind, ErrorKind::InvalidCursor);
    }
    let own = observe(&rig).await.cursor;
    assert_eq!(rig.refusal(item("a").cursor(own)).await, ErrorKind::InvalidCursor);
}

async fn observe(rig: &Rig) -> Observation {
    rig.history.observe(&rig.scope, &[item("a")], rig.now).await.unwrap()
}

async fn changes(rig: &Rig, cursor: &str, names: &[&str]) -> Changes {
    let ids: Vec<_> = names.iter().map(|name| id(name)).collect();
    rig.history.changes(&rig.scope, cursor, &ids, rig.now).await.unwrap()
}
