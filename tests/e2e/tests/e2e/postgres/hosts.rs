//! A library host whose session was taken from it.

use std::sync::Arc;

use turnkeep::{ErrorKind, Host, Interrupt, Mode};
use turnkeep_ports::journal::JournalStore;
use turnkeep_testkit::provider::{Call, ScriptedProvider};

use super::rig::Schema;
use crate::support::client::Client;

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
async fn a_stop_at_the_old_owner_ends_its_provider_and_is_not_reported_as_done() {
    let (schema, provider) = (Schema::new(), ScriptedProvider::new());
    let host = Host::builder(Arc::new(provider.clone()), Arc::new(schema.open().journal())).build();
    let client = Client::new(host).await;
    client.send("One").await;
    assert!(matches!(provider.next_call().await, Call::Start(_)));
    client.send_as("Two", Mode::Queue).await;

    schema.sql("UPDATE turnkeep_sessions SET expires_at = now()");
    let new = schema.open().journal();
    let _lease = new.acquire(&client.session, &"new".parse().unwrap()).await.unwrap();
    let stopped = client.host.interrupt(&client.session, Interrupt::new()).await;
    assert_eq!(stopped.unwrap_err().kind, ErrorKind::SessionLocked);
    assert_eq!(provider.next_call().await, Call::Kill);
}
