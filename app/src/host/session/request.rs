//! What a session's task is asked.

use tokio::sync::oneshot;
use turnkeep_domain::command::{Finished, Launch};
use turnkeep_domain::journal::Stamp;
use turnkeep_domain::machine::Machine;
use turnkeep_ports::provider::Handle;

use crate::host::executions::Watcher;
use crate::{Error, ExecutionId, Interrupt, Snapshot, StopOutcome, Subscription, TaskId};

pub(in crate::host) type Reply<T> = oneshot::Sender<Result<T, Error>>;

/// Calls the machine. What it returns answers the client, once told whether the effects are stored.
type Call = Box<dyn FnOnce(Result<&mut Machine, Error>) -> HeldAnswer + Send>;
type HeldAnswer = Box<dyn FnOnce(Result<(), Error>) + Send>;

pub(in crate::host) enum Request {
    Call(Call),
    Subscribe(Reply<(Snapshot, Subscription)>),
    /// Subscribes with no snapshot, after the record with this stamp.
    Join(Reply<(Stamp, Subscription)>),
    Stop(Interrupt, Reply<StopOutcome>),
    Delete(Reply<()>),
    RunForModel {
        task: Option<TaskId>,
        item: Handle,
        launch: Launch,
        watcher: Watcher,
        reply: Reply<ExecutionId>,
    },
    /// The receiver ends with the command, or at once if that is not running.
    AwaitCommand(ExecutionId, Reply<oneshot::Receiver<Finished>>),
    Unsubscribed,
    Shutdown,
}

impl Request {
    pub fn call<T: Send + 'static>(
        method: impl FnOnce(&mut Machine) -> Result<T, Error> + Send + 'static,
        reply: Reply<T>,
    ) -> Self {
        Self::Call(Box::new(|machine| {
            let result = machine.and_then(method);
            Box::new(|stored| answer(reply, stored.and(result)))
        }))
    }

    pub(super) fn refuse(self, error: Error) {
        match self {
            Self::Call(call) => call(Err(error))(Ok(())),
            Self::Subscribe(reply) => answer(reply, Err(error)),
            Self::Join(reply) => answer(reply, Err(error)),
            Self::Stop(_, reply) => answer(reply, Err(error)),
            Self::Delete(reply) => answer(reply, Err(error)),
            Self::RunForModel { reply, .. } => answer(reply, Err(error)),
            Self::AwaitCommand(_, reply) => answer(reply, Err(error)),
            Self::Unsubscribed | Self::Shutdown => {}
        }
    }
}

pub(super) fn answer<T>(reply: Reply<T>, result: Result<T, Error>) {
    // A client may stop waiting. What it asked for has happened all the same.
    let _ = reply.send(result);
}
