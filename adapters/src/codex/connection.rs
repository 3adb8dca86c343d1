//! The task that owns one Codex process, and the host's handle on it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use turnkeep_ports::ProviderError;
use turnkeep_ports::process::Process;
use turnkeep_ports::provider::{
    Connection, Conversation, Decision, Handle, Outgoing, Report, Reporter,
};

use super::errors::NAME;
use super::thread::Thread;
use crate::rpc::{kill, sleep_until};

/// How long Codex gets to save its state and exit by itself.
const CLOSE_WAIT: Duration = Duration::from_secs(2);

type Order = Box<dyn FnOnce(&mut Thread) + Send>;

pub(super) struct CodexConnection {
    orders: mpsc::UnboundedSender<Order>,
    process: Arc<dyn Process>,
    _task: JoinSet<()>,
}

impl CodexConnection {
    pub fn run(thread: Thread, reporter: Reporter) -> Self {
        let (orders, queue) = mpsc::unbounded_channel();
        let process = Arc::clone(&thread.peer.process);
        let mut task = JoinSet::new();
        task.spawn(relay(thread, queue, reporter));
        Self { orders, process, _task: task }
    }

    fn order(&self, order: impl FnOnce(&mut Thread) + Send + 'static) {
        // If the task has ended, the host is about to read of the exit.
        let _ = self.orders.send(Box::new(order));
    }
}

#[async_trait]
impl Connection for CodexConnection {
    async fn start(&self, message: Outgoing) {
        self.order(|thread| thread.start(message));
    }

    async fn interrupt(&self, turn: Handle) {
        self.order(|thread| thread.interrupt(turn));
    }

    async fn steer(&self, turn: Handle, message: Outgoing) {
        self.order(move |thread| thread.steer(&turn, message));
    }

    async fn compact(&self, _conversation: Option<Conversation>) {
        self.order(Thread::compact);
    }

    async fn decide(&self, request: Handle, decision: Decision) {
        self.order(move |thread| thread.decide(&request, &decision));
    }

    async fn close(&self) -> Result<(), ProviderError> {
        self.order(|thread| thread.peer.hang_up());
        close(&*self.process).await
    }

    async fn kill(&self) -> Result<(), ProviderError> {
        kill(&*self.process).await
    }
}

/// Waits for a Codex whose stdin is closed to exit, and kills one that does not.
pub(super) async fn close(process: &dyn Process) -> Result<(), ProviderError> {
    match tokio::time::timeout(CLOSE_WAIT, process.exited()).await {
        Ok(_) => Ok(()),
        Err(_) => kill(process).await,
    }
}

async fn relay(mut thread: Thread, mut orders: mpsc::UnboundedReceiver<Order>, reporter: Reporter) {
    let gone = loop {
        let retry_at = thread.retry_at();
        tokio::select! {
            biased;
            Some(order) = orders.recv() => order(&mut thread),
            () = sleep_until(retry_at) => thread.retry(),
            incoming = thread.peer.next() => match incoming {
                Ok(incoming) => thread.hear(incoming),
                Err(gone) => break gone,
            },
        }
        for report in thread.take_reports() {
            reporter.send(report).await;
        }
    };
    let error = thread.peer.part(NAME, gone).await;
    for report in thread.unfinished_commands().into_iter().chain([Report::Exited(error)]) {
        reporter.send(report).await;
    }
}
