//! The contract of [`DueSessions`].

#[doc(hidden)]
pub mod checks;

use std::sync::Arc;

use turnkeep_ports::journal::{DueSessions, JournalStore};

/// Gives a store's [`DueSessions`] a test for each guarantee. See [`contract`](crate::contract).
///
/// ```ignore
/// due_sessions_contract!(my_store, async || Fixture::new(open().await, open().await));
/// ```
#[macro_export]
macro_rules! due_sessions_contract {
    ($(#[$($attribute:tt)*])* $name:ident, $fixture:expr $(,)?) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            $crate::__contract_tests! { [$(#[$($attribute)*])*] due $fixture;
                a_session_is_due_from_the_time_in_its_latest_summary
                an_owned_or_deleted_session_is_not_due
            }
        }
    };
}

/// A store, and what finds its due sessions. It may hold other sessions, and be in use by other tests.
pub struct Fixture {
    store: Arc<dyn JournalStore>,
    finder: Arc<dyn DueSessions>,
}

impl Fixture {
    /// Open each by itself, as two processes would.
    pub fn new(store: impl JournalStore + 'static, finder: impl DueSessions + 'static) -> Self {
        Self { store: Arc::new(store), finder: Arc::new(finder) }
    }
}
