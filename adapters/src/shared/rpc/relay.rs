//! The task that owns one agent's process: the host's actions go in, and reports come out.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use turnkeep_ports::ProviderError;
use turnkeep_ports::process::Process;
use turnkeep_ports::provider::{Report, Reporter};

use super::peer::{Incoming, Peer, kill, sleep_until};

/// How long an agent gets to save its state and exit by itself.
const CLOSE_WAIT: Duration = Duration::from_secs(2);

/// One protocol's side of a conversation with an agent. It never waits.
pub(crate) trait Dialogue: Send + 'static {
    /// What a request was for.
    type Purpose: Send;

    /// What errors call the agent.
    const NAME: &str;

    fn peer(&mut self) -> &mut Peer<Self::Purpose>;

    fn on_incoming(&mut self, incoming: Incoming<Self::Purpose>);

    fn take_reports(&mut self) -> Vec<Report>;

    /// What is left to say before the agent's exit is reported.
    fn last_reports(&mut self, exit: &ProviderError) -> Vec<Report>;

    /// When to call [`wake`](Self::wake).
    fn alarm(&self) -> Option<Instant> {
        None
    }

    fn wake(&mut self) {}
}

/// A handle on the task. Dropping it ends the agent.
pub(crate) struct Relay<D> {
    actions: mpsc::UnboundedSender<Action<D>>,
    process: Arc<dyn Process>,
    _task: JoinSet<()>,
}

type Action<D> = Box<dyn FnOnce(&mut D) + Send>;

impl<D: Dialogue> Relay<D> {
    pub fn run(mut dialogue: D, reporter: Reporter) -> Self {
        let (actions, queue) = mpsc::unbounded_channel();
        let process = Arc::clone(&dialogue.peer().process);
        let mut task = JoinSet::new();
        task.spawn(relay(dialogue, queue, reporter));
        Self { actions, process, _task: task }
    }

    pub fn enqueue(&self, action: impl FnOnce(&mut D) + Send + 'static) {
        // If the task has ended, the host is about to read of the exit.
        let _ = self.actions.send(Box::new(action));
    }

    pub async fn hang_up(&self) -> Result<(), ProviderError> {
        self.enqueue(|dialogue| dialogue.peer().hang_up());
        close(&*self.process).await
    }

    pub async fn end_by_force(&self) -> Result<(), ProviderError> {
        kill(&*self.process).await
    }
}

/// Waits for a process whose stdin is closed to exit, and kills one that does not.
pub(crate) async fn close(process: &dyn Process) -> Result<(), ProviderError> {
    match timeout(CLOSE_WAIT, process.exited()).await {
        Ok(_) => Ok(()),
        Err(_) => kill(process).await,
    }
}

async fn relay<D: Dialogue>(
    mut dialogue: D,
    mut actions: mpsc::UnboundedReceiver<Action<D>>,
    reporter: Reporter,
) {
    let gone = loop {
        let alarm = dialogue.alarm();
        tokio::select! {
            biased;
            Some(action) = actions.recv() => action(&mut dialogue),
            () = sleep_until(alarm) => dialogue.wake(),
            incoming = dialogue.peer().next() => match incoming {
                Ok(incoming) => dialogue.on_incoming(incoming),
                Err(gone) => break gone,
            },
        }
        for report in dialogue.take_reports() {
            reporter.send(report).await;
        }
    };
    let error = dialogue.peer().part(D::NAME, gone).await;
    for report in dialogue.last_reports(&error).into_iter().chain([Report::Exited(error)]) {
        reporter.send(report).await;
    }
}
