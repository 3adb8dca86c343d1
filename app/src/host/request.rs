//! What a session's task is asked.

use tokio::sync::{mpsc, oneshot};
use turnkeep_domain::command::{Finished, Launch};
use turnkeep_domain::machine::Machine;
use turnkeep_ports::mcp::McpServer;
use turnkeep_ports::provider::Handle;

use super::loading::Need;
use super::params::Interrupt;
use super::replaying::JoinPoint;
use super::subscription::{Presence, Subscription};
use crate::tools::CommandWatcher;
use crate::{Error, ExecutionId, InputId, Reply, ReplyError, Snapshot, StopOutcome, TaskId};

pub(super) struct Mailbox {
    pub inbox: mpsc::UnboundedReceiver<Request>,
    pub address: mpsc::WeakUnboundedSender<Request>,
}

pub(super) type Responder<T> = oneshot::Sender<Result<T, Error>>;

pub(super) type ReplyResponder = Responder<Result<Reply, ReplyError>>;

/// Calls the machine. What it returns answers the client, once told whether the effects are stored.
type MachineCall = Box<dyn FnOnce(Result<&mut Machine, Error>) -> HeldAnswer + Send>;
type HeldAnswer = Box<dyn FnOnce(Result<(), Error>) + Send>;

pub(super) enum Request {
    Call(Need, MachineCall),
    Subscribe(Presence, Responder<(Snapshot, Subscription)>),
    /// Subscribes with no snapshot.
    Join(Presence, Responder<(JoinPoint, Subscription)>),
    /// Answered once the message is settled, and its turn has ended.
    AwaitReply(InputId, ReplyResponder),
    Stop(Interrupt, Responder<StopOutcome>),
    Delete(Responder<()>),
    /// Gives the session these servers too, for as long as it stays open here.
    #[cfg_attr(not(feature = "gateway"), expect(dead_code, reason = "only a gateway is lent any"))]
    Lend(Vec<McpServer>, Responder<()>),
    RunForModel {
        task: Option<TaskId>,
        item: Handle,
        launch: Launch,
        watcher: CommandWatcher,
        reply: Responder<ExecutionId>,
    },
    /// The receiver ends with the command, or at once if that is not running.
    AwaitCommand(ExecutionId, Responder<oneshot::Receiver<Finished>>),
    Unsubscribed,
    Drain,
    Shutdown,
}

impl Request {
    pub fn call<T: Send + 'static>(
        need: Need,
        method: impl FnOnce(&mut Machine) -> Result<T, Error> + Send + 'static,
        reply: Responder<T>,
    ) -> Self {
        let call: MachineCall = Box::new(|machine| {
            let result = machine.and_then(method);
            Box::new(|stored| answer(reply, stored.and(result)))
        });
        Self::Call(need, call)
    }

    /// What must be in memory before it is served. A Stop needs nothing, so it waits for no read.
    pub fn need(&self) -> Option<Need> {
        match self {
            Self::Call(need, _) => Some(need.clone()),
            Self::AwaitReply(input, _) => Some(Need::RECENT.and_id(Some(input))),
            _ => None,
        }
    }

    pub fn refuse(self, error: Error) {
        match self {
            Self::Call(_, call) => call(Err(error))(Ok(())),
            Self::Subscribe(_, reply) => answer(reply, Err(error)),
            Self::Join(_, reply) => answer(reply, Err(error)),
            Self::AwaitReply(_, reply) => answer(reply, Err(error)),
            Self::Stop(_, reply) => answer(reply, Err(error)),
            Self::Delete(reply) | Self::Lend(_, reply) => answer(reply, Err(error)),
            Self::RunForModel { reply, .. } => answer(reply, Err(error)),
            Self::AwaitCommand(_, reply) => answer(reply, Err(error)),
            Self::Unsubscribed | Self::Drain | Self::Shutdown => {}
        }
    }
}

pub(super) fn answer<T>(reply: Responder<T>, result: Result<T, Error>) {
    // A client may stop waiting. What it asked for has happened all the same.
    let _ = reply.send(result);
}
