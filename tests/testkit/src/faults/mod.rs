//! Makes any journal store, history store or provider fail, hang or lose its answers.
//!
//! ```ignore
//! let store = Faulty::new(MemoryJournal::new());
//! let host = Host::builder(provider, Arc::new(store.clone())).build();
//! store.inject_once(Operation::Append, Fault::LoseAnswer);
//! ```

mod plan;
mod provider;
mod stores;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use turnkeep_ports::journal::Durability;

use self::plan::Plan;

/// Implements the same port as what it wraps, and passes calls on until a fault is injected.
/// Clones are the same wrapper.
pub struct Faulty<T> {
    inner: Arc<T>,
    plan: Plan,
}

/// What goes wrong with a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It is not passed on, and fails. A message is answered as busy, and a decision vanishes.
    Fail,
    /// It is passed on, and fails all the same. A connection reports an exit, and nothing after.
    LoseAnswer,
    /// It waits for [`Faulty::heal`], and is then passed on.
    Hang,
    /// It is passed on after this long, on tokio's clock.
    Delay(Duration),
}

/// A method of a port, by its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// `JournalStore::create`.
    Create,
    /// `JournalStore::acquire`.
    Acquire,
    /// `JournalStore::append`.
    Append,
    /// `JournalStore::sync`.
    Sync,
    /// `JournalStore::release`.
    Release,
    /// `JournalStore::delete`.
    Delete,
    /// `JournalStore::repair`.
    Repair,
    /// `read`, of either store.
    Read,
    /// `list`, of either store.
    List,
    /// `HistoryStore::commit`.
    Commit,
    /// `HistoryStore::ledger`.
    Ledger,
    /// `HistoryStore::metadata`.
    Metadata,
    /// `HistoryStore::scopes`.
    Scopes,
    /// `HistoryStore::delete_session`.
    DeleteSession,
    /// `Provider::connect`.
    Connect,
    /// `Provider::models`.
    Models,
    /// `Connection::start`.
    Start,
    /// `Connection::interrupt`.
    Interrupt,
    /// `Connection::steer`.
    Steer,
    /// `Connection::respond`.
    Respond,
    /// `Connection::compact`.
    Compact,
    /// `Connection::decide`.
    Decide,
    /// `Connection::close`.
    Close,
    /// `Connection::kill`.
    Kill,
}

/// A write that was asked of a journal store.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Write {
    /// An append of this many records.
    Append(Durability, usize),
    /// A sync.
    Sync,
}

impl<T> Faulty<T> {
    /// A wrapper with no faults yet.
    pub fn new(inner: T) -> Self {
        Self { inner: Arc::new(inner), plan: Plan::default() }
    }

    /// What it wraps, which no fault touches.
    pub fn inner(&self) -> &T {
        &self.inner
    }

    /// Makes every call of `operation` go wrong. Where several faults apply, the latest does.
    pub fn inject(&self, operation: Operation, fault: Fault) {
        self.plan.add(Some(operation), fault, false);
    }

    /// Makes the next call of `operation` go wrong.
    pub fn inject_once(&self, operation: Operation, fault: Fault) {
        self.plan.add(Some(operation), fault, true);
    }

    /// Makes every call go wrong, as in an outage.
    pub fn inject_everywhere(&self, fault: Fault) {
        self.plan.add(None, fault, false);
    }

    /// Removes every fault, and lets the calls that hang go on.
    pub fn heal(&self) {
        self.plan.heal();
    }

    /// Waits until a call has met a fault, since the wrapper was made or last healed.
    pub async fn struck(&self) {
        self.plan.struck().await;
    }
}

impl<T> Clone for Faulty<T> {
    fn clone(&self) -> Self {
        Self { inner: Arc::clone(&self.inner), plan: self.plan.clone() }
    }
}

impl<T> fmt::Debug for Faulty<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Faulty").finish_non_exhaustive()
    }
}
