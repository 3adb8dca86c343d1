//! An owned session's loop: each request, report, command and deadline goes to its machine.

use tokio::sync::oneshot;
use turnkeep_domain::state::Extent;

use super::actor::{SessionActor, is_lost};
use crate::host::clock::sleep_until;
use crate::host::executions::ExecutionEvent;
use crate::host::journal::refusal;
use crate::host::link::LinkEvent;
use crate::host::params::Interrupt;
use crate::host::replaying::JoinPoint;
use crate::host::request::{Mailbox, Request, Responder, answer};
use crate::host::subscription::OnDrop;
use crate::{Error, ErrorKind, Event, EventKind, OnRestart, StopOutcome, TaskId};

/// How a host let go of a session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Released {
    /// Only a request takes it up again.
    Finally,
    /// Storage failed, and the work is to go on once it is back.
    WithWorkLeft,
}

impl SessionActor {
    /// Serves `first` and all that follows, until the session is at rest, lost or unstorable.
    pub async fn serve(mut self: Box<Self>, first: Request, mailbox: &mut Mailbox) -> Released {
        let served = self.serve_until_rest(first, mailbox).await;
        let mut released = Released::Finally;
        if let Err(error) = &served {
            Box::pin(self.abandon(error)).await;
            released = self.note_outage(error);
        }
        let waiting = self.machine.state().waiting_approval();
        self.shared.schedule.set(&self.id, waiting.and_then(|approval| approval.expires_ms));
        self.shared.release(&self.id).await;
        tracing::debug!(session_id = %self.id, "session released");
        if let Some(reply) = self.deleter.take() {
            let deleted = Box::pin(self.shared.archive.delete(&self.id)).await;
            if deleted.is_ok() {
                self.subscribers.publish(Event::deleted(self.id));
            }
            answer(reply, deleted);
        }
        released
    }

    fn note_outage(&self, error: &Error) -> Released {
        if error.kind != ErrorKind::StorageUnavailable {
            return Released::Finally;
        }
        let fence = Some(self.machine.fence());
        self.shared.registry.note_outage(&self.id, |outage| outage.fence = fence);
        match self.profile.rules.on_restart {
            // A turn that ended in the lost write is still live in the journal.
            OnRestart::Continue => Released::WithWorkLeft,
            OnRestart::Deliver if self.machine.has_work() || self.revivable_turn.is_some() => {
                Released::WithWorkLeft
            }
            _ => Released::Finally,
        }
    }

    async fn serve_until_rest(
        &mut self,
        first: Request,
        mailbox: &mut Mailbox,
    ) -> Result<(), Error> {
        Box::pin(self.on_request(first)).await?;
        loop {
            self.machine.set_watched(self.subscribers.any_left());
            self.machine.set_only_onlookers(self.subscribers.are_all_onlookers());
            self.flush().await?;
            self.answer_awaited_replies();
            if self.machine.is_at_rest() {
                self.give_up_awaited_replies();
                self.writer.finish().await?;
                Box::pin(self.leave_checkpoint()).await;
                return Ok(());
            }
            if !self.machine.state().has_live_turn() {
                Box::pin(self.tend_checkpoint()).await;
            }
            let deadline = self.machine.next_deadline().map(|at| self.clock.instant_of(at));
            // A Stop must hear how its turn ends, and kills a provider that goes on for too long.
            let reads_providers = self.executions.has_room(self.machine.is_stopping());
            tokio::select! {
                Some(request) = mailbox.inbox.recv() => Box::pin(self.on_request(request)).await?,
                (task, event) = self.links.next(), if reads_providers => self.on_provider_event(task, event),
                event = self.executions.next() => self.on_execution_event(event),
                () = sleep_until(deadline) => self.machine.advance(self.clock.now()),
                () = self.checkpoints.saved() => {}
                error = self.writer.keep_synced() => return Err(error),
                error = &mut self.lease_lost => return Err(refusal(&self.id, error)),
            }
        }
    }

    fn on_provider_event(&mut self, task: Option<TaskId>, event: LinkEvent) {
        self.machine.set_time(self.clock.now());
        match task {
            Some(task) => self.machine.with_task(&task, |machine| event.tell(machine)),
            None => event.tell(&mut self.machine),
        }
    }

    fn on_execution_event(&mut self, event: ExecutionEvent) {
        match event {
            ExecutionEvent::Printed(output) => {
                self.subscribers
                    .offer(Event::live(self.id.clone(), EventKind::ExecutionOutput(output)));
            }
            ExecutionEvent::Ended(id, finished) => {
                self.machine.set_time(self.clock.now());
                self.machine.command_ended(&id, finished);
            }
            ExecutionEvent::CaughtUp => {}
        }
    }

    /// An answer leaves only once its effects have run.
    async fn on_request(&mut self, request: Request) -> Result<(), Error> {
        if let Some(need) = request.need()
            && let Err(error) = self.load(need).await
        {
            // Nothing has changed, so the turn that runs can go on.
            request.refuse(error);
            return Ok(());
        }
        self.machine.set_time(self.clock.now());
        match request {
            Request::Call(_, call) => {
                let answer = call(Ok(&mut self.machine));
                let stored = self.flush().await;
                if stored.is_ok() {
                    self.permissions.set(self.machine.permissions());
                }
                answer(stored.clone());
                return stored;
            }
            Request::Stop(interrupt, reply) => return self.stop(&interrupt, reply).await,
            Request::AwaitReply(input, reply) => self.awaited_replies.push((input, reply)),
            Request::Subscribe(presence, reply) => {
                let events = self.subscribers.add(presence, self.on_unsubscribe());
                answer(reply, Ok((self.machine.snapshot(Extent::Recent), events)));
            }
            Request::Join(presence, reply) => {
                let events = self.subscribers.add(presence, self.on_unsubscribe());
                let cursor = self.machine.state().cursor();
                answer(
                    reply,
                    Ok((JoinPoint { cursor, marks: self.checkpoints.marks.clone() }, events)),
                );
            }
            Request::RunForModel { task, item, launch, watcher, reply } => {
                let started = self.machine.run_for_model(task, &item, launch);
                if let Ok(id) = &started {
                    self.executions.watch(id.clone(), watcher);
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
            Request::Lend(servers, reply) if servers == self.lent_servers => answer(reply, Ok(())),
            Request::Lend(servers, reply) => {
                answer(
                    reply,
                    self.machine.restart_provider().map(|()| self.lent_servers = servers),
                );
            }
            Request::Drain => self.machine.drain(),
            Request::Shutdown => self.machine.shut_down(),
            Request::Unsubscribed => {}
        }
        Ok(())
    }

    async fn stop(
        &mut self,
        interrupt: &Interrupt,
        reply: Responder<StopOutcome>,
    ) -> Result<(), Error> {
        let Interrupt { turn, fence, keeps_queue } = interrupt;
        let begun = match keeps_queue {
            true => self.machine.stop_keeping_queue(turn.as_ref(), *fence),
            false => self.machine.stop(turn.as_ref(), *fence),
        };
        let stored = match begun.transpose() {
            None => {
                self.stoppers.push(reply);
                self.flush().await
            }
            Some(outcome) => {
                let stored = self.flush().await;
                let holds = |outcome| match &stored {
                    Ok(()) => Ok(outcome),
                    Err(error) => self.shared.unstored_stop(&self.id, outcome, error),
                };
                answer(reply, outcome.and_then(holds));
                stored
            }
        };
        if stored.as_ref().is_err_and(|error| !is_lost(error)) {
            self.shared.registry.note_outage(&self.id, |outage| outage.unstored.was_stopped = true);
        }
        stored
    }

    fn on_unsubscribe(&self) -> OnDrop {
        let address = self.address.clone();
        Box::new(move || {
            if let Some(session) = address.upgrade() {
                // A session that has ended needs no telling.
                let _ = session.send(Request::Unsubscribed);
            }
        })
    }

    fn is_busy(&self) -> bool {
        let state = self.machine.state();
        let runs_more = state.waiting_approval().is_some()
            || state.has_running_tasks()
            || !state.running_commands().is_empty();
        self.machine.has_work() || runs_more || self.deleter.is_some()
    }
}
