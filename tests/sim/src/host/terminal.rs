//! The commands that a session runs or records. They end with its host.

use std::collections::BTreeMap;

use turnkeep_domain::command::{End, Finished, Launch};
use turnkeep_domain::ids::{ExecutionId, TaskId};
use turnkeep_domain::machine::Observation;
use turnkeep_domain::provider::Handle;

use crate::coverage::{Fault, Situation};
use crate::env::Env;
use crate::world::World;

/// The commands of one ownership of the session.
#[derive(Default)]
pub struct Terminal {
    /// When and how each will end. A provider's command is here once the provider has said so.
    ends: BTreeMap<ExecutionId, (u64, End)>,
    /// The tool call that waits for each, and whose provider made it.
    callers: BTreeMap<ExecutionId, (Option<TaskId>, Handle)>,
}

impl Terminal {
    /// When the next command ends.
    pub fn due(&self) -> Option<u64> {
        self.ends.values().map(|(at, _)| *at).min()
    }

    /// Starts a command.
    pub fn execute(&mut self, id: ExecutionId, env: &mut Env) {
        let end = match env.strikes(Fault::FailedSpawn) {
            true => (env.now, End::NotStarted),
            false => (env.within_unless(env.config.provider_pace, Fault::SlowCommand), End::Exited),
        };
        self.ends.insert(id, end);
    }

    /// Tells a command to end. It may still finish by itself first.
    pub fn end(&mut self, id: &ExecutionId, env: &mut Env) {
        let stops_at = env.within(env.config.latency);
        if let Some(end) = self.ends.get_mut(id).filter(|(at, _)| *at > stops_at) {
            *end = (stops_at, End::Stopped);
        }
    }

    /// Records what a provider says of its own command.
    pub fn observe(&mut self, id: ExecutionId, observation: &Observation, env: &mut Env) {
        let end = match observation {
            Observation::Began(_) | Observation::Output(_) => return,
            Observation::Exited { .. } => End::Exited,
            Observation::Lost => End::Lost,
        };
        self.ends.insert(id, (env.within(3), end));
    }
}

impl World {
    /// The `terminal` tool, which waits for its command unless that runs in the background.
    pub(super) fn run_for_model(&mut self, task: Option<TaskId>, call: Handle, launch: Launch) {
        let is_awaited = launch.timeout.is_some();
        let started = self.ask(|machine| machine.run_for_model(task.clone(), &call, launch));
        self.env.count_if(started.is_none(), Situation::LateCommandRefused);
        match (started.filter(|_| is_awaited), &mut self.host.session) {
            (Some(id), Some(session)) => {
                session.terminal.callers.insert(id, (task, call));
            }
            _ => self.providers.of(task.as_ref()).answer_call(call, &mut self.env),
        }
    }

    /// Tells the machine, and any call that waits, of a command whose end has come.
    pub(super) fn finish_command(&mut self) {
        let Some(terminal) = self.host.session.as_mut().map(|it| &mut it.terminal) else {
            return;
        };
        let ended = terminal.ends.extract_if(.., |_, (at, _)| *at <= self.env.now).next();
        let Some((id, (_, end))) = ended else { return };
        self.env.note("terminal", || format!("{id} is over: {end:?}"));
        if let Some((task, call)) = terminal.callers.remove(&id) {
            self.providers.of(task.as_ref()).answer_call(call, &mut self.env);
        }
        self.input(|machine| machine.command_ended(&id, Finished::bare(end)));
        self.oracle.command_over(id, end);
    }
}
