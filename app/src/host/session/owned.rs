//! A session while this host owns it: inputs go to the state machine, and its effects are run.

use std::sync::Arc;

use tokio::sync::mpsc::WeakUnboundedSender;
use tokio::sync::oneshot;
use turnkeep_domain::machine::{Effect, Machine, TurnLog};
use turnkeep_domain::state::{Extent, SessionState, events_after};
use turnkeep_ports::journal::StoreError;
use turnkeep_ports::provider::Setup;
use turnkeep_ports::{FailureReason, ProviderError};

use super::Mailbox;
use super::request::{Reply, Request, answer};
use crate::host::archive::refusal;
use crate::host::clock::{Clock, sleep_until};
use crate::host::executions::{Executions, Progress};
use crate::host::link::{Link, LinkEvent, Manner};
use crate::host::subscription::Subscribers;
use crate::host::turn_log::{self, Retained};
use crate::host::writer::Writer;
use crate::host::{Shared, tools};
use crate::{
    Cursor, Error, ErrorKind, Event, EventKind, Interrupt, Resumed, SessionId, StopOutcome,
    TurnStatus,
};

pub(super) struct Owned {
    shared: Arc<Shared>,
    id: SessionId,
    address: WeakUnboundedSender<Request>,
    clock: Clock,
    machine: Machine,
    writer: Writer,
    link: Link,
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
        let fence = lease.fence();
        shared.registry.set_lease(id, Some(lease));
        let stored = shared.archive.read(id).await?;
        if let Some(damage) = stored.damage.into_iter().next() {
            return Err(refusal(id, StoreError::Damaged(damage)));
        }
        let state = SessionState::fold(id.clone(), &stored.records);
        check_provider(&state, &shared.route.provider)?;

        let executions = Executions::new(Arc::clone(&shared), &state);
        executions.mark_lost(&state.running_commands()).await;

        let clock = Clock::start();
        let (route, rules) = (shared.route.clone(), shared.rules.clone());
        let mut owned = Self {
            machine: Machine::open(state, route, rules, fence, clock.now()),
            writer: Writer::new(store, id.clone(), fence),
            shared,
            id: id.clone(),
            address,
            clock,
            executions,
            link: Link::default(),
            subscribers: Subscribers::default(),
            stoppers: Vec::new(),
            deleter: None,
            unstored_logs: Vec::new(),
        };
        owned.store_recovery().await?;
        tracing::debug!(session_id = %id, %fence, "session taken");
        Ok(owned)
    }

    /// Serves `first` and all that follows, until the session is at rest or cannot be stored.
    pub async fn serve(mut self, first: Request, mailbox: &mut Mailbox) {
        let served = self.serve_until_rest(first, mailbox).await;
        if let Err(error) = &served {
            self.abandon(error).await;
        }
        self.shared.registry.set_lease(&self.id, None);
        tracing::debug!(session_id = %self.id, "session released");
        if let Some(reply) = self.deleter.take() {
            let deleted = self.shared.archive.delete(&self.id).await;
            if deleted.is_ok() {
                self.subscribers.publish(&Event::live(self.id, EventKind::SessionDeleted {}));
            }
            answer(reply, deleted);
        }
    }

    async fn store_recovery(&mut self) -> Result<(), Error> {
        let outage = self.shared.registry.outage(&self.id).unwrap_or_default();
        if outage.was_stopped {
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
                event = self.link.next() => self.hear(event),
                progress = self.executions.next() => self.note(progress),
                () = sleep_until(deadline) => self.machine.advance(self.clock.now()),
                error = self.writer.keep_synced() => return Err(error),
            }
        }
    }

    async fn handle(&mut self, request: Request) -> Result<(), Error> {
        self.machine.set_time(self.clock.now());
        match request {
            Request::Call(call) => {
                let answer = call(Ok(&mut self.machine));
                let stored = self.flush().await;
                answer(stored.clone());
                return stored;
            }
            Request::Stop(interrupt, reply) => return self.stop(&interrupt, reply).await,
            Request::Subscribe(reply) => {
                let events = self.subscribers.add(Vec::new(), self.address.clone());
                answer(reply, Ok((self.machine.snapshot(Extent::Recent), events)));
            }
            Request::Resume(cursor, reply) => answer(reply, self.resume(cursor).await),
            Request::RunForModel { item, launch, waiter, reply } => {
                let started = self.machine.run_for_model(&item, launch);
                if let Ok(id) = &started {
                    self.executions.wait_for(id.clone(), waiter);
                }
                self.flush().await?;
                answer(reply, started);
            }
            Request::AwaitCommand(id, reply) => {
                let (waiter, end) = oneshot::channel();
                if self.machine.state().running_commands().contains(&id) {
                    self.executions.wait_for(id, waiter);
                }
                answer(reply, Ok(end));
            }
            Request::Delete(reply) if self.is_busy() => {
                let busy = Error::new(ErrorKind::SessionBusy, "the session still has work");
                answer(reply, Err(busy.with_hint("stop it first")));
            }
            Request::Delete(reply) => {
                self.deleter = Some(reply);
                self.machine.shut_down();
            }
            Request::Shutdown => self.machine.shut_down(),
            Request::Unsubscribed => {}
        }
        Ok(())
    }

    async fn stop(
        &mut self,
        interrupt: &Interrupt,
        reply: Reply<StopOutcome>,
    ) -> Result<(), Error> {
        let stored = match self.machine.stop(interrupt.turn.as_ref(), interrupt.fence).transpose() {
            None => {
                self.stoppers.push(reply);
                self.flush().await
            }
            Some(outcome) => {
                let stored = self.flush().await;
                answer(reply, outcome);
                stored
            }
        };
        stored.inspect_err(|_| {
            self.shared.registry.note_outage(&self.id, |outage| outage.was_stopped = true);
        })
    }

    async fn resume(&mut self, cursor: Cursor) -> Result<Resumed, Error> {
        let stored = self.shared.archive.read(&self.id).await?;
        let replay = events_after(self.id.clone(), &stored.records, cursor);
        let snapshot = replay.is_none().then(|| self.machine.snapshot(Extent::Recent));
        let events = self.subscribers.add(replay.unwrap_or_default(), self.address.clone());
        Ok(Resumed { snapshot, events })
    }

    fn hear(&mut self, event: LinkEvent) {
        self.machine.set_time(self.clock.now());
        match event {
            LinkEvent::Connected { thread, found } => self.machine.connected(thread, &found),
            LinkEvent::ConnectFailed(error) => self.machine.connect_failed(&error),
            LinkEvent::Reports(reports) => reports.into_iter().for_each(|r| self.machine.report(r)),
            LinkEvent::Disconnected { confirmed } => self.machine.disconnected(confirmed),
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

    fn is_busy(&self) -> bool {
        let has_commands = !self.machine.state().running_commands().is_empty();
        self.machine.has_work() || has_commands || self.deleter.is_some()
    }

    async fn flush(&mut self) -> Result<(), Error> {
        let effects = self.machine.take_effects();
        self.run(effects).await
    }

    async fn run(&mut self, effects: Vec<Effect>) -> Result<(), Error> {
        let stored = self.writer.write(&effects, self.machine.state()).await;
        for effect in effects {
            match effect {
                Effect::Log(log) if stored.is_err() => self.unstored_logs.push(log),
                _ if stored.is_err() => {}
                Effect::Store(_) | Effect::Sync => {}
                Effect::Publish(event) => self.subscribers.publish(&event),
                Effect::Connect => {
                    self.link.connect(Arc::clone(&self.shared.provider), self.setup())
                }
                Effect::Command(command) => self.link.send(command),
                Effect::Retire => self.link.end(Manner::Orderly),
                Effect::Kill => self.link.end(Manner::Forced),
                Effect::Execute { id, launch, hides_keys } => {
                    self.executions.execute(id, launch, hides_keys)
                }
                Effect::EndCommand(id) => self.executions.end(&id),
                Effect::Observe(id, observation) => self.executions.observe(id, observation),
                Effect::Stopped(outcome) => self.answer_stoppers(outcome),
                Effect::Log(log) => turn_log::write(&self.id, &log, Retained::Yes),
            }
        }
        stored
    }

    /// Storage failed: the provider and the commands are ended, and the next owner recovers as after a crash.
    async fn abandon(&mut self, error: &Error) {
        let (is_gone, ()) = tokio::join!(self.link.kill(), self.executions.end_all());
        let failure = ProviderError::new(FailureReason::StorageUnavailable, &error.detail)
            .redact(&self.shared.rules.redactor, []);
        tracing::warn!(session_id = %self.id, %failure, "the session could not be stored");
        self.unstored_logs.extend(self.machine.unfinished_turn(failure.clone()));
        for mut log in std::mem::take(&mut self.unstored_logs) {
            log.status = TurnStatus::Error;
            log.failure.get_or_insert_with(|| failure.clone());
            turn_log::write(&self.id, &log, Retained::No);
            self.shared
                .registry
                .note_outage(&self.id, |outage| outage.logged_turns.push(log.turn_id));
        }
        self.answer_stoppers(if is_gone {
            StopOutcome::Killed
        } else {
            StopOutcome::KillUnconfirmed
        });
        self.subscribers.fail(error);
    }

    fn answer_stoppers(&mut self, outcome: StopOutcome) {
        self.stoppers.drain(..).for_each(|reply| answer(reply, Ok(outcome)));
    }

    fn setup(&self) -> Setup {
        let state = self.machine.state();
        let mut setup = Setup::new(self.id.clone(), state.origin.cwd.clone());
        setup.model = state.model.clone();
        setup.instructions = self.shared.rules.instructions.clone();
        let toolsets = state.origin.toolsets.as_deref();
        setup.tools =
            tools::for_session(&self.shared, toolsets, self.executions.scope(), &self.address);
        setup.thread = state.thread.clone();
        setup.has_history = state.has_history();
        setup.unknown = state.unknown_inputs();
        setup
    }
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
