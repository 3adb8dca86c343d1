//! An owned session's running commands: a task for each, which records its output.

mod recorder;
mod runner;

use std::collections::{HashMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use camino::Utf8PathBuf;
use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use turnkeep_domain::command::{End, Finished, Launch};
use turnkeep_domain::machine::Observation;
use turnkeep_domain::state::SessionState;

use self::recorder::{Destination, Recorder};
use self::runner::Controls;
use super::profile::Profile;
use crate::history::{History, Scope, Update};
use crate::tools::CommandWatcher;
use crate::{CommandOutput, ExecutionId};

/// Live output that the session has not passed on yet. More is skipped, as the history has it.
const LIVE_BACKLOG: usize = 16;

/// Output of a provider's command that its task has yet to record. With more, the provider waits.
const OBSERVED_BACKLOG: usize = 64;

/// How much more is kept in memory, so that a Stop can hear its turn end.
const OVERFLOW_BYTES: usize = 16 << 20;

pub(super) struct Executions {
    profile: Arc<Profile>,
    /// The session's, which is all that a sandbox lets a command write.
    folder: Utf8PathBuf,
    destination: Arc<Destination>,
    tasks: JoinSet<(ExecutionId, Finished)>,
    running: HashMap<ExecutionId, Running>,
    live: (mpsc::Sender<CommandOutput>, mpsc::Receiver<CommandOutput>),
    /// What did not fit in a command's backlog, oldest first.
    overflow: VecDeque<(mpsc::Sender<Observation>, Observation)>,
    /// What has gone into `overflow` since it was last empty.
    overflow_bytes: usize,
}

pub(super) enum ExecutionEvent {
    Printed(CommandOutput),
    Ended(ExecutionId, Finished),
    /// The history has taken what was waiting for it.
    CaughtUp,
}

#[derive(Default)]
struct Running {
    /// Dropping this ends a command that the host runs.
    keep_going: Option<oneshot::Sender<()>>,
    observations: Option<mpsc::Sender<Observation>>,
    /// Told once its process exists.
    spawn_waiter: Option<oneshot::Sender<()>>,
    waiters: Vec<oneshot::Sender<Finished>>,
}

impl Executions {
    pub fn new(profile: Arc<Profile>, history: Option<&History>, state: &SessionState) -> Self {
        let destination = Arc::new(Destination {
            history: history.cloned(),
            scope: history_scope(state),
            is_owned: true.into(),
        });
        let live = mpsc::channel(LIVE_BACKLOG);
        Self {
            profile,
            folder: state.origin.cwd.clone(),
            destination,
            tasks: JoinSet::new(),
            running: HashMap::new(),
            live,
            overflow: VecDeque::new(),
            overflow_bytes: 0,
        }
    }

    /// Marks an earlier owner's commands in the history, before the journal forgets them.
    pub async fn mark_lost(&self, ids: &[ExecutionId]) {
        for id in ids {
            if let Err(error) = self.destination.record(id, Update::Lost).await {
                tracing::warn!(execution_id = %id, %error, "a lost command could not be marked");
            }
        }
    }

    pub fn execute(&mut self, id: ExecutionId, launch: Launch, hides_keys: bool) {
        let (keep_going, stopped) = oneshot::channel();
        let running = self.running.entry(id.clone()).or_default();
        running.keep_going = Some(keep_going);
        let controls = Controls { stopped, spawned: running.spawn_waiter.take() };
        let (profile, recorder) = (Arc::clone(&self.profile), self.recorder(&id, launch.pty));
        let folder = self.folder.clone();
        self.spawn(id, async move {
            runner::run((&profile, &folder), launch, hides_keys, controls, recorder).await
        });
    }

    pub fn end(&mut self, id: &ExecutionId) {
        if let Some(running) = self.running.get_mut(id) {
            running.keep_going = None;
        }
    }

    pub fn observe(&mut self, id: ExecutionId, observation: Observation) {
        if let Observation::Began(launch) = observation {
            let (observations, inbox) = mpsc::channel(OBSERVED_BACKLOG);
            self.running.entry(id.clone()).or_default().observations = Some(observations);
            let (profile, recorder) = (Arc::clone(&self.profile), self.recorder(&id, false));
            self.spawn(id, async move { runner::follow(&profile, launch, inbox, recorder).await });
        } else if let Some(task) = self.running.get(&id).and_then(|run| run.observations.as_ref()) {
            match task.try_reserve() {
                Ok(room) if self.overflow.is_empty() => room.send(observation),
                _ => {
                    let earlier = if self.overflow.is_empty() { 0 } else { self.overflow_bytes };
                    self.overflow_bytes = earlier + bytes_of(&observation);
                    self.overflow.push_back((task.clone(), observation));
                }
            }
        }
    }

    /// Whether the history keeps up with a provider's output. If not, the provider has to wait.
    pub fn has_room(&self, is_stopping: bool) -> bool {
        self.overflow.is_empty() || (is_stopping && self.overflow_bytes < OVERFLOW_BYTES)
    }

    /// Tells `watcher` of a command that is about to be executed.
    pub fn watch(&mut self, id: ExecutionId, watcher: CommandWatcher) {
        self.running.entry(id.clone()).or_default().spawn_waiter = Some(watcher.spawned);
        self.wait_for(id, watcher.finished);
    }

    /// Tells `waiter` of the command's end.
    pub fn wait_for(&mut self, id: ExecutionId, waiter: oneshot::Sender<Finished>) {
        let waiters = &mut self.running.entry(id).or_default().waiters;
        waiters.retain(|waiter| !waiter.is_closed());
        waiters.push(waiter);
    }

    /// Waits for output or for an end. Dropping the future loses nothing.
    pub async fn next(&mut self) -> ExecutionEvent {
        if self.tasks.is_empty() && self.live.1.is_empty() && self.overflow.is_empty() {
            return std::future::pending().await;
        }
        tokio::select! {
            biased;
            Some(output) = self.live.1.recv() => ExecutionEvent::Printed(output),
            () = pass_on(&mut self.overflow), if !self.overflow.is_empty() => ExecutionEvent::CaughtUp,
            Some(Ok((id, finished))) = self.tasks.join_next() => {
                for waiter in self.running.remove(&id).unwrap_or_default().waiters {
                    // A call that was stopped no longer listens.
                    let _ = waiter.send(finished.clone());
                }
                ExecutionEvent::Ended(id, finished)
            }
        }
    }

    /// Leaves the commands' records to the next owner, which marks them as lost.
    pub fn stop_recording(&mut self) {
        self.destination.is_owned.store(false, Ordering::Relaxed);
    }

    /// Ends every command, and waits for that.
    pub async fn end_all(&mut self) {
        self.running.clear();
        self.overflow.clear();
        while self.tasks.join_next().await.is_some() {}
    }

    fn recorder(&self, id: &ExecutionId, pty: bool) -> Recorder {
        let capture = self.profile.rules.capture(pty);
        Recorder::new(id.clone(), capture, Arc::clone(&self.destination), self.live.0.clone())
    }

    fn spawn(&mut self, id: ExecutionId, work: impl Future<Output = Finished> + Send + 'static) {
        // An adapter's panic must not leave the command running in the journal for ever.
        let work = AssertUnwindSafe(work).catch_unwind();
        self.tasks.spawn(async { (id, work.await.unwrap_or_else(|_| Finished::bare(End::Lost))) });
    }
}

fn bytes_of(observation: &Observation) -> usize {
    let text = match observation {
        Observation::Output(text) | Observation::Exited { whole: Some(text), .. } => text.len(),
        _ => 0,
    };
    size_of::<Observation>() + text
}

/// Hands each observation to its command's task as that makes room. Dropping the future loses none.
async fn pass_on(overflow: &mut VecDeque<(mpsc::Sender<Observation>, Observation)>) {
    while let Some((task, _)) = overflow.front() {
        let room = task.clone().reserve_owned().await;
        // A task ends early only by a panic.
        if let (Some((_, observation)), Ok(room)) = (overflow.pop_front(), room) {
            room.send(observation);
        }
    }
}

/// Where the history has a session's commands, and those of its side agents.
pub(super) fn history_scope(state: &SessionState) -> Scope {
    Scope::new(state.id.clone(), state.origin.cwd.clone())
}
