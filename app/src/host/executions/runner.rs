//! One command from its start to its end, whether the host runs it or a provider does.

use std::time::Duration;

use camino::Utf8Path;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use turnkeep_domain::command::{End, Finished, Launch};
use turnkeep_domain::machine::Observation;
use turnkeep_ports::terminal::{Job, JobEvent, ShellCommand, TerminalError};

use super::recorder::Recorder;
use crate::Isolation;
use crate::host::clock::sleep_until;
use crate::host::profile::Profile;
use crate::tools::secret_variables;

/// How soon after new output a half-written line and the screen are brought up to date.
const REFRESH: Duration = Duration::from_millis(100);

/// How long a terminal may take to end a command, before it is dropped. A Stop waits on this.
const ENDING: Duration = Duration::from_secs(10);

const LEFT_BY_MODEL: &str = "[What this command left running was ended with it. To keep a program \
                             running, set `background`, and leave out the `&`.]\n";
const LEFT_BY_CLIENT: &str = "[What this command left running was ended with it. To keep a program \
                              running, start it with `setsid`.]\n";

pub(super) struct Controls {
    pub stopped: oneshot::Receiver<()>,
    pub spawned: Option<oneshot::Sender<()>>,
}

pub(super) async fn run(
    (profile, folder): (&Profile, &Utf8Path),
    launch: Launch,
    is_by_model: bool,
    Controls { mut stopped, spawned }: Controls,
    mut recorder: Recorder,
) -> Finished {
    recorder.begin(&launch).await;
    if stopped.try_recv() == Err(TryRecvError::Closed) {
        return recorder.finish(End::Stopped, None).await;
    }
    let mut deadline = launch.timeout.map(|timeout| Instant::now() + timeout);
    let mut job = match spawn(profile, folder, launch, is_by_model).await {
        Ok(job) => job,
        Err(error) => {
            recorder.push(error.to_string().as_bytes()).await;
            return recorder.finish(End::NotStarted, None).await;
        }
    };
    // A call that was stopped no longer listens.
    let _ = spawned.map(|spawned| spawned.send(()));
    let (mut end, mut refresh_at, mut is_mid_line) = (End::Exited, None, false);
    let exit = loop {
        let reason = tokio::select! {
            biased;
            _ = &mut stopped, if end == End::Exited => End::Stopped,
            () = sleep_until(deadline) => End::TimedOut,
            () = sleep_until(refresh_at) => {
                refresh_at = None;
                recorder.refresh().await;
                continue;
            }
            event = job.next() => {
                match event {
                    JobEvent::Exited(exit) => break exit,
                    JobEvent::Output(bytes) => {
                        is_mid_line = !bytes.ends_with(b"\n");
                        recorder.push(&bytes).await;
                    }
                    _ => {}
                }
                refresh_at.get_or_insert_with(|| Instant::now() + REFRESH);
                // A flood is always ready, and must not starve the sessions on this thread.
                tokio::task::yield_now().await;
                continue;
            }
        };
        if end != End::Exited {
            break Default::default();
        }
        (end, deadline) = (reason, Some(Instant::now() + ENDING));
        job.end();
    };
    drop(job);
    if exit.left_processes {
        let line_break = if is_mid_line { "\n" } else { "" };
        let note = if is_by_model { LEFT_BY_MODEL } else { LEFT_BY_CLIENT };
        recorder.push([line_break, note].concat().as_bytes()).await;
    }
    Finished { cwd: exit.cwd, ..recorder.finish(end, exit.code).await }
}

pub(super) async fn follow(
    profile: &Profile,
    launch: Launch,
    mut observations: mpsc::Receiver<Observation>,
    mut recorder: Recorder,
) -> Finished {
    recorder.begin(&launch).await;
    let (mut ready, mut refresh_at, backlog) = (Vec::new(), None, observations.max_capacity());
    loop {
        tokio::select! {
            biased;
            () = sleep_until(refresh_at) => {
                refresh_at = None;
                recorder.refresh().await;
            }
            count = observations.recv_many(&mut ready, backlog) => if count == 0 {
                ready.push(Observation::Lost);
            },
        }
        join_output(&mut ready);
        for observation in ready.drain(..) {
            match observation {
                Observation::Output(text) => {
                    recorder.push(text.as_bytes()).await;
                    refresh_at.get_or_insert_with(|| Instant::now() + REFRESH);
                }
                Observation::Exited { exit_code, whole } => {
                    if let Some(whole) = whole {
                        recorder.replace(profile.rules.capture(false), &whole).await;
                    }
                    return recorder.finish(End::Exited, exit_code).await;
                }
                Observation::Began(_) | Observation::Lost => {
                    return recorder.finish(End::Lost, None).await;
                }
            }
        }
    }
}

/// Pieces that are ready together share one write, so that a slow store holds the session up less.
fn join_output(observations: &mut Vec<Observation>) {
    observations.dedup_by(|next, earlier| match (earlier, next) {
        (Observation::Output(text), Observation::Output(more)) => {
            text.push_str(more);
            true
        }
        _ => false,
    });
}

async fn spawn(
    profile: &Profile,
    folder: &Utf8Path,
    launch: Launch,
    hides_keys: bool,
) -> Result<Box<dyn Job>, TerminalError> {
    let no_terminal = || TerminalError::CannotStart("this host has no terminal".to_owned());
    let terminal = profile.tools.terminal.as_ref().ok_or_else(no_terminal)?;
    let mut command = ShellCommand::new(launch.command, launch.cwd);
    command.pty = launch.pty;
    if hides_keys {
        command.hidden_variables = profile.tools.hidden_variables.clone();
    }
    if launch.isolation == Isolation::None {
        return terminal.spawn(command).await;
    }
    let no_sandbox =
        || TerminalError::CannotStart("this host's terminal has no sandbox".to_owned());
    let sandbox = terminal.sandbox().ok_or_else(no_sandbox)?;
    command.hidden_variables.extend(secret_variables());
    sandbox.spawn_within(command, &profile.tools.sandbox.prepare(folder, launch.isolation)).await
}
