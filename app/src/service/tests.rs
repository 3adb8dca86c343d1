//! The order of one connection's requests, against a real host.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use turnkeep_ports::HostId;
use turnkeep_ports::journal::{Batch, Journal, JournalStore, Lease, Listed, StoreError, Summary};
use turnkeep_testkit::provider::ScriptedProvider;

use super::connection::ServiceConnection;
use super::context::{Context, Handler, MethodResult};
use super::shared::{Defaults, Policy, Service};
use crate::host::{Host, NewSession};
use crate::protocol::AccessScope;
use crate::protocol::methods::{About, Handling, Method, SubmitPrompt};
use crate::protocol::params::SubmitParams;
use crate::{Fence, Receipt, SessionId};

/// A send whose handler has something to wait for before it turns to the host.
enum SubmitAfterWaiting {}

impl Method for SubmitAfterWaiting {
    const NAME: &'static str = "test.submit";
    const ABOUT: About = SubmitPrompt::ABOUT;
    const SCOPE: Option<AccessScope> = SubmitPrompt::SCOPE;
    const HANDLING: Handling = SubmitPrompt::HANDLING;
    type Params = SubmitParams;
    type Result = Receipt;

    fn session(params: &SubmitParams) -> Option<&SessionId> {
        SubmitPrompt::session(params)
    }
}

impl Handler for SubmitAfterWaiting {
    async fn handle(cx: &mut Context, params: SubmitParams) -> MethodResult<Self> {
        tokio::task::yield_now().await;
        SubmitPrompt::handle(cx, params).await
    }
}

/// A store for one session and one host.
#[derive(Default)]
struct OneJournal(Mutex<Vec<String>>);

#[async_trait]
impl JournalStore for OneJournal {
    async fn create(&self, _: &SessionId, first: String, _: &Summary) -> Result<bool, StoreError> {
        self.0.lock().unwrap().push(first);
        Ok(true)
    }

    async fn acquire(&self, _: &SessionId, _: &HostId) -> Result<Lease, StoreError> {
        Ok(Lease::new(Fence::new(1), ()))
    }

    async fn append(&self, _: &SessionId, _: Fence, batch: Batch) -> Result<(), StoreError> {
        self.0.lock().unwrap().extend(batch.records);
        Ok(())
    }

    async fn read(&self, _: &SessionId) -> Result<Journal, StoreError> {
        Ok(Journal::new(self.0.lock().unwrap().clone(), Fence::new(1), true))
    }

    async fn list(&self) -> Result<Vec<Listed>, StoreError> {
        Ok(Vec::new())
    }

    async fn delete(&self, _: &SessionId) -> Result<(), StoreError> {
        Err(StoreError::locked("the test"))
    }
}

pub struct Rig {
    host: Host,
    pub connection: ServiceConnection,
    pub session: SessionId,
}

impl Rig {
    pub async fn new() -> Self {
        let (provider, store) = (ScriptedProvider::new(), OneJournal::default());
        let host = Host::builder(Arc::new(provider), Arc::new(store)).build();
        let session = host.create_session(NewSession::new()).await.unwrap().0.session_id;
        let service = Service::new(host.clone(), Defaults::default(), Policy::default());
        Self { host, connection: ServiceConnection::local(service), session }
    }

    fn message(&self, id: &str) -> SubmitParams {
        SubmitParams {
            session_id: self.session.clone(),
            text: Some("Hello".to_owned()),
            attachments: None,
            schema: None,
            input_id: Some(id.parse().unwrap()),
            mode: None,
            fence: None,
        }
    }

    async fn stored_ids(&self) -> Vec<String> {
        let stored = self.host.archive().transcript(&self.session).await.unwrap().submissions;
        stored.iter().map(|receipt| receipt.input_id.to_string()).collect()
    }
}

#[tokio::test]
async fn sends_keep_their_order_when_a_handler_awaits_first() {
    let rig = Rig::new().await;
    let first = rig.connection.call::<SubmitAfterWaiting>(None, rig.message("first"));
    let second = rig.connection.call::<SubmitPrompt>(None, rig.message("second"));
    tokio::try_join!(first, second).unwrap();
    assert_eq!(rig.stored_ids().await, ["first", "second"]);
}

#[tokio::test]
async fn sends_keep_their_order_when_they_are_polled_backwards() {
    let (rig, ids) = (Rig::new().await, ["first", "second", "third"]);
    let sends = ids.map(|id| rig.connection.call::<SubmitPrompt>(None, rig.message(id)));
    try_join_all(sends.into_iter().rev()).await.unwrap();
    assert_eq!(rig.stored_ids().await, ids);
}
