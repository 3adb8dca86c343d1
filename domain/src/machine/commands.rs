//! Commands: stored before they run, ended with their turn, and never run again.

use camino::Utf8PathBuf;

use super::{Effect, Machine, Observation};
use crate::client::{Error, ErrorKind, RowStatus, RunningCommand, ShellRun};
use crate::command::{End, Finished, Launch, Starter};
use crate::ids::{ExecutionId, RowId, TaskId};
use crate::journal::Entry;
use crate::limits;
use crate::provider::Handle;
use crate::state::ShellRequest;

/// What a command is run for.
pub(super) enum RunFor {
    Client,
    Row(RowId),
    Task(TaskId),
}

impl Machine {
    pub fn run_shell(&mut self, run: ShellRun) -> Result<ExecutionId, Error> {
        let commands = &self.state.commands;
        if let Some(ShellRequest(known, id)) =
            run.request_id.as_ref().and_then(|id| commands.requests.get(id))
        {
            let conflict =
                Error::new(ErrorKind::OperationConflict, "this request id ran another command");
            return if *known == run { Ok(id.clone()) } else { Err(conflict) };
        }
        let cwd = commands.shell_cwd.as_ref().unwrap_or(&self.state.origin.cwd).clone();
        let timeout = (!run.background).then_some(limits::COMMAND_TIMEOUT);
        let launch = Launch { pty: run.pty, timeout, ..Launch::new(run.command, cwd) };
        self.launch(
            launch,
            Starter::Client { request_id: run.request_id, pty: run.pty },
            RunFor::Client,
        )
    }

    /// Runs a command for the tool call `item`, unless its turn is over or being stopped.
    pub fn run_for_model(
        &mut self,
        task: Option<TaskId>,
        item: &Handle,
        launch: Launch,
    ) -> Result<ExecutionId, Error> {
        let purpose = match task {
            None => self.runnable_row(item).map(RunFor::Row),
            Some(task) => {
                let row =
                    self.side_agent(&task).and_then(|agent| agent.machine().runnable_row(item));
                row.map(|_| RunFor::Task(task))
            }
        };
        let stopped = || Error::new(ErrorKind::NotFound, "the call's turn has been stopped");
        self.launch(launch, Starter::Model, purpose.ok_or_else(stopped)?)
    }

    /// Ends a command that the host runs. One that is already over needs nothing.
    pub fn kill_command(&mut self, id: &ExecutionId) -> Result<(), Error> {
        match self.state.commands.get(id) {
            Some((RunningCommand { task_id: Some(task), .. }, Starter::Provider)) => {
                self.cancel_task(&task.clone())
            }
            Some((_, Starter::Provider)) => {
                let detail =
                    format!("{id} is run by the provider, and only a Stop of a turn ends it");
                Err(Error::new(ErrorKind::InvalidParams, detail))
            }
            Some(_) => {
                self.effects.push(Effect::EndCommand(id.clone()));
                self.run_pending();
                Ok(())
            }
            None => Err(Error::new(ErrorKind::NotFound, format!("no command {id} is running"))),
        }
    }

    /// A command that an `Execute` or an `Observe` began is over, and its output is in the history.
    pub fn command_ended(&mut self, id: &ExecutionId, finished: Finished) {
        self.record_command_end(id, finished);
        self.run_pending();
    }

    pub(super) fn record_command_end(&mut self, id: &ExecutionId, mut finished: Finished) {
        self.commands.on_ended(id);
        let Some((command, by)) = self.state.commands.get(id) else { return };
        // A call that was stopped still gets its result, so that the model knows what happened.
        let answers = command.row_id.filter(|row| {
            let row = self
                .state
                .transcript
                .rows
                .get(row)
                .filter(|row| row.status != RowStatus::Streaming);
            *by == Starter::Model
                && row.and_then(|row| row.tool.as_ref()).is_some_and(|t| t.result.is_none())
        });
        if answers.is_none() && !matches!(by, Starter::Client { .. }) {
            // The row has its own result, and the history has the output.
            finished = Finished { exit_code: finished.exit_code, ..Finished::bare(finished.end) };
        }
        self.record(Entry::CommandEnded { execution: id.clone(), finished, answers });
    }

    /// Ends the host's commands that `is_meant` picks.
    pub(super) fn end_commands(&mut self, is_meant: fn(&RunningCommand) -> bool) {
        for (command, by) in &self.state.commands.running {
            let id = &command.execution_id;
            if *by != Starter::Provider && is_meant(command) && self.commands.begin_ending(id) {
                self.effects.push(Effect::EndCommand(id.clone()));
            }
        }
    }

    /// Closes the commands of an owner that is gone. They ended with it.
    pub(super) fn lose_commands(&mut self) {
        for id in self.state.running_commands() {
            self.record_command_end(&id, Finished::bare(End::Lost));
        }
    }

    pub(super) fn on_command_began(
        &mut self,
        item: Handle,
        command: String,
        cwd: Option<Utf8PathBuf>,
    ) {
        let Some(row) = self.progress.row(&item) else { return };
        if self.commands.observed(&item).is_some() {
            return;
        }
        let cwd = cwd.unwrap_or_else(|| self.state.origin.cwd.clone());
        let launch = Launch::new(command, cwd);
        let id = self.record_command_start(&launch, Starter::Provider, RunFor::Row(row));
        self.commands.observe(item, id.clone());
        self.effects.push(Effect::Observe(id, Observation::Began(launch)));
    }

    pub(super) fn observe(&mut self, item: &Handle, observation: Observation) {
        let id = match observation {
            Observation::Output(_) => self.commands.observed(item).cloned(),
            _ => self.commands.stop_observing(item),
        };
        self.effects.extend(id.map(|id| Effect::Observe(id, observation)));
    }

    /// A provider that is gone says no more of its commands.
    pub(super) fn lose_observed(&mut self) {
        let lost = self.commands.stop_observing_all();
        self.effects.extend(lost.map(|id| Effect::Observe(id, Observation::Lost)));
    }

    fn runnable_row(&self, item: &Handle) -> Option<RowId> {
        self.progress.row(item).filter(|row| self.can_run(*row))
    }

    fn launch(
        &mut self,
        launch: Launch,
        by: Starter,
        purpose: RunFor,
    ) -> Result<ExecutionId, Error> {
        // A call that has started may run its command during a drain.
        if by != Starter::Model || self.is_leaving() {
            self.check_open()?;
        }
        if launch.command.trim().is_empty() {
            return Err(Error::new(ErrorKind::InvalidParams, "the command is blank"));
        }
        if launch.command.len() > limits::COMMAND_BYTES {
            let detail =
                format!("the command is over the limit of {} bytes", limits::COMMAND_BYTES);
            return Err(Error::new(ErrorKind::TooLarge, detail));
        }
        if self.state.commands.running.len() >= limits::RUNNING_COMMANDS {
            let detail = format!("{} commands are already running", limits::RUNNING_COMMANDS);
            return Err(Error::new(ErrorKind::SessionBusy, detail).with_hint("kill one first"));
        }
        let hides_keys = by == Starter::Model;
        let id = self.record_command_start(&launch, by, purpose);
        self.effects.push(Effect::Execute { id: id.clone(), launch, hides_keys });
        self.run_pending();
        Ok(id)
    }

    pub(super) fn record_command_start(
        &mut self,
        launch: &Launch,
        by: Starter,
        purpose: RunFor,
    ) -> ExecutionId {
        let (row_id, task_id) = match purpose {
            RunFor::Client => (None, None),
            RunFor::Row(row) => (Some(row), None),
            RunFor::Task(task) => (None, Some(task)),
        };
        let execution_id = ExecutionId::numbered(self.next_seq());
        let command = RunningCommand {
            execution_id: execution_id.clone(),
            command: launch.command.clone(),
            cwd: launch.cwd.clone(),
            background: launch.timeout.is_none(),
            row_id,
            task_id,
        };
        self.record(Entry::CommandStarted { command, by });
        execution_id
    }
}
