//! Side agents as their session sees them: started, cancelled, and stored when they end.

use std::time::Duration;

use super::side::Side;
use super::{Effect, Machine, TurnLog};
use crate::client::{Error, ErrorKind, NewTask, TaskKind, TaskResult, TurnStatus};
use crate::command::Starter;
use crate::ids::TaskId;
use crate::journal::Entry;
use crate::limits;
use crate::state::SessionState;

impl Machine {
    pub fn start_task(&mut self, request: NewTask) -> Result<TaskId, Error> {
        let earlier = request.request_id.as_ref().and_then(|id| self.state.tasks.requests.get(id));
        if let Some((known, id)) = earlier {
            let conflict =
                Error::new(ErrorKind::OperationConflict, "this request id began another task");
            return if *known == request { Ok(id.clone()) } else { Err(conflict) };
        }
        request.check()?;
        self.check_open()?;
        if self.state.tasks.running().count() >= limits::RUNNING_TASKS {
            let detail = format!("{} tasks are already running", limits::RUNNING_TASKS);
            return Err(Error::new(ErrorKind::QueueFull, detail)
                .with_hint("wait for one to end, or cancel one"));
        }
        let prefix = match request.kind {
            TaskKind::Background => "bg",
            TaskKind::Btw => "btw",
            TaskKind::Preview => "preview",
        };
        let task = TaskId::numbered(prefix, self.next_seq());
        let side = Side::begin(self, task.clone(), &request)?;
        if request.kind == TaskKind::Preview {
            self.release_server(&request.prompt);
        }
        self.sides.push(side);
        self.record(Entry::TaskStarted { task: task.clone(), request });
        Ok(task)
    }

    /// Begins to end a task, and a server that its provider still runs. One that is over needs nothing.
    pub fn cancel_task(&mut self, id: &TaskId) -> Result<(), Error> {
        if self.state.tasks.get(id).is_none() {
            return Err(Error::new(ErrorKind::NotFound, format!("there is no task `{id}`")));
        }
        self.sides.iter_mut().filter(|side| side.id == *id).for_each(Side::cancel);
        Ok(())
    }

    /// Gives a side agent's machine an input from its provider.
    pub fn with_task(&mut self, id: &TaskId, input: impl FnOnce(&mut Self)) {
        if let Some(side) = self.sides.iter_mut().find(|side| side.id == *id) {
            input(&mut side.machine);
        }
    }

    /// A side agent's kind and its own state, for as long as it may need a provider.
    pub fn task_state(&self, id: &TaskId) -> Option<(TaskKind, &SessionState)> {
        self.side(id).map(|side| (side.kind, side.machine.state()))
    }

    pub(super) fn side(&self, id: &TaskId) -> Option<&Side> {
        self.sides.iter().find(|side| side.id == *id)
    }

    pub(super) fn end_task(&mut self, result: TaskResult, duration: Duration) {
        let task = result.task_id.clone();
        self.close_approvals(Some(&task));
        for (command, by) in &self.state.commands.running {
            if command.task_id.as_ref() == Some(&task)
                && *by == Starter::Model
                && !command.background
            {
                self.effects.push(Effect::EndCommand(command.execution_id.clone()));
            }
        }
        let status = result.status.unwrap_or(TurnStatus::Complete);
        let log =
            TurnLog { turn_id: task.into(), status, duration, failure: result.failure.clone() };
        self.record(Entry::TaskEnded(result));
        self.effects.push(Effect::Log(log));
    }

    /// Closes the tasks of an owner that is gone. None is run again.
    pub(super) fn lose_tasks(&mut self) {
        let lost: Vec<TaskId> = self.state.tasks.running().map(|t| t.task_id.clone()).collect();
        for task_id in lost {
            let (status, failure) = (Some(TurnStatus::Interrupted), Some(self.restart_failure()));
            let result =
                TaskResult { task_id, text: String::new(), question: None, status, failure };
            self.end_task(result, Duration::ZERO);
        }
    }

    /// A server in an earlier agent's sandbox is out of the next one's reach, and holds its port.
    fn release_server(&mut self, url: &str) {
        for side in self.sides.iter_mut().filter(|side| side.has_reported) {
            if self.state.tasks.get(&side.id).is_some_and(|task| task.prompt == url) {
                side.cancel();
            }
        }
    }
}
