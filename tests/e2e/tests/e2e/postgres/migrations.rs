//! Making, updating and refusing a schema.

use futures_util::future::try_join_all;
use turnkeep_ports::history::HistoryStore;
use turnkeep_ports::journal::{
    DueSessions, IndexedJournal, JournalStore, ListFilter, ListPlace, Summary,
};

use super::rig::{
    SHARED, Schema, acquire, append, assert_records, create, failure, journal, session,
};

const VERSIONS: &str = "SELECT string_agg(version::text, ' ' ORDER BY version) \
                        FROM turnkeep_migrations";

const BACK_TO_2: &str = "
    ALTER TABLE turnkeep_sessions DROP due_ms, DROP updated_ms, DROP cwd_key, DROP source_key;
    ALTER TABLE turnkeep_sessions DROP owner_key, DROP needs_approval;
    DROP TABLE turnkeep_attachments, turnkeep_checkpoints;
    DROP TABLE IF EXISTS turnkeep_words;
    DROP FUNCTION turnkeep_delete_records CASCADE;
    ALTER TABLE turnkeep_records ADD FOREIGN KEY (session) REFERENCES turnkeep_sessions;
    DELETE FROM turnkeep_migrations WHERE version = 3";

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn racing_first_calls_migrate_once() {
    let schema = Schema::new();
    try_join_all((0..8).map(async |_| schema.open().journal().list().await)).await.unwrap();
    assert_eq!(schema.sql(VERSIONS), "1 2 3");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn an_older_schema_is_migrated_and_keeps_its_sessions() {
    let schema = Schema::new();
    create(&schema.open().journal()).await;
    schema.sql(BACK_TO_2);
    schema.sql(
        "DROP TABLE turnkeep_chunks, turnkeep_executions, turnkeep_scopes;
        DROP FUNCTION turnkeep_put, turnkeep_retain, turnkeep_swap_ledger;
        DELETE FROM turnkeep_migrations WHERE version >= 2",
    );
    let store = schema.open();
    assert_eq!(store.history().scopes().await, Ok(Vec::new()));
    assert_records(&store.journal(), &["first"]).await;
    assert_eq!(schema.sql(VERSIONS), "1 2 3");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn messages_that_were_queued_before_version_3_are_due() {
    let schema = Schema::new();
    for (id, is_queued) in [("queued", true), ("idle", false)] {
        let mut summary = Summary::default();
        summary.title = Some(r#""has_queued_work":true"#.to_owned());
        summary.has_queued_work = is_queued;
        schema.open().journal().create(&id.parse().unwrap(), "{}".into(), &summary).await.unwrap();
    }
    schema.sql(BACK_TO_2);
    assert_eq!(schema.open().journal().due(0).await, Ok(vec!["queued".parse().unwrap()]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn sessions_from_before_version_3_are_found_by_any_text_in_any_encoding() {
    let long: String = std::iter::repeat_with(fastrand::alphanumeric).take(10_000).collect();
    let decoy = r#"","cwd":"/","source":"run","updated_ms":7,"#;
    for encoding in ["UTF8", "LATIN1"] {
        let name = format!("test_{}", fastrand::u64(..));
        SHARED.sql(&format!("CREATE DATABASE {name} TEMPLATE template0 ENCODING {encoding}"));
        let url = SHARED.url("").replace("/postgres?", &format!("/{name}"));
        let (old, mut entries) = (journal(&url), Vec::new());
        for (number, text) in (1..).zip(["", "\0\n\u{7f}", "語🦀é", r"\101\", ",", decoy, &long])
        {
            let (id, mut summary) = (format!("s{number}").parse().unwrap(), Summary::default());
            (summary.title, summary.updated_ms) = (Some(text.to_owned()), number);
            (summary.cwd, summary.source) = (format!("/a{text}b").into(), text.to_owned());
            old.create(&id, "{}".into(), &summary).await.unwrap();
            entries.push((ListPlace::new(number, id), summary));
        }
        let unreadable = "INSERT INTO turnkeep_sessions VALUES ('unreadable', '\\xff00', 1)";
        SHARED.restore(&name, &format!("{BACK_TO_2}; {unreadable};"));

        let store = journal(&url);
        for (place, summary) in entries {
            let mut filter = ListFilter::default();
            (filter.cwd, filter.source) = (Some(summary.cwd.clone()), Some(summary.source.clone()));
            assert_eq!(store.list_page(&filter, None, 9).await, Ok(vec![(place, Some(summary))]));
        }
        let all = store.list_page(&ListFilter::default(), None, 9).await.unwrap();
        assert_eq!(all.last(), Some(&(ListPlace::new(0, "unreadable".parse().unwrap()), None)));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn a_newer_schema_is_refused_by_name_and_left_alone() {
    let schema = Schema::new();
    create(&schema.open().journal()).await;
    schema.sql("INSERT INTO turnkeep_migrations VALUES (99)");
    let store = schema.open().journal();
    for _ in 0..2 {
        let error = store.delete(&session()).await.unwrap_err().to_string();
        assert!(error.contains("has version 99, and this turnkeep knows up to 3"), "{error}");
    }
    assert_eq!(schema.sql(VERSIONS), "1 2 3 99");
    assert_eq!(schema.sql("SELECT count(*) FROM turnkeep_records"), "1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn a_role_that_cannot_create_works_once_the_schema_is_current() {
    let schema = Schema::new();
    let (name, password) = (&schema.name, &SHARED.password);
    schema.sql(&format!(
        "CREATE ROLE {name} LOGIN PASSWORD '{password}'; GRANT USAGE ON SCHEMA {name} TO {name}"
    ));
    let url = format!("{}&user={name}", schema.url());
    let error = failure(&url).await;
    assert!(error.contains("cannot be migrated to version 1: permission denied"), "{error}");

    schema.open().journal().list().await.unwrap();
    schema.sql(&format!(
        "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {name} TO {name}"
    ));
    let store = journal(&url);
    create(&store).await;
    append(&store, &acquire(&store, "a").await.unwrap(), "second").await.unwrap();
    assert_records(&store, &["first", "second"]).await;
    store.delete(&session()).await.unwrap();
}
