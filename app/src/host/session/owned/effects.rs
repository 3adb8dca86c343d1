//! Runs the machine's effects: the journal first, and the rest only if that succeeded.

use std::sync::Arc;

use turnkeep_domain::machine::Effect;
use turnkeep_ports::provider::Setup;
use turnkeep_ports::{FailureReason, ProviderError};

use super::Owned;
use crate::host::link::Manner;
use crate::host::session::request::answer;
use crate::host::tools;
use crate::host::turn_log::{self, Retained};
use crate::{Error, StopOutcome, TurnStatus};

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

    /// Storage failed, so everything that runs is ended. The next owner recovers as after a crash.
    pub(super) async fn abandon(&mut self, error: &Error) {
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
