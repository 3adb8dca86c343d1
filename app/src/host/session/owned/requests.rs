//! Requests to an owned session. An answer leaves only once its effects have run.

use tokio::sync::oneshot;
use turnkeep_domain::state::Extent;

use super::{Owned, is_lost};
use crate::host::session::request::{Reply, Request, answer};
use crate::{Error, ErrorKind, Interrupt, StopOutcome};

impl Owned {
    pub(super) async fn handle(&mut self, request: Request) -> Result<(), Error> {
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
                let events = self.subscribers.add(self.address.clone());
                answer(reply, Ok((self.machine.snapshot(Extent::Recent), events)));
            }
            Request::Join(reply) => {
                let events = self.subscribers.add(self.address.clone());
                answer(reply, Ok((self.machine.state().latest, events)));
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
                let refused = stored.clone().err().filter(is_lost);
                answer(reply, refused.map_or(outcome, Err));
                stored
            }
        };
        if stored.as_ref().is_err_and(|error| !is_lost(error)) {
            self.shared.registry.note_outage(&self.id, |outage| outage.was_stopped = true);
        }
        stored
    }

    fn is_busy(&self) -> bool {
        let state = self.machine.state();
        let runs_more = state.has_running_tasks() || !state.running_commands().is_empty();
        self.machine.has_work() || runs_more || self.deleter.is_some()
    }
}
