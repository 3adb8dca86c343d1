use std::sync::Arc;

use turnkeep::adapters::demo::DemoModel;
use turnkeep::{
    AgentLoop, ErrorKind, EventKind, Host, Mode, NewSession, OnRestart, Prompt, SubscriptionEnd,
    TurnStatus,
};
use turnkeep_ports::journal::JournalStore;
use turnkeep_ports::provider::{Connected, MockConnection, MockProvider, Outcome, Report};
use turnkeep_testkit::provider::{Call, ScriptedProvider};

use super::{begin_reply, builder, new_store};
use crate::support::client::{Client, id};
use crate::support::logs;

#[tokio::test(start_paused = true)]
async fn one_host_owns_a_session_and_dropping_it_counts_as_a_crash() {
    let (provider, store) = (ScriptedProvider::new(), new_store());
    let mut first = Client::new(builder(&provider, &store).build()).await;
    begin_reply(&mut first, &provider).await;
    first.send_as("b", Mode::Queue).await;
    let second = builder(&ScriptedProvider::new(), &store).build();
    assert_eq!(second.subscribe(&first.session).await.unwrap_err().kind, ErrorKind::SessionLocked);
    assert!(second.archive().transcript(&first.session).await.unwrap().running);
    second.create_session(NewSession::new()).await.unwrap();

    let Client { host, session, view, .. } = first;
    drop(host);
    let second = Client::open(second, &session).await;
    assert_eq!(second.rows(), ["User Complete: a", "Assistant Interrupted: half"]);
    assert_eq!(second.states(), "a=accepted b=rejected:undelivered");
    let stale = second.host.submit(&session, Prompt::new("c").fence(view.fence)).await;
    assert_eq!(stale.unwrap_err().kind, ErrorKind::StaleFence);
}

#[tokio::test(start_paused = true)]
async fn a_host_that_delivers_resumes_the_thread_with_the_queue() {
    let (provider, store) = (ScriptedProvider::new(), new_store());
    let mut first = Client::new(builder(&provider, &store).build()).await;
    begin_reply(&mut first, &provider).await;
    first.send_as("b", Mode::Queue).await;
    let session = first.session.clone();
    drop(first);

    let provider = ScriptedProvider::new();
    let host = builder(&provider, &store).on_restart(OnRestart::Deliver).build();
    assert!(host.archive().list().await.unwrap()[0].summary.has_queued_work);
    let _second = Client::open(host, &session).await;
    assert!(matches!(provider.next_call().await, Call::Start(sent) if sent.input_id == id("b")));
    assert_eq!(provider.setups()[0].thread, Some(format!("thread of {session}")));
}

#[tokio::test(start_paused = true)]
async fn shutdown_interrupts_syncs_ends_the_provider_and_unlocks() {
    let (provider, store) = (ScriptedProvider::new(), new_store());
    let mut client = Client::new(builder(&provider, &store).build()).await;
    let turn = begin_reply(&mut client, &provider).await;
    tokio::join!(client.host.shutdown(), async {
        assert_eq!(provider.next_call().await, Call::Interrupt(turn.clone()));
        provider.report(Report::Ended(turn, Outcome::Interrupted)).await;
    });
    assert_eq!(provider.unread_calls(), [Call::Close]);
    assert_eq!(client.turn_end().await.status, TurnStatus::Interrupted);
    assert_eq!(client.events.next().await, Err(SubscriptionEnd::Closed));
    assert!(client.host.submit(&client.session, Prompt::new("b")).await.is_err());

    let next = Client::open(builder(&provider, &store).build(), &client.session).await;
    store.inner().lose_unsynced();
    let stored = next.host.archive().transcript(&client.session).await.unwrap();
    assert_eq!(stored.messages, client.view.messages);
}

#[tokio::test(start_paused = true)]
async fn a_turn_outlives_its_client_and_then_the_session_is_let_go() {
    let (provider, store) = (ScriptedProvider::new(), new_store());
    let mut client = Client::new(builder(&provider, &store).build()).await;
    let turn = begin_reply(&mut client, &provider).await;
    drop(client.events);
    provider.report(Report::Ended(turn, Outcome::Completed)).await;
    assert_eq!(provider.next_call().await, Call::Close);
    // A paused clock moves only when every task has come to rest.
    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);

    let (again, _) = client.host.subscribe(&client.session).await.unwrap();
    assert_eq!((again.fence, again.turns[0].status), (client.view.fence, TurnStatus::Complete));
}

#[tokio::test(start_paused = true)]
async fn a_request_id_creates_one_session() {
    let host = builder(&ScriptedProvider::new(), &new_store()).build();
    let new = || NewSession::new().request_id("job".parse().unwrap()).title("Job");
    let (first, second) = tokio::join!(host.create_session(new()), host.create_session(new()));
    assert_eq!(first.unwrap().0, second.unwrap().0);
    let other = host.create_session(new().title("Other")).await;
    assert_eq!(other.unwrap_err().kind, ErrorKind::OperationConflict);
    let nowhere = host.create_session(NewSession::new().cwd("no/such/folder")).await;
    assert_eq!(nowhere.unwrap_err().kind, ErrorKind::InvalidParams);
    assert_eq!(host.archive().list().await.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_session_opens_under_no_other_provider() {
    let store = new_store();
    let session = Client::new(builder(&ScriptedProvider::new(), &store).build()).await.session;
    let other = Host::builder(Arc::new(AgentLoop::new("demo", DemoModel::new())), store).build();
    assert_eq!(other.subscribe(&session).await.unwrap_err().kind, ErrorKind::ProfileMismatch);
}

#[tokio::test(start_paused = true)]
async fn only_an_idle_session_is_deleted() {
    let (provider, store) = (ScriptedProvider::new(), new_store());
    let mut client = Client::new(builder(&provider, &store).build()).await;
    let turn = begin_reply(&mut client, &provider).await;
    assert_eq!(client.host.delete(&client.session).await.unwrap_err().kind, ErrorKind::SessionBusy);
    provider.report(Report::Ended(turn, Outcome::Completed)).await;
    client.turn_end().await;
    client.host.delete(&client.session).await.unwrap();
    assert!(matches!(client.next().await, EventKind::SessionDeleted { .. }));
    assert_eq!(client.host.subscribe(&client.session).await.unwrap_err().kind, ErrorKind::NotFound);
}

#[tokio::test(start_paused = true)]
async fn a_providers_panic_ends_that_turn_only() {
    logs::capture();
    let mut provider = MockProvider::new();
    provider.expect_name().return_const("panicky");
    provider.expect_capabilities().returning(Default::default);
    provider.expect_connect().times(2).returning(|_, reporter| {
        let mut connection = MockConnection::new();
        connection.expect_start().returning(move |_| {
            let _still_connected = &reporter;
            panic!("out of order")
        });
        Ok(Connected::new(connection))
    });
    let mut client = Client::new(Host::builder(Arc::new(provider), new_store()).build()).await;
    client.ask("a").await;
    client.ask("b").await;
    assert_eq!(client.states(), "a=unknown b=unknown");
    let line =
        r#"status=error error_retained=true failure_reason=internal cause="panic: out of order""#;
    assert_eq!(logs::finished_turns(), [line, line]);
}

#[tokio::test(start_paused = true)]
async fn a_queue_behind_a_dead_owners_lease_is_delivered_once_that_runs_out() {
    let (provider, store) = (ScriptedProvider::new(), new_store());
    let mut client = Client::new(builder(&provider, &store).build()).await;
    begin_reply(&mut client, &provider).await;
    client.send_as("b", Mode::Queue).await;
    let session = client.session.clone();
    drop(client);
    let lease = store.acquire(&session, &"dead".parse().unwrap()).await.unwrap();

    let provider = ScriptedProvider::new();
    let host = builder(&provider, &store).on_restart(OnRestart::Deliver).build();
    host.recover_queued().await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    assert_eq!(provider.unread_calls(), []);
    drop(lease);
    assert!(
        matches!(provider.next_call().await, Call::Start(sent) if sent.input_id.as_str() == "b")
    );
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_its_living_owner_settles_is_not_taken_up_afterwards() {
    let (provider, store) = (ScriptedProvider::new(), new_store());
    let mut client = Client::new(builder(&provider, &store).build()).await;
    begin_reply(&mut client, &provider).await;
    client.send_as("b", Mode::Queue).await;
    let other = builder(&ScriptedProvider::new(), &store).on_restart(OnRestart::Deliver).build();
    other.recover_queued().await.unwrap();
    client.host.cancel(&client.session, &id("b")).await.unwrap();
    client.host.shutdown().await;

    tokio::time::sleep(std::time::Duration::from_secs(60)).await;
    assert_eq!(store.read(&client.session).await.unwrap().fence, client.view.fence);
}
