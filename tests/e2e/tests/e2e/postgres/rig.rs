//! What the tests against PostgreSQL share.

use std::sync::LazyLock;

use turnkeep::adapters::postgres::{Postgres, PostgresJournal};
use turnkeep_ports::SessionId;
use turnkeep_ports::journal::{Batch, Durability, JournalStore, Lease, StoreError, Summary};

use super::server::Server;

/// For the tests that leave the server as it is. They open hundreds of connections, and SCRAM
/// is slow in a debug build.
pub static SHARED: LazyLock<Server> = LazyLock::new(|| Server::checking_passwords_by("md5"));

/// An empty schema on the shared server.
pub struct Schema {
    pub name: String,
}

impl Schema {
    pub fn new() -> Self {
        let name = format!("test_{}", fastrand::u64(..));
        SHARED.sql(&format!("CREATE SCHEMA {name}"));
        Self { name }
    }

    pub fn url(&self) -> String {
        SHARED.url(&format!("options=-c%20search_path={}", self.name))
    }

    /// A store with connections and leases of its own, as another process has.
    pub fn open(&self) -> Postgres {
        Postgres::new(&self.url()).unwrap()
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        SHARED.sql(&format!("SET search_path = {}; {sql}", self.name))
    }
}

pub fn journal(url: &str) -> PostgresJournal {
    Postgres::new(url).unwrap().journal()
}

pub fn session() -> SessionId {
    "session".parse().unwrap()
}

pub fn record(word: &str) -> String {
    format!(r#"{{"word":"{word}"}}"#)
}

/// Creates [`session`] with the record `first`.
pub async fn create(store: &PostgresJournal) {
    assert_eq!(store.create(&session(), record("first"), &Summary::default()).await, Ok(true));
}

pub async fn acquire(store: &PostgresJournal, host: &str) -> Result<Lease, StoreError> {
    store.acquire(&session(), &host.parse().unwrap()).await
}

pub async fn append(store: &PostgresJournal, lease: &Lease, word: &str) -> Result<(), StoreError> {
    store
        .append(&session(), lease.fence(), Batch::new(vec![record(word)], Durability::Synced))
        .await
}

pub async fn assert_records(store: &PostgresJournal, words: &[&str]) {
    let expected: Vec<String> = words.iter().copied().map(record).collect();
    assert_eq!(store.read(&session()).await.unwrap().records, expected);
}

/// Why the first call on `url` fails.
pub async fn failure(url: &str) -> String {
    journal(url).list().await.unwrap_err().to_string()
}
