//! A session while this host owns it: how it is taken, and how its machine's effects are run.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::mpsc::WeakUnboundedSender;
use turnkeep_domain::machine::{Effect, LinkAction, Machine, TurnLog};
use turnkeep_ports::journal::StoreError;
use turnkeep_ports::mcp::McpServer;
use turnkeep_ports::{FailureReason, ProviderError};

use super::checkpoints::Checkpoints;
use super::setup::{SharedPermissions, provider_setup};
use crate::host::attachments::Files;
use crate::host::clock::Clock;
use crate::host::executions::Executions;
use crate::host::journal::{Writer, refusal};
use crate::host::link::{Links, Manner};
use crate::host::loading::Need;
use crate::host::metrics::StorageCall;
use crate::host::profile::Profile;
use crate::host::request::{ReplyResponder, Request, Responder, answer};
use crate::host::shared::Shared;
use crate::host::subscription::Subscribers;
use crate::host::turn_log::{self, Retained};
use crate::host::turn_spans::TurnSpans;
use crate::host::workload::Work;
use crate::{
    Error, ErrorKind, InputId, OnRestart, ReplyError, SessionId, StopOutcome, TaskId, TurnId,
    TurnStatus, Usage,
};

pub(super) struct SessionActor {
    pub shared: Arc<Shared>,
    pub profile: Arc<Profile>,
    pub id: SessionId,
    pub address: WeakUnboundedSender<Request>,
    pub clock: Clock,
    pub machine: Machine,
    pub writer: Writer,
    pub checkpoints: Checkpoints,
    pub lease_lost: BoxFuture<'static, StoreError>,
    pub links: Links,
    pub executions: Executions,
    pub subscribers: Subscribers,
    pub stoppers: Vec<Responder<StopOutcome>>,
    pub awaited_replies: Vec<(InputId, ReplyResponder)>,
    pub deleter: Option<Responder<()>>,
    /// The turn that the journal, as last written, would let another owner take up.
    pub revivable_turn: Option<TurnId>,
    /// Log lines of turns whose end could not be stored.
    unstored_logs: Vec<TurnLog>,
    /// What the registry was last told.
    work: Work,
    /// The session's tokens, as far as the metrics have them.
    counted: Usage,
    spans: TurnSpans,
    pub permissions: SharedPermissions,
    /// A client's own. They are never stored, since they hold credentials and start programs.
    pub lent_servers: Vec<McpServer>,
}

impl SessionActor {
    /// Acquires the session, and recovers from whatever its last owner left.
    pub async fn take(
        shared: Arc<Shared>,
        id: &SessionId,
        address: WeakUnboundedSender<Request>,
        need: Need,
    ) -> Result<Box<Self>, Error> {
        let store = Arc::clone(&shared.archive.store);
        let lease = store.acquire(id, &shared.id).await.map_err(|error| refusal(id, error))?;
        let (fence, lease_lost) = (lease.fence(), Box::pin(lease.lost()));
        shared.registry.set_lease(id, Some(lease));
        let (checkpoints, state) =
            Checkpoints::of(shared.load(id, &need.for_owner()).await?, &shared);
        let profile = Arc::clone(shared.profiles.of(&state));
        profile.check_route(&state)?;
        shared.registry.set_standing(id, profile.standing_of(&state));

        let executions = Executions::new(Arc::clone(&profile), shared.archive.history(), &state);
        executions.mark_lost(&state.running_commands()).await;

        let clock = Clock::start();
        let (route, rules) = (profile.route.clone(), profile.rules.clone());
        let outage = shared.registry.outage(id).unwrap_or_default();
        let own_outage = (outage.fence == Some(fence)).then_some(&outage.unstored);
        let mut actor = Box::new(Self {
            counted: state.spending.total().usage,
            machine: Machine::open(state, route, rules, (fence, clock.now()), own_outage),
            writer: Writer::new(store, id.clone(), fence),
            checkpoints,
            lease_lost,
            shared,
            profile,
            id: id.clone(),
            address,
            clock,
            executions,
            links: Links::default(),
            subscribers: Subscribers::default(),
            stoppers: Vec::new(),
            awaited_replies: Vec::new(),
            deleter: None,
            revivable_turn: None,
            unstored_logs: Vec::new(),
            work: Work::default(),
            spans: TurnSpans::default(),
            permissions: SharedPermissions::default(),
            lent_servers: Vec::new(),
        });
        actor.store_recovery(&outage.logged_turns).await?;
        tracing::debug!(session_id = %id, %fence, "session taken");
        Ok(actor)
    }

    async fn store_recovery(&mut self, logged_turns: &[TurnId]) -> Result<(), Error> {
        let mut effects = self.machine.take_effects();
        effects.retain(
            |effect| !matches!(effect, Effect::Log(log) if logged_turns.contains(&log.turn_id)),
        );
        self.run(effects).await?;
        self.shared.registry.end_outage(&self.id);
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<(), Error> {
        let effects = self.machine.take_effects();
        self.run(effects).await
    }

    /// Runs the journal's effects first, and the rest only if those succeeded.
    async fn run(&mut self, effects: Vec<Effect>) -> Result<(), Error> {
        let is_synced = effects.contains(&Effect::Sync);
        let call = if is_synced { StorageCall::Sync } else { StorageCall::Append };
        let writes = effects.iter().any(|effect| matches!(effect, Effect::Store(_)));
        let timer = writes.then(|| self.shared.metrics.time(call));
        let stored = self.writer.write(&effects, self.machine.state()).await;
        drop(timer);
        if is_synced || stored.is_err() {
            self.shared.health.note_write(&stored);
        }
        if stored.as_ref().is_err_and(|error| !is_lost(error)) {
            // Any part of the write may have been stored.
            self.revivable_turn = self.revivable_turn.take().or(self.machine.revivable_turn());
            self.shared.registry.note_outage(&self.id, |outage| {
                outage.unstored.note_failed(&effects);
                outage.revivable_turn =
                    self.revivable_turn.clone().or(outage.revivable_turn.take());
            });
        } else if !effects.is_empty() {
            self.revivable_turn = self.machine.revivable_turn();
        }
        // Before the events, so that a client that sees a turn end finds its place free.
        self.report_work();
        for effect in effects {
            match effect {
                Effect::Log(log) if stored.is_err() => self.unstored_logs.push(log),
                _ if stored.is_err() => {}
                Effect::Store(_) | Effect::Sync => {}
                Effect::Publish(event) => self.subscribers.publish(event),
                Effect::Provider(action) => self.act_on_link(None, action),
                Effect::TaskProvider(task, action) => self.act_on_link(Some(task), action),
                Effect::Execute { id, launch, hides_keys } => {
                    self.executions.execute(id, launch, hides_keys)
                }
                Effect::EndCommand(id) => self.executions.end(&id),
                Effect::Observe(id, observation) => self.executions.observe(id, observation),
                Effect::Stopped(outcome) => self.answer_stoppers(outcome),
                Effect::Log(log) => self.log_turn(&log, Retained::Yes),
            }
        }
        if stored.is_ok() {
            self.links.keep_tasks(|task| self.machine.task_state(task).is_some());
        }
        stored
    }

    /// Ends all that runs, as storage or the lease is gone. The next owner recovers as from a crash.
    pub async fn abandon(&mut self, error: &Error) {
        if is_lost(error) {
            self.executions.stop_recording();
            self.stoppers.drain(..).for_each(|reply| answer(reply, Err(error.clone())));
        }
        let (is_gone, ()) = tokio::join!(self.links.kill(), self.executions.end_all());
        let failure = ProviderError::new(FailureReason::StorageUnavailable, &error.detail)
            .redact(&self.profile.rules.redactor, []);
        tracing::warn!(session_id = %self.id, %failure, "the session could not be stored");
        self.unstored_logs.extend(self.machine.unfinished_turn(failure.clone()));
        // A turn that will go on gets its line when it ends.
        if self.profile.rules.on_restart == OnRestart::Continue {
            self.unstored_logs.clear();
        }
        for mut log in std::mem::take(&mut self.unstored_logs) {
            if log.failure.is_none() {
                (log.status, log.failure) = (TurnStatus::Interrupted, Some(failure.clone()));
            }
            self.log_turn(&log, Retained::No);
            self.shared
                .registry
                .note_outage(&self.id, |outage| outage.logged_turns.push(log.turn_id));
        }
        let outcome = if is_gone { StopOutcome::Killed } else { StopOutcome::KillUnconfirmed };
        if !is_lost(error) {
            self.shared.registry.note_outage(&self.id, |outage| {
                outage.revivable_turn.clone_from(&self.revivable_turn);
                outage.unstored.was_stopped |= !self.stoppers.is_empty();
            });
        }
        let stopped = self.shared.unstored_stop(&self.id, outcome, error);
        self.stoppers.drain(..).for_each(|reply| answer(reply, stopped.clone()));
        self.subscribers.fail(error);
        self.awaited_replies.drain(..).for_each(|(_, reply)| answer(reply, Err(error.clone())));
    }

    /// Call this only when all that the machine has recorded is stored.
    pub fn answer_awaited_replies(&mut self) {
        for (input, reply) in std::mem::take(&mut self.awaited_replies) {
            match self.machine.state().reply_to(&input) {
                Some(outcome) => answer(reply, Ok(outcome)),
                None if reply.is_closed() => {}
                None => self.awaited_replies.push((input, reply)),
            }
        }
    }

    /// The session is at rest, so no reply that is still awaited will come from this owner.
    pub fn give_up_awaited_replies(&mut self) {
        let outcome = match self.machine.state().waiting_approval() {
            Some(approval) => Ok(Err(ReplyError::Waiting(Box::new(approval.clone())))),
            None => Err(Error::new(ErrorKind::SessionLocked, "the host has shut down")),
        };
        self.awaited_replies.drain(..).for_each(|(_, reply)| answer(reply, outcome.clone()));
    }

    fn report_work(&mut self) {
        let (work, state) = (Work::of(&self.machine), self.machine.state());
        if std::mem::replace(&mut self.work, work) != work {
            self.shared.registry.set_work(&self.id, state.origin.owner.as_ref(), work);
        }
        let total = state.spending.total().usage;
        let earlier = std::mem::replace(&mut self.counted, total);
        if earlier != total {
            self.shared.metrics.count_tokens(self.profile.name(), total.minus(earlier));
        }
    }

    fn log_turn(&mut self, log: &TurnLog, retained: Retained) {
        self.spans.end(log);
        self.shared.metrics.count_turn(self.profile.name(), log);
        turn_log::write(self.machine.state(), log, retained);
    }

    fn answer_stoppers(&mut self, outcome: StopOutcome) {
        self.stoppers.drain(..).for_each(|reply| answer(reply, Ok(outcome)));
    }

    fn act_on_link(&mut self, task: Option<TaskId>, action: LinkAction) {
        match action {
            LinkAction::Connect => {
                let (profile, history) = (&self.profile, self.shared.archive.history());
                let way_back = (&self.address, &self.permissions);
                let mut setup = provider_setup(
                    profile,
                    history,
                    &self.machine,
                    way_back,
                    task.as_ref(),
                    &self.lent_servers,
                );
                let (archive, session) = (self.shared.archive.clone(), self.id.clone());
                setup.files = Some(Arc::new(Files { archive, session }));
                self.links.of(task).connect(Arc::clone(&profile.provider), setup);
            }
            LinkAction::Call(call) => {
                let span = self.spans.of(task.as_ref(), &call, self.machine.state());
                self.links.of(task).send(call, span);
            }
            LinkAction::Retire => self.links.of(task).end(Manner::Orderly),
            LinkAction::Kill => self.links.of(task).end(Manner::Forced),
        }
    }
}

/// Whether another host may have the session by now, so that a Stop here has not stopped it.
pub(super) fn is_lost(error: &Error) -> bool {
    error.kind == ErrorKind::SessionLocked
}
