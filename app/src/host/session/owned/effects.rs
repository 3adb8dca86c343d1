//! Runs the machine's effects: the journal first, and the rest only if that succeeded.

use std::sync::Arc;

use turnkeep_domain::machine::{Effect, LinkAction};
use turnkeep_ports::{FailureReason, ProviderError};

use super::{Owned, is_lost};
use crate::host::link::Manner;
use crate::host::session::request::answer;
use crate::host::turn_log::{self, Retained};
use crate::{Error, StopOutcome, TaskId, TurnStatus};

impl Owned {
    pub(super) async fn flush(&mut self) -> Result<(), Error> {
        let effects = self.machine.take_effects();
        self.run(effects).await
    }

    pub(super) async fn run(&mut self, effects: Vec<Effect>) -> Result<(), Error> {
        let stored = self.writer.write(&effects, self.machine.state()).await;
        for effect in effects {
            match effect {
                Effect::Log(log) if stored.is_err() => self.unstored_logs.push(log),
                _ if stored.is_err() => {}
                Effect::Store(_) | Effect::Sync => {}
                Effect::Publish(event) => self.subscribers.publish(&event),
                Effect::Provider(order) => self.order(None, order),
                Effect::TaskProvider(task, order) => self.order(Some(task), order),
                Effect::Execute { id, launch, hides_keys } => {
                    self.executions.execute(id, launch, hides_keys)
                }
                Effect::EndCommand(id) => self.executions.end(&id),
                Effect::Observe(id, observation) => self.executions.observe(id, observation).await,
                Effect::Stopped(outcome) => self.answer_stoppers(outcome),
                Effect::Log(log) => turn_log::write(&self.id, &log, Retained::Yes),
            }
        }
        if stored.is_ok() {
            self.links.keep_tasks(|task| self.machine.task_state(task).is_some());
        }
        stored
    }

    /// Ends all that runs, as storage or the lease is gone. The next owner recovers as from a crash.
    pub(super) async fn abandon(&mut self, error: &Error) {
        if is_lost(error) {
            self.executions.stop_recording();
            self.stoppers.drain(..).for_each(|reply| answer(reply, Err(error.clone())));
        }
        let (is_gone, ()) = tokio::join!(self.links.kill(), self.executions.end_all());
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

    fn order(&mut self, task: Option<TaskId>, order: LinkAction) {
        match order {
            LinkAction::Connect => {
                let setup = self.setup(task.as_ref());
                self.links.of(task).connect(Arc::clone(&self.shared.provider), setup);
            }
            LinkAction::Call(command) => self.links.of(task).send(command),
            LinkAction::Retire => self.links.of(task).end(Manner::Orderly),
            LinkAction::Kill => self.links.of(task).end(Manner::Forced),
        }
    }
}
