//! The host and its client API. Each owned session has one task, which runs its state machine.

mod archive;
mod builder;
mod clock;
mod executions;
mod link;
mod registry;
mod requests;
mod restart;
#[cfg(feature = "gateway")]
mod served;
mod session;
mod subscription;
mod tasks;
mod tools;
mod turn_log;
mod writer;

use std::fmt;
use std::sync::Arc;

pub use archive::{Archive, SessionInfo};
pub use builder::HostBuilder;
#[cfg(feature = "gateway")]
pub(crate) use clock::unix_ms;
pub use requests::{Interrupt, NewSession, Resumed};
pub use subscription::{Subscription, SubscriptionEnd};
use tokio::sync::oneshot;
use turnkeep_domain::journal::Route;
use turnkeep_domain::machine::{Machine, Rules};
use turnkeep_domain::state::events_after;
use turnkeep_ports::HostId;
use turnkeep_ports::journal::JournalStore;
use turnkeep_ports::provider::Provider;

use self::registry::Registry;
use self::session::{Reply, Request};
use self::tools::Equipment;
use crate::{
    ApprovalId, Cursor, Decision, Error, ErrorKind, ExecutionId, Failure, InputId, Prompt, Receipt,
    Resolution, SessionChanges, SessionId, Settlement, ShellRun, Snapshot, StopOutcome, TurnId,
};

/// Owns sessions, stores all that happens in them, and drives their provider.
///
/// Clones share one host, whose methods need a Tokio runtime. It owns a session only while that
/// has work or a subscriber. End it with [`shutdown`](Self::shutdown): dropping the last clone
/// counts as a crash.
#[derive(Clone)]
pub struct Host(Arc<CrashOnDrop>);

/// What a host's session tasks share. They must not keep the host itself alive.
struct Shared {
    id: HostId,
    provider: Arc<dyn Provider>,
    archive: Archive,
    route: Route,
    bounds: restart::Bounds,
    rules: Rules,
    equipment: Equipment,
    registry: Registry,
}

struct CrashOnDrop(Arc<Shared>);

impl Host {
    /// Begins a host. A provider and a journal store are all that it needs.
    pub fn builder(provider: Arc<dyn Provider>, store: Arc<dyn JournalStore>) -> HostBuilder {
        HostBuilder::new(provider, store)
    }

    /// The stored sessions, to list and read without owning them.
    pub fn archive(&self) -> &Archive {
        &self.shared().archive
    }

    /// Creates a session and subscribes to it. A known `request_id` gives its earlier session.
    pub async fn create_session(&self, new: NewSession) -> Result<(Snapshot, Subscription), Error> {
        let id = self.archive().create(&new, self.shared().route.clone()).await?;
        self.subscribe(&id).await
    }

    /// Gives a snapshot of a session, and the events after it.
    pub async fn subscribe(&self, session: &SessionId) -> Result<(Snapshot, Subscription), Error> {
        self.ask(session, Request::Subscribe).await
    }

    /// Gives the events after `cursor`, or a snapshot if the journal cannot honour that cursor.
    pub async fn resume(&self, session: &SessionId, cursor: Cursor) -> Result<Resumed, Error> {
        let (joined_at, events) = self.ask(session, Request::Join).await?;
        // Read here and not in the session's task, where it would hold up the turn and a Stop.
        let mut records = Vec::new();
        self.archive().read(session, |record| records.push(record)).await?;
        records.retain(|record| record.stamp.seq <= joined_at.seq);
        if let Some(replay) = events_after(session.clone(), &records, cursor) {
            return Ok(Resumed { snapshot: None, events: events.after(replay) });
        }
        let (snapshot, events) = self.subscribe(session).await?;
        Ok(Resumed { snapshot: Some(snapshot), events })
    }

    /// Stores a message for delivery. Once this returns a receipt, the message survives a crash.
    pub async fn submit(&self, session: &SessionId, prompt: Prompt) -> Result<Receipt, Error> {
        let input = prompt.input_id.clone().unwrap_or_else(|| InputId::from_number(random_id()));
        self.call(session, |machine| machine.submit(input, prompt)).await
    }

    /// Withdraws a queued message. The receipt shows whether that came in time.
    pub async fn cancel(&self, session: &SessionId, input: &InputId) -> Result<Receipt, Error> {
        let input = input.clone();
        self.call(session, move |machine| machine.cancel(&input)).await
    }

    /// Resends or dismisses an unknown message, once. It stays unknown.
    pub async fn resolve(
        &self,
        session: &SessionId,
        input: &InputId,
        resolution: Resolution,
    ) -> Result<Receipt, Error> {
        let input = input.clone();
        self.call(session, move |machine| machine.resolve(&input, resolution)).await
    }

    /// Stop: withdraws everything queued and ends the running turn. It works without storage.
    pub async fn interrupt(
        &self,
        session: &SessionId,
        interrupt: Interrupt,
    ) -> Result<StopOutcome, Error> {
        self.ask(session, |reply| Request::Stop(interrupt, reply)).await
    }

    /// Begins a turn that compacts an idle session's context.
    pub async fn compact(&self, session: &SessionId) -> Result<TurnId, Error> {
        self.call(session, Machine::compact).await
    }

    /// Answers an approval or a question, and gives the answer that won: the first.
    pub async fn respond(
        &self,
        session: &SessionId,
        approval: &ApprovalId,
        decision: Decision,
    ) -> Result<Settlement, Error> {
        let approval = approval.clone();
        self.call(session, move |machine| machine.respond(&approval, decision)).await
    }

    /// Runs a client's own command, without approval. Its outcome joins the session's next message.
    pub async fn run_shell(
        &self,
        session: &SessionId,
        run: ShellRun,
    ) -> Result<ExecutionId, Error> {
        if self.shared().equipment.terminal.is_none() {
            return Err(Error::new(ErrorKind::InvalidParams, "this host has no terminal"));
        }
        self.call(session, |machine| machine.run_shell(run)).await
    }

    /// Begins to end a running command. An `execution.exit` event follows.
    pub async fn kill_execution(&self, session: &SessionId, id: &ExecutionId) -> Result<(), Error> {
        let id = id.clone();
        self.call(session, move |machine| machine.kill_command(&id)).await
    }

    /// Changes a session's title or model.
    pub async fn update(&self, session: &SessionId, changes: SessionChanges) -> Result<(), Error> {
        self.call(session, |machine| machine.update(changes)).await
    }

    /// Removes a session that has no work, and no running command or task.
    pub async fn delete(&self, session: &SessionId) -> Result<(), Error> {
        self.ask(session, Request::Delete).await
    }

    /// The models that the provider offers.
    pub async fn models(&self) -> Result<Vec<String>, Failure> {
        let Shared { provider, rules, .. } = &**self.shared();
        provider.models().await.map_err(|error| error.redact(&rules.redactor, []))
    }

    /// Interrupts every turn, syncs, ends the providers and commands, and unlocks. Later requests are refused.
    pub async fn shutdown(&self) {
        for finished in self.shared().registry.close() {
            // The sender is dropped, never used, once its session is released.
            let _ = finished.await;
        }
    }

    async fn call<T: Send + 'static>(
        &self,
        session: &SessionId,
        method: impl FnOnce(&mut Machine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(session, |reply| Request::call(method, reply)).await
    }

    async fn ask<T>(
        &self,
        session: &SessionId,
        request: impl FnOnce(Reply<T>) -> Request,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        registry::send(self.shared(), session, request(reply))?;
        answer.await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::StorageUnavailable, "the session's store panicked"))
        })
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("id", &self.shared().id).finish_non_exhaustive()
    }
}

impl Drop for CrashOnDrop {
    fn drop(&mut self) {
        self.0.registry.crash();
    }
}

/// 64 random bits: short enough to type, and ample for one store.
fn random_id() -> u128 {
    // Each half of a UUID has a few fixed bits, in different places.
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    u128::from(high ^ low)
}
