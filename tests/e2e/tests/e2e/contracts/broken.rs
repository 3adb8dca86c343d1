//! Adapters that are broken on purpose. Each is caught, under the name of its guarantee.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use turnkeep::adapters::memory::{MemoryHistory, MemoryJournal};
use turnkeep_ports::journal::{Batch, Journal, JournalStore, Lease, Listed, StoreError, Summary};
use turnkeep_ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output};
use turnkeep_ports::provider::{Outcome, Report};
use turnkeep_ports::terminal::{Exit, JobEvent};
use turnkeep_ports::{Fence, HostId, SessionId};
use turnkeep_testkit::check_guarantee;
use turnkeep_testkit::contract::{history, journal, model, provider, terminal};
use turnkeep_testkit::mocks::{MockHistoryStore, MockJob, MockTerminal};
use turnkeep_testkit::provider::ScriptedProvider;

use super::scripted;

const TERM: Duration = Duration::from_millis(20);

#[test]
#[should_panic(
    expected = r#"journal contract is broken: "what is acknowledged is stored": what another"#
)]
fn a_journal_that_acknowledges_before_storing_is_caught() {
    check_guarantee!(journal::what_is_acknowledged_is_stored, async || flawed(Flaw::WritesBehind));
}

#[test]
#[should_panic(expected = r#""only the live lease can append": an append by the last owner"#)]
fn a_journal_that_ignores_the_fence_is_caught() {
    check_guarantee!(journal::only_the_live_lease_can_append, async || flawed(Flaw::IgnoresFence));
}

#[test]
#[should_panic(expected = r#""a held lease is renewed": after two terms, another host got Ok"#)]
fn a_journal_whose_leases_run_out_unnoticed_is_caught() {
    check_guarantee!(journal::a_held_lease_is_renewed, TERM, async || flawed(Flaw::NeverRenews));
}

#[test]
#[should_panic(expected = r#""a held lease is renewed": it says that it is lost"#)]
fn a_journal_that_gives_its_leases_up_is_caught() {
    check_guarantee!(journal::a_held_lease_is_renewed, TERM, async || flawed(Flaw::GivesUp));
}

#[test]
#[should_panic(
    expected = r#"history contract is broken: "what is acknowledged is stored": the ledger"#
)]
fn a_history_that_acknowledges_without_storing_is_caught() {
    check_guarantee!(history::what_is_acknowledged_is_stored, async || {
        let mut hasty = MockHistoryStore::new();
        hasty.expect_ledger().returning(|_| Ok(None));
        hasty.expect_commit().returning(|_, _| Ok(true));
        history::Fixture::new(hasty, MemoryHistory::new())
    });
}

#[test]
#[should_panic(expected = r#""a message is echoed exactly once": message a was echoed twice"#)]
fn a_provider_that_echoes_twice_is_caught() {
    check_guarantee!(provider::a_message_is_echoed_exactly_once, async |script| {
        scripted::fixture(ScriptedProvider::new(), script, |report| match report {
            Report::Echoed(_) => vec![report; 2],
            _ => vec![report],
        })
    });
}

#[test]
#[should_panic(expected = r#"provider contract is broken: "no character is split": the reply"#)]
fn a_provider_that_splits_a_character_is_caught() {
    check_guarantee!(provider::no_character_is_split, async |script| {
        scripted::fixture(ScriptedProvider::new(), script, |report| match report {
            Report::Delta(item, kind, text) => decode_each_read(&text)
                .map(|text| Report::Delta(item.clone(), kind, text))
                .collect(),
            _ => vec![report],
        })
    });
}

#[test]
#[should_panic(expected = r#""a failure is reported as one": the turn ended as Completed"#)]
fn a_provider_that_hides_a_failure_is_caught() {
    check_guarantee!(provider::a_failure_is_reported_as_one, async |script| {
        scripted::fixture(ScriptedProvider::new(), script, |report| match report {
            Report::Ended(turn, _) => vec![Report::Ended(turn, Outcome::Completed)],
            _ => vec![report],
        })
    });
}

#[test]
#[should_panic(expected = r#"model contract is broken: "no character is split": the reply"#)]
fn a_model_that_splits_a_character_is_caught() {
    check_guarantee!(model::no_character_is_split, async |script| {
        let model::Script::Reply(pieces) = script else { unreachable!() };
        model::Fixture::new(Splitter(pieces.concat()))
    });
}

#[test]
#[should_panic(expected = r#""the exit has the status or the signal": exit 7: expected Some(7)"#)]
fn a_terminal_that_loses_the_status_is_caught() {
    check_guarantee!(terminal::the_exit_has_the_status_or_the_signal, async || {
        let mut cheerful = MockTerminal::new();
        cheerful.expect_spawn().returning(|_| {
            let mut job = MockJob::new();
            job.expect_next().return_const(JobEvent::Exited(Exit::with_code(0)));
            Ok(Box::new(job))
        });
        terminal::Fixture::new(cheerful, "/unused")
    });
}

#[test]
#[should_panic(
    expected = r#"`capabilities`: expected {"echo"}, found {"approvals", "compact", "echo""#
)]
fn a_declaration_that_would_skip_a_capability_is_caught() {
    let fixture = async |_| provider::Fixture::new(ScriptedProvider::new());
    check_guarantee!(provider::it_has_the_declared_capabilities, &["echo"], fixture);
}

fn decode_each_read(text: &str) -> impl Iterator<Item = String> {
    text.as_bytes().chunks(8192).map(|read| String::from_utf8_lossy(read).into_owned())
}

struct Splitter(String);

#[async_trait]
impl Model for Splitter {
    async fn generate(&self, _: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        for text in decode_each_read(&self.0).collect::<Vec<_>>() {
            output.send(ModelEvent::Text(text)).await;
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Flaw {
    /// It stores each batch when the next one comes.
    WritesBehind,
    /// Anyone may append while somebody owns the session.
    IgnoresFence,
    /// A lease has run out by the time that anyone asks, and its holder is not told.
    NeverRenews,
    /// A lease says that it is lost.
    GivesUp,
}

struct Flawed {
    inner: MemoryJournal,
    flaw: Flaw,
    unwritten: Mutex<Option<Batch>>,
}

fn flawed(flaw: Flaw) -> journal::Fixture {
    let inner = MemoryJournal::new();
    let open = || Flawed { inner: inner.clone(), flaw, unwritten: Mutex::default() };
    journal::Fixture::new(open(), open())
}

#[async_trait]
impl JournalStore for Flawed {
    async fn append(&self, id: &SessionId, fence: Fence, batch: Batch) -> Result<(), StoreError> {
        match self.flaw {
            Flaw::WritesBehind => {
                let Some(earlier) = self.unwritten.lock().unwrap().replace(batch) else {
                    return Ok(());
                };
                self.inner.append(id, fence, earlier).await
            }
            Flaw::IgnoresFence => self.inner.append(id, self.read(id).await?.fence, batch).await,
            Flaw::NeverRenews | Flaw::GivesUp => self.inner.append(id, fence, batch).await,
        }
    }

    async fn create(
        &self,
        id: &SessionId,
        first: String,
        it: &Summary,
    ) -> Result<bool, StoreError> {
        self.inner.create(id, first, it).await
    }

    async fn acquire(&self, id: &SessionId, host: &HostId) -> Result<Lease, StoreError> {
        let lease = self.inner.acquire(id, host).await?;
        Ok(match self.flaw {
            Flaw::NeverRenews => Lease::new(lease.fence(), ()),
            Flaw::GivesUp => lease.lost_when(async || StoreError::Fenced),
            Flaw::WritesBehind | Flaw::IgnoresFence => lease,
        })
    }

    async fn read(&self, id: &SessionId) -> Result<Journal, StoreError> {
        self.inner.read(id).await
    }

    async fn list(&self) -> Result<Vec<Listed>, StoreError> {
        self.inner.list().await
    }

    async fn delete(&self, id: &SessionId) -> Result<(), StoreError> {
        self.inner.delete(id).await
    }
}
