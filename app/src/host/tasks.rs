//! The client API for side agents.

use super::Host;
use crate::{Error, ErrorKind, NewTask, SessionId, TaskId, TaskKind};

impl Host {
    /// Starts a side agent, at any time. Its result comes later, as an event of the session.
    pub async fn start_task(&self, session: &SessionId, task: NewTask) -> Result<TaskId, Error> {
        let shared = self.shared();
        let has_shell = shared.equipment.terminal.is_some() || !shared.route.capabilities.stateless;
        if task.kind == TaskKind::Preview && !has_shell {
            return Err(Error::new(ErrorKind::InvalidParams, "this host has no terminal"));
        }
        self.call(session, |machine| {
            let is_repeat = task.request_id.iter().any(|id| machine.state().has_task_request(id));
            match task.cwd.as_ref().map(|cwd| machine.state().origin.cwd.join(cwd)) {
                Some(cwd) if !is_repeat && !cwd.is_dir() => {
                    Err(Error::new(ErrorKind::InvalidParams, "`cwd` is not a folder"))
                }
                _ => machine.start_task(task),
            }
        })
        .await
    }

    /// Begins to end a task. Its completion event follows, unless it had already ended.
    pub async fn cancel_task(&self, session: &SessionId, task: &TaskId) -> Result<(), Error> {
        let task = task.clone();
        self.call(session, move |machine| machine.cancel_task(&task)).await
    }
}
