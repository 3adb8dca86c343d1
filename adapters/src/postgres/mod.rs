//! Sessions and execution history in a PostgreSQL database, which several hosts can share.
//!
//! Every change is one statement, so a process that is paused holds no lock.

mod appends;
mod attachments;
mod database;
mod fault;
mod history;
mod journal;
mod lanes;
mod leases;
mod listing;
mod schema;
mod seeking;
mod settings;
mod summary;
mod tls;
mod url;
mod words;

use std::fmt;
use std::sync::Arc;

use self::database::Database;
pub use self::history::PostgresHistory;
pub use self::journal::PostgresJournal;
use self::lanes::CONNECTIONS;
use self::leases::Leases;
use self::settings::Settings;
pub use self::url::UrlError;

/// A database. Its clones and its stores share their connections and their leases.
///
/// The first call of a store connects, and creates or migrates the tables.
#[derive(Clone)]
pub struct Postgres {
    settings: Arc<Settings>,
    database: Arc<Database>,
    leases: Arc<Leases>,
}

impl Postgres {
    /// The database at `postgres://user:password@host:port/database?option=value`.
    /// This does no I/O, and needs no runtime.
    pub fn new(url: &str) -> Result<Self, UrlError> {
        let settings = Arc::new(Settings::parse(url)?);
        let database = Arc::new(Database::new(Arc::clone(&settings), CONNECTIONS));
        let renewals = Arc::new(Database::new(Arc::clone(&settings), 1));
        let leases = Arc::new(Leases::new(Arc::clone(&database), renewals, settings.lease));
        Ok(Self { settings, database, leases })
    }

    /// The URL's password, decoded, to give to a redactor.
    pub fn password(&self) -> Option<&str> {
        self.settings.password.as_deref()
    }

    /// Where the database is, as `host:port/database`, with commas between several servers.
    pub fn location(&self) -> String {
        self.settings.location.clone()
    }

    /// Sets what others are told of this owner, for the sessions that it takes from now on.
    /// The process id and the machine's name are always told. Other gateways forward to a `ws://` URL.
    pub fn advertise(&self, address: &str) {
        self.leases.advertise(address);
    }

    /// The store of sessions.
    pub fn journal(&self) -> PostgresJournal {
        PostgresJournal::new(Arc::clone(&self.database), Arc::clone(&self.leases))
    }

    /// The store of execution history.
    pub fn history(&self) -> PostgresHistory {
        PostgresHistory::new(Arc::clone(&self.database))
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Postgres").field(&self.settings.location).finish()
    }
}
