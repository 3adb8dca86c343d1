//! Where sessions and the output of commands are kept.

use std::sync::Arc;

#[cfg(feature = "fs")]
use turnkeep_adapters::fs::{FileHistory, FileJournal};
#[cfg(feature = "postgres")]
use turnkeep_adapters::postgres::Postgres;
use turnkeep_ports::history::HistoryStore;
use turnkeep_ports::journal::{DueSessions, JournalStore};

use crate::config::{Home, SettingsError};
use crate::history::{History, Limits};
use crate::host::Archive;

/// A home, and the store that it names. Clones share a database's connections.
#[derive(Clone)]
pub(crate) struct Storage {
    pub home: Home,
    store: Store,
}

#[derive(Clone)]
enum Store {
    #[cfg(feature = "fs")]
    Files,
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
}

impl Storage {
    /// Nothing is read, written or connected to until it is needed.
    pub fn new(home: Home) -> Result<Self, SettingsError> {
        let store = match &home.store_url {
            #[cfg(feature = "postgres")]
            Some(url) => Postgres::new(url.trim()).map(Store::Postgres).map_err(|error| {
                SettingsError::new(format!("the store's URL is unusable: {error}"))
                    .with_hint("it looks like postgres://USER:PASSWORD@HOST:5432/DATABASE")
            }),
            #[cfg(not(feature = "postgres"))]
            Some(_) => Err(SettingsError::missing_feature("postgres", "a store's URL")),
            #[cfg(feature = "fs")]
            None => Ok(Store::Files),
            #[cfg(not(feature = "fs"))]
            None => Err(SettingsError::missing_feature("fs", "keeping sessions in files")),
        };
        store.map(|store| Self { home, store })
    }

    pub fn archive(&self) -> Archive {
        Archive::new(self.journal()).with_history(self.history(&Limits::default()))
    }

    pub fn history(&self, limits: &Limits) -> History {
        let store: Arc<dyn HistoryStore> = match self.store {
            #[cfg(feature = "fs")]
            Store::Files => Arc::new(FileHistory::new(&self.home.history)),
            #[cfg(feature = "postgres")]
            Store::Postgres(ref postgres) => Arc::new(postgres.history()),
        };
        History::new(store).limits(limits.clone())
    }

    pub(super) fn journal(&self) -> Arc<dyn JournalStore> {
        match self.store {
            #[cfg(feature = "fs")]
            Store::Files => Arc::new(FileJournal::new(&self.home.sessions)),
            #[cfg(feature = "postgres")]
            Store::Postgres(ref postgres) => Arc::new(postgres.journal()),
        }
    }

    pub(super) fn due_sessions(&self) -> Option<Arc<dyn DueSessions>> {
        #[cfg(feature = "postgres")]
        if let Store::Postgres(postgres) = &self.store {
            return Some(Arc::new(postgres.journal()));
        }
        None
    }

    /// Which database has the sessions, if one does, without a user or a password.
    pub fn database(&self) -> Option<String> {
        #[cfg(feature = "postgres")]
        if let Store::Postgres(postgres) = &self.store {
            return Some(postgres.location());
        }
        None
    }

    pub(super) fn password(&self) -> Option<&str> {
        #[cfg(feature = "postgres")]
        if let Store::Postgres(postgres) = &self.store {
            return postgres.password();
        }
        None
    }

    /// Tells the other hosts of a database where this one's sessions can be reached.
    pub fn advertise(&self, address: &str) {
        #[cfg(feature = "postgres")]
        if let Store::Postgres(postgres) = &self.store {
            postgres.advertise(address);
        }
    }
}
