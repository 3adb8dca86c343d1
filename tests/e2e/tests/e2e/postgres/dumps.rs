//! A dump of a released format version still opens, whole.

use std::sync::Arc;

use turnkeep::History;
use turnkeep::adapters::postgres::Postgres;

use super::rig::SHARED;
use crate::stored::{Stores, fixture, json_at, keep, new_fixture, read_whole, tell_all};

/// The dump in `v2` has only the first part of migration 3, which was not yet released.
const UNDO_DRAFT: &str = "ALTER TABLE turnkeep_sessions DROP due_ms;
    DELETE FROM turnkeep_migrations WHERE version = 3;";

/// A dump names the schema `public`, so each test has a database of its own.
fn new_database() -> (String, Stores) {
    let name = format!("test_{}", fastrand::u64(..));
    SHARED.sql(&format!("CREATE DATABASE {name}"));
    let postgres =
        Postgres::new(&SHARED.url("").replace("/postgres?", &format!("/{name}"))).unwrap();
    let history = History::new(Arc::new(postgres.history()));
    (name, Stores { journal: Arc::new(postgres.journal()), history })
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn a_dump_of_each_version_opens_whole_and_goes_on() {
    for (version, afterwards) in [("v1", ""), ("v2", UNDO_DRAFT), ("v2-whole", "")] {
        let (folder, (database, stores)) = (fixture(version), new_database());
        SHARED.restore(&database, &std::fs::read_to_string(folder.join("postgres.sql")).unwrap());
        SHARED.restore(&database, afterwards);
        read_whole(&stores, &json_at(&folder.join("postgres.json"))).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn a_dump_made_today_reads_back_as_its_client_saw_it() {
    let ((original, written), (copy, restored)) = (new_database(), new_database());
    let told = tell_all(&written).await;
    let dump = SHARED.dump(&original);
    SHARED.restore(&copy, &dump);
    let read = read_whole(&restored, &told).await;
    if let Some(folder) = new_fixture() {
        keep(&folder.join("postgres.sql"), &dump);
        keep(&folder.join("postgres.json"), &format!("{read:#}"));
    }
}
