//! The fault-injecting wrapper: it changes nothing by itself, and each fault does as it says.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use turnkeep::adapters::memory::{MemoryHistory, MemoryJournal};
use turnkeep::{ErrorKind, Host, SubscriptionEnd, TurnStatus};
use turnkeep_ports::history::{Change, Commit, HistoryStore, Put, Scope};
use turnkeep_ports::journal::{
    Batch, Durability, JournalStore, Lease, MockJournalStore, StoreError, Summary,
};
use turnkeep_ports::provider::{Answer, Outgoing, Provider, Report, Reporter, Setup};
use turnkeep_ports::{ExecutionId, Fence, HostId, SessionId};
use turnkeep_testkit::contract::{history, journal, provider};
use turnkeep_testkit::faults::{Fault, Faulty, Operation};
use turnkeep_testkit::provider::{Call, ScriptedProvider};
use turnkeep_testkit::{history_store_contract, journal_store_contract, provider_contract};

use super::scripted;
use crate::support::client::{Client, id};

journal_store_contract!(wrapped_journal, lease_term: Duration::from_millis(20), async || {
    let store = MemoryJournal::new();
    journal::Fixture::new(Faulty::new(store.clone()), Faulty::new(store))
});

history_store_contract!(wrapped_history, async || {
    let store = MemoryHistory::new();
    history::Fixture::new(Faulty::new(store.clone()), Faulty::new(store))
});

provider_contract!(wrapped_provider, capabilities: [steer, echo, compact, approvals], async |script| {
    let inner = ScriptedProvider::new();
    scripted::follow(inner.clone(), script, |report| vec![report]);
    provider::Fixture::new(Faulty::new(inner))
});

#[tokio::test]
async fn a_failed_call_has_no_effect_and_one_whose_answer_is_lost_has() {
    let store = Faulty::new(MemoryHistory::new());
    let scope = Scope::new(SessionId::from_number(1), "/".into());
    let put = Put::new(ExecutionId::from_number(1), "{}".into(), None, Vec::new());
    let commit = Commit::new(None, "{}".into(), Change::Put(put));
    for (fault, is_stored) in [(Fault::Fail, false), (Fault::LoseAnswer, true)] {
        store.inject_once(Operation::Commit, fault);
        store.commit(&scope, commit.clone()).await.unwrap_err();
        assert_eq!(store.ledger(&scope).await.unwrap().is_some(), is_stored);
    }
    assert_eq!(store.commit(&scope, commit).await, Ok(false));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_hangs_goes_on_once_healed() {
    let store = Faulty::new(MemoryJournal::new());
    store.inject_once(Operation::List, Fault::Hang);
    assert!(store.struck().now_or_never().is_none());
    let mut list = store.list();
    tokio::time::timeout(Duration::from_secs(3600), &mut list).await.unwrap_err();
    store.struck().await;
    store.heal();
    assert_eq!(list.await, Ok(vec![]));
}

#[tokio::test(start_paused = true)]
async fn the_latest_fault_applies() {
    let (store, delay) = (Faulty::new(MemoryJournal::new()), Duration::from_secs(60));
    store.inject_everywhere(Fault::Fail);
    store.inject_once(Operation::List, Fault::Delay(delay));
    let mut list = store.list();
    tokio::time::timeout(delay / 2, &mut list).await.unwrap_err();
    assert_eq!(list.await, Ok(vec![]));
    store.list().await.unwrap_err();
}

#[tokio::test]
async fn an_ended_lease_tells_its_holder_and_frees_the_session() {
    let (store, session) = (Faulty::new(MemoryJournal::new()), SessionId::from_number(1));
    store.create(&session, "{}".into(), &Summary::default()).await.unwrap();
    let lease = store.acquire(&session, &HostId::from_number(1)).await.unwrap();
    let mut lost = lease.lost();
    assert_eq!((&mut lost).now_or_never(), None);

    store.end_leases().await.unwrap();
    assert_eq!((lost.await, lease.lost().await), (StoreError::Fenced, StoreError::Fenced));
    let batch = Batch::new(vec!["{}".into()], Durability::Written);
    assert_eq!(store.append(&session, lease.fence(), batch).await, Err(StoreError::Fenced));
    let next = store.acquire(&session, &HostId::from_number(2)).await.unwrap();
    assert_eq!(next.lost().now_or_never(), None);
}

#[tokio::test]
async fn a_lease_that_the_wrapped_store_loses_is_lost_for_its_reason() {
    let reason = || StoreError::Unavailable("out of reach".into());
    let mut inner = MockJournalStore::new();
    let lease = Lease::new(Fence::new(1), ()).lost_when(move || std::future::ready(reason()));
    inner.expect_acquire().return_once(|_, _| Ok(lease));
    let (session, host) = (SessionId::from_number(1), HostId::from_number(1));
    assert_eq!(Faulty::new(inner).acquire(&session, &host).await.unwrap().lost().await, reason());
}

#[tokio::test(start_paused = true)]
async fn a_host_whose_lease_ends_gives_up_its_turn_for_the_next_owner_to_close() {
    let (provider, store) = (ScriptedProvider::new(), Faulty::new(MemoryJournal::new()));
    let host = || Host::builder(Arc::new(provider.clone()), Arc::new(store.clone())).build();
    let mut first = Client::new(host()).await;
    first.send("a").await;
    assert!(matches!(provider.next_call().await, Call::Start(_)));
    provider.open_turn(&id("a")).await;
    first.until_states("a=accepted").await;

    store.end_leases().await.unwrap();
    assert_eq!(provider.next_call().await, Call::Kill);
    let end = loop {
        if let Err(end) = first.events.next().await {
            break end;
        }
    };
    assert!(matches!(end, SubscriptionEnd::Failed(why) if why.kind == ErrorKind::SessionLocked));
    let second = Client::open(host(), &first.session).await;
    assert_eq!(second.view.turns[0].status, TurnStatus::Interrupted);
}

#[tokio::test]
async fn a_failed_start_is_answered_as_busy_and_never_reaches_the_agent() {
    let provider = Faulty::new(ScriptedProvider::new());
    let (setup, (reporter, mut reports)) =
        (Setup::new(SessionId::from_number(1), "/".into()), Reporter::channel());
    let agent = provider.connect(setup, reporter).await.unwrap();
    provider.inject(Operation::Start, Fault::Fail);
    agent.connection.start(Outgoing::new(id("a"), "a")).await;
    assert!(matches!(reports.next().await, Some(Report::Answered(_, Answer::Busy(_)))));
    assert_eq!(provider.inner().unread_calls(), []);
}

#[tokio::test(start_paused = true)]
async fn a_start_whose_answer_is_lost_reaches_the_agent_and_leaves_the_message_unknown() {
    let provider = Faulty::new(ScriptedProvider::new());
    provider.inject_once(Operation::Start, Fault::LoseAnswer);
    let host = Host::builder(Arc::new(provider.clone()), Arc::new(MemoryJournal::new())).build();
    let mut client = Client::new(host).await;
    client.send("a").await;
    assert!(matches!(provider.inner().next_call().await, Call::Start(_)));
    while client.states() != "a=unknown" {
        let event = client.events.next().await.unwrap();
        client.view.apply(&event);
    }
}
