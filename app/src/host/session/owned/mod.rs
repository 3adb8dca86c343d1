//! A session while this host owns it: taken, fed its inputs, and let go.

mod effects;
mod links;
mod requests;
mod setup;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::mpsc::WeakUnboundedSender;
use turnkeep_domain::machine::{Effect, Machine, TurnLog};
use turnkeep_domain::state::SessionState;
use turnkeep_ports::journal::StoreError;

use self::links::Links;
use super::Mailbox;
use super::request::{Reply, Request, answer};
use crate::host::archive::refusal;
use crate::host::clock::{Clock, sleep_until};
use crate::host::executions::{Executions, Progress};
use crate::host::link::LinkEvent;
use crate::host::restart::{check_bounds, recover_after_outage};
use crate::host::subscription::Subscribers;
use crate::host::writer::Writer;
use crate::host::{Shared, registry};
use crate::{Error, ErrorKind, Event, EventKind, OnRestart, SessionId, StopOutcome, TaskId};

pub(super) struct Owned {
    shared: Arc<Shared>,
    id: SessionId,
    address: WeakUnboundedSender<Request>,
    clock: Clock,
    machine: Machine,
    writer: Writer,
    lease_lost: BoxFuture<'static, StoreError>,
    links: Links,
    executions: Executions,
    subscribers: Subscribers,
    stoppers: Vec<Reply<StopOutcome>>,
    deleter: Option<Reply<()>>,
    /// Log lines of turns whose end could not be stored.
    unstored_logs: Vec<TurnLog>,
}

impl Owned {
    /// Acquires the session, and recovers from whatever its last owner left.
    pub async fn take(
        shared: Arc<Shared>,
        id: &SessionId,
        address: WeakUnboundedSender<Request>,
    ) -> Result<Self, Error> {
        let store = Arc::clone(&shared.archive.store);
        let lease = store.acquire(id, &shared.id).await.map_err(|error| refusal(id, error))?;
        let (fence, lease_lost) = (lease.fence(), Box::pin(lease.lost()));
        shared.registry.set_lease(id, Some(lease));
        let (state, stored) = shared.archive.fold(id).await?;
        if let Some(damage) = stored.damage.into_iter().next() {
            return Err(refusal(id, StoreError::Damaged(damage)));
        }
        check_provider(&state, &shared.route.provider)?;
        check_bounds(&state, &shared)?;

        let executions = Executions::new(Arc::clone(&shared), &state);
        executions.mark_lost(&state.running_commands()).await;

        let clock = Clock::start();
        let (route, rules) = (shared.route.clone(), shared.rules.clone());
        let mut owned = Self {
            machine: Machine::open(state, route, rules, fence, clock.now()),
            writer: Writer::new(store, id.clone(), fence),
            lease_lost,
            shared,
            id: id.clone(),
            address,
            clock,
            executions,
            links: Links::default(),
            subscribers: Subscribers::default(),
            stoppers: Vec::new(),
            deleter: None,
            unstored_logs: Vec::new(),
        };
        owned.store_recovery().await?;
        tracing::debug!(session_id = %id, %fence, "session taken");
        Ok(owned)
    }

    /// Serves `first` and all that follows, until the session is at rest, lost or unstorable.
    pub async fn serve(mut self, first: Request, mailbox: &mut Mailbox) {
        let served = self.serve_until_rest(first, mailbox).await;
        if let Err(error) = &served {
            self.abandon(error).await;
            self.note_outage(error);
        }
        registry::release(&self.shared, &self.id).await;
        tracing::debug!(session_id = %self.id, "session released");
        if let Some(reply) = self.deleter.take() {
            let deleted = self.shared.archive.delete(&self.id).await;
            if deleted.is_ok() {
                self.subscribers.publish(&Event::deleted(self.id));
            }
            answer(reply, deleted);
        }
    }

    fn note_outage(&self, error: &Error) {
        if error.kind != ErrorKind::StorageUnavailable {
            return;
        }
        self.shared
            .registry
            .note_outage(&self.id, |outage| outage.fence = Some(self.machine.fence()));
        if self.shared.rules.on_restart == OnRestart::Deliver && self.machine.has_work() {
            tokio::spawn(recover_after_outage(Arc::downgrade(&self.shared), self.id.clone()));
        }
    }

    async fn store_recovery(&mut self) -> Result<(), Error> {
        let outage = self.shared.registry.outage(&self.id).unwrap_or_default();
        if outage.was_stopped && outage.fence == Some(self.machine.fence()) {
            self.machine.stop(None, None)?;
        }
        let mut effects = self.machine.take_effects();
        effects.retain(|effect| {
            !matches!(effect, Effect::Log(log) if outage.logged_turns.contains(&log.turn_id))
        });
        self.run(effects).await?;
        self.shared.registry.end_outage(&self.id);
        Ok(())
    }

    async fn serve_until_rest(
        &mut self,
        first: Request,
        mailbox: &mut Mailbox,
    ) -> Result<(), Error> {
        self.handle(first).await?;
        loop {
            self.machine.set_watched(self.subscribers.any_left());
            self.flush().await?;
            if self.machine.is_at_rest() {
                return self.writer.finish().await;
            }
            let deadline = self.machine.next_deadline().map(|at| self.clock.instant_of(at));
            tokio::select! {
                Some(request) = mailbox.inbox.recv() => self.handle(request).await?,
                (task, event) = self.links.next() => self.hear(task, event),
                progress = self.executions.next() => self.note(progress),
                () = sleep_until(deadline) => self.machine.advance(self.clock.now()),
                error = self.writer.keep_synced() => return Err(error),
                error = &mut self.lease_lost => return Err(refusal(&self.id, error)),
            }
        }
    }

    fn hear(&mut self, task: Option<TaskId>, event: LinkEvent) {
        self.machine.set_time(self.clock.now());
        match task {
            Some(task) => self.machine.with_task(&task, |machine| event.tell(machine)),
            None => event.tell(&mut self.machine),
        }
    }

    fn note(&mut self, progress: Progress) {
        match progress {
            Progress::Printed(output) => {
                self.subscribers
                    .offer(&Event::live(self.id.clone(), EventKind::ExecutionOutput(output)));
            }
            Progress::Ended(id, finished) => {
                self.machine.set_time(self.clock.now());
                self.machine.command_ended(&id, finished);
            }
        }
    }
}

/// Whether another host may have the session by now, so that a Stop here has not stopped it.
fn is_lost(error: &Error) -> bool {
    error.kind == ErrorKind::SessionLocked
}

fn check_provider(state: &SessionState, ours: &str) -> Result<(), Error> {
    let theirs = &state.route.provider;
    // A repair can take the record that named the provider.
    if theirs == ours || theirs.is_empty() {
        return Ok(());
    }
    let detail = format!("session {} belongs to provider `{theirs}`, not `{ours}`", state.id);
    Err(Error::new(ErrorKind::ProfileMismatch, detail).with_hint("begin a new session"))
}
