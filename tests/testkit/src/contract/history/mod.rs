//! The contract of a [`HistoryStore`].

#[doc(hidden)]
pub mod checks;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use turnkeep_ports::history::{Change, Chunk, Commit, HistoryStore, Put, Scope, Span};

use super::run::{Checked, ensure, fresh_session};

/// Gives a history store a test for each guarantee. See [`contract`](crate::contract).
///
/// ```ignore
/// history_store_contract!(my_store, async || Fixture::new(open().await, open().await));
/// ```
#[macro_export]
macro_rules! history_store_contract {
    ($(#[$($attribute:tt)*])* $name:ident, $fixture:expr $(,)?) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            $crate::__contract_tests! { [$(#[$($attribute)*])*] history $fixture;
                what_is_acknowledged_is_stored
                a_commit_on_another_ledger_changes_nothing
                of_racing_commits_exactly_one_is_applied
                looking_creates_nothing
                a_read_gives_exactly_the_bytes_of_its_span
                a_read_of_missing_bytes_fails
                kept_bytes_keep_their_offsets
                a_list_has_the_latest_metadata_of_each_record
                ids_and_scopes_are_any_text
                retaining_removes_every_other_record
                retaining_nothing_removes_the_scope
                deleting_a_session_removes_its_scopes_and_no_others
            }
        }
    };
}

/// Two handles on one storage. It may hold other scopes, and be in use by other tests.
pub struct Fixture {
    first: Arc<dyn HistoryStore>,
    second: Arc<dyn HistoryStore>,
    kept: Vec<Box<dyn Any>>,
}

impl Fixture {
    /// Open each handle by itself, as two processes would, so that they share no cache.
    pub fn new(first: impl HistoryStore + 'static, second: impl HistoryStore + 'static) -> Self {
        Self { first: Arc::new(first), second: Arc::new(second), kept: Vec::new() }
    }

    /// Keeps `guard`, such as a temporary folder, until the test is over.
    #[must_use]
    pub fn keeping(mut self, guard: impl Any) -> Self {
        self.kept.push(Box::new(guard));
        self
    }

    /// Commits through the first handle, and gives the new ledger.
    async fn commit(&self, scope: &Scope, change: Change) -> Checked<String> {
        let ledger = fresh_ledger();
        let commit = Commit::new(self.first.ledger(scope).await?, ledger.clone(), change);
        let was_applied = self.first.commit(scope, commit).await?;
        ensure(was_applied, "a commit on the current ledger was not applied")?;
        Ok(ledger)
    }

    async fn read(&self, scope: &Scope, id: &str, span: Span) -> Checked<Vec<u8>> {
        Ok(self.second.read(scope, &id.parse()?, span).await?)
    }

    async fn sorted_list(&self, scope: &Scope) -> Checked<Vec<String>> {
        let mut list = self.second.list(scope).await?;
        list.sort();
        Ok(list)
    }

    async fn times_listed(&self, scope: &Scope) -> Checked<usize> {
        Ok(self.second.scopes().await?.iter().filter(|listed| *listed == scope).count())
    }
}

fn fresh_scope() -> Scope {
    Scope::new(fresh_session(), "/workspace".into())
}

fn fresh_ledger() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    json(&NEXT.fetch_add(1, Ordering::Relaxed).to_string())
}

/// Spaced and ordered so that a store which parses it gives back something else.
fn json(text: &str) -> String {
    format!(r#"{{"z": {}, "a":"\u0000🦀"}}"#, serde_json::Value::from(text))
}

/// A record whose payload 1 is `text`, and whose metadata names that.
fn put(id: &str, text: &str) -> Checked<Change> {
    let chunk = Chunk::new(1, 0, text.into());
    Ok(Change::Put(Put::new(id.parse()?, json(text), Some(chunk), vec![whole(text)])))
}

fn whole(text: &str) -> Span {
    Span::new(1, 0..text.len() as u64)
}
