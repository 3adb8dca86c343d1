//! The connections of a session and its side agents to their providers. Every call runs in a task
//! of its own, so that a slow or panicking adapter can hold up neither the session nor a Stop.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};
use tracing::{Instrument, Span};
use turnkeep_domain::machine::{Machine, ProviderCall};
use turnkeep_ports::provider::{
    Connected, Connection, Provider, Report, Reporter, Reports, SessionFiles, Setup,
};
use turnkeep_ports::{Content, FailureReason, InputId, Part, ProviderError};

use crate::TaskId;

/// How many reports may share one write.
const BATCH: usize = 256;

#[derive(Default)]
pub(super) struct Links {
    own: Link,
    tasks: BTreeMap<TaskId, Link>,
}

impl Links {
    pub fn of(&mut self, task: Option<TaskId>) -> &mut Link {
        match task {
            Some(task) => self.tasks.entry(task).or_default(),
            None => &mut self.own,
        }
    }

    pub fn keep_tasks(&mut self, is_alive: impl Fn(&TaskId) -> bool) {
        self.tasks.retain(|task, _| is_alive(task));
    }

    /// Waits for any provider. Dropping the future loses nothing.
    pub async fn next(&mut self) -> (Option<TaskId>, LinkEvent) {
        if self.tasks.is_empty() {
            return (None, self.own.next().await);
        }
        let mut waits: Vec<_> =
            self.tasks.iter_mut().map(|(task, link)| (Some(task), link)).collect();
        waits.push((None, &mut self.own));
        // The first that is ready wins, so a fixed order would let a flood starve the rest.
        fastrand::shuffle(&mut waits);
        let waits =
            waits.into_iter().map(|(task, link)| link.next().map(move |e| (task.cloned(), e)));
        match waits.collect::<FuturesUnordered<_>>().next().await {
            Some(heard) => heard,
            None => std::future::pending().await,
        }
    }

    /// Ends every provider by force, and says whether the session's own is gone.
    pub async fn kill(&mut self) -> bool {
        tokio::join!(self.own.kill(), join_all(self.tasks.values_mut().map(Link::kill))).0
    }
}

#[derive(Default)]
pub(super) enum Link {
    #[default]
    Down,
    Connecting(JoinSet<Result<Connected, ProviderError>>, Reports, Option<Arc<dyn SessionFiles>>),
    Up {
        connection: Arc<dyn Connection>,
        /// Boxed, so that the queue is small while it is empty.
        calls: mpsc::UnboundedSender<Box<(ProviderCall, Span)>>,
        caller: JoinSet<()>,
        reports: Reports,
    },
    /// The task gives the connection back if the provider may have survived.
    Ending(JoinSet<Option<Arc<dyn Connection>>>),
    Unconfirmed(Arc<dyn Connection>),
}

pub(super) enum LinkEvent {
    Connected { thread: Option<String>, found: Vec<InputId>, forked: bool, takes_commands: bool },
    ConnectFailed(ProviderError),
    Reports(Vec<Report>),
    Disconnected { confirmed: bool },
}

#[derive(Clone, Copy)]
pub(super) enum Manner {
    Orderly,
    Forced,
}

impl LinkEvent {
    pub fn tell(self, machine: &mut Machine) {
        match self {
            Self::Connected { thread, found, forked, takes_commands } => {
                if takes_commands {
                    machine.takes_commands();
                }
                if forked {
                    machine.forked(thread.clone());
                }
                machine.connected(thread, &found);
            }
            Self::ConnectFailed(error) => machine.connect_failed(&error),
            Self::Reports(reports) => reports.into_iter().for_each(|report| machine.report(report)),
            Self::Disconnected { confirmed } => machine.disconnected(confirmed),
        }
    }
}

impl Link {
    pub fn connect(&mut self, provider: Arc<dyn Provider>, setup: Setup) {
        let (reporter, reports) = Reporter::channel();
        let files = setup.files.clone();
        let task = spawn(async move { provider.connect(setup, reporter).await });
        *self = Self::Connecting(task, reports, files);
    }

    pub fn send(&self, call: ProviderCall, span: Span) {
        if let Self::Up { calls, .. } = self {
            // The caller ends only by a panic, which `next` reports.
            let _ = calls.send(Box::new((call, span)));
        }
    }

    pub fn end(&mut self, manner: Manner) {
        *self = Self::Ending(match std::mem::take(self) {
            Self::Up { connection, .. } | Self::Unconfirmed(connection) => {
                spawn(end_connection(connection, manner))
            }
            Self::Connecting(mut task, ..) => spawn(async move {
                task.shutdown().await;
                None
            }),
            Self::Ending(task) => task,
            Self::Down => spawn(async { None }),
        });
    }

    /// Ends the provider by force and waits for that. Says whether it is gone.
    pub async fn kill(&mut self) -> bool {
        self.end(Manner::Forced);
        matches!(self.next().await, LinkEvent::Disconnected { confirmed: true })
    }

    /// Waits for the provider. Dropping the future loses nothing.
    pub async fn next(&mut self) -> LinkEvent {
        match self {
            Self::Down | Self::Unconfirmed(_) => std::future::pending().await,
            Self::Connecting(task, ..) => {
                let connected = join(task).await.and_then(|connected| connected);
                self.finish_connecting(connected)
            }
            Self::Up { caller, reports, .. } => {
                let first = tokio::select! {
                    biased;
                    report = reports.next() => report,
                    called = join(caller) => called.err().map(Report::Exited),
                };
                let batch = with_ready(first.unwrap_or_else(silent_exit), reports);
                if matches!(batch.last(), Some(Report::Exited(_))) {
                    *self = Self::Down;
                }
                LinkEvent::Reports(batch)
            }
            Self::Ending(task) => {
                *self = join(task).await.ok().flatten().map_or(Self::Down, Self::Unconfirmed);
                LinkEvent::Disconnected { confirmed: matches!(self, Self::Down) }
            }
        }
    }

    fn finish_connecting(&mut self, connected: Result<Connected, ProviderError>) -> LinkEvent {
        match (connected, std::mem::take(self)) {
            (
                Ok(Connected { connection, thread, found, forked, takes_commands, .. }),
                Self::Connecting(_, reports, files),
            ) => {
                let connection: Arc<dyn Connection> = connection.into();
                let (calls, queue) = mpsc::unbounded_channel();
                let caller = spawn(call_in_order(Arc::clone(&connection), files, queue));
                *self = Self::Up { connection, calls, caller, reports };
                LinkEvent::Connected { thread, found, forked, takes_commands }
            }
            (Ok(_), _) => LinkEvent::Disconnected { confirmed: true },
            (Err(error), _) => LinkEvent::ConnectFailed(error),
        }
    }
}

async fn call_in_order(
    connection: Arc<dyn Connection>,
    files: Option<Arc<dyn SessionFiles>>,
    mut queue: mpsc::UnboundedReceiver<Box<(ProviderCall, Span)>>,
) {
    while let Some(call) = queue.recv().await {
        let (mut call, span) = *call;
        if let ProviderCall::Start(message) | ProviderCall::Steer(_, message) = &mut call
            && let Some(files) = &files
        {
            read_attachments(&mut message.content, &**files).await;
        }
        let called = match call {
            ProviderCall::Start(message) => connection.start(message),
            ProviderCall::Steer(turn, message) => connection.steer(turn, message),
            ProviderCall::Respond(conversation) => connection.respond(conversation),
            ProviderCall::Compact(conversation) => connection.compact(conversation),
            ProviderCall::Interrupt(turn) => connection.interrupt(turn),
            ProviderCall::Decide(request, decision) => connection.decide(request, decision),
        };
        called.instrument(span).await;
    }
}

/// One that cannot be read stays without its bytes, for which the provider refuses the message.
async fn read_attachments(content: &mut Content, files: &dyn SessionFiles) {
    for part in content.parts_mut() {
        if let Part::Attachment(file) = part
            && let Ok(Some(read)) = files.read(file).await
        {
            *file = read;
        }
    }
}

async fn end_connection(
    connection: Arc<dyn Connection>,
    manner: Manner,
) -> Option<Arc<dyn Connection>> {
    let ending = Arc::clone(&connection);
    let mut task = spawn(async move {
        match manner {
            Manner::Orderly => ending.close().await,
            Manner::Forced => ending.kill().await,
        }
    });
    let error = join(&mut task).await.and_then(|ended| ended).err()?;
    tracing::warn!(failure_reason = %error.reason(), "the provider could not be ended");
    Some(connection)
}

/// `first` and what else is waiting, up to an exit, with each item's adjacent deltas joined.
fn with_ready(first: Report, reports: &mut Reports) -> Vec<Report> {
    let mut batch = vec![first];
    for _ in 1..BATCH {
        if matches!(batch.last(), Some(Report::Exited(_))) {
            break;
        }
        match (batch.last_mut(), reports.ready()) {
            (_, None) => break,
            (Some(Report::Delta(item, _, text)), Some(Report::Delta(next, _, more)))
                if *item == next =>
            {
                text.push_str(&more);
            }
            (_, Some(report)) => batch.push(report),
        }
    }
    batch
}

fn silent_exit() -> Report {
    Report::Exited(ProviderError::new(
        FailureReason::ProviderExited,
        "the provider stopped reporting",
    ))
}

/// A set of one, since a set aborts its tasks when dropped.
fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinSet<T> {
    let mut task = JoinSet::new();
    task.spawn(work);
    task
}

async fn join<T: 'static>(task: &mut JoinSet<T>) -> Result<T, ProviderError> {
    match task.join_next().await.map(|joined| joined.map_err(JoinError::try_into_panic)) {
        Some(Ok(value)) => Ok(value),
        Some(Err(Ok(panic))) => Err(ProviderError::from_panic(&*panic)),
        Some(Err(Err(_))) | None => Err(ProviderError::internal("cancelled", "")),
    }
}
