//! A running command, as its caller sees it.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use turnkeep_ports::terminal::{Exit, Job, JobEvent};

use super::folder::FolderReport;
use super::frozen::Frozen;
use super::output::Output;
use super::session::Session;

const READ_BYTES: usize = 64 * 1024;
/// The most that a pipe holds. More can come only from a process that left the session.
const LEFTOVER_BYTES: usize = 1024 * 1024;

pub(super) struct LocalJob {
    output: Arc<Output>,
    buffer: Box<[u8]>,
    state: State,
    /// Dropping this ends the command.
    keep_running: Option<oneshot::Sender<()>>,
}

enum State {
    Running { supervisor: JoinHandle<Exit>, is_output_open: bool },
    Over { exit: Exit, leftover_bytes: usize },
}

impl LocalJob {
    /// Only a command in a sandbox has `frozen`.
    pub fn new(
        session: Session,
        output: Output,
        folder: FolderReport,
        frozen: Option<Frozen>,
    ) -> Self {
        let (keep_running, ended) = oneshot::channel();
        let output = Arc::new(output);
        let supervisor =
            tokio::spawn(supervise(session, ended, Arc::clone(&output), folder, frozen));
        Self {
            output,
            buffer: vec![0; READ_BYTES].into(),
            state: State::Running { supervisor, is_output_open: true },
            keep_running: Some(keep_running),
        }
    }
}

#[async_trait]
impl Job for LocalJob {
    async fn next(&mut self) -> JobEvent {
        loop {
            match &mut self.state {
                State::Running { supervisor, is_output_open } => tokio::select! {
                    biased;
                    exit = supervisor => {
                        let exit = exit.unwrap_or_default();
                        self.state = State::Over { exit, leftover_bytes: LEFTOVER_BYTES };
                    }
                    len = self.output.read(&mut self.buffer), if *is_output_open => match len {
                        0 => *is_output_open = false,
                        len => return JobEvent::Output(self.buffer[..len].to_vec()),
                    },
                },
                State::Over { exit, leftover_bytes: 0 } => return JobEvent::Exited(exit.clone()),
                State::Over { leftover_bytes, .. } => {
                    match self.output.read_waiting(&mut self.buffer) {
                        0 => *leftover_bytes = 0,
                        len => {
                            *leftover_bytes = leftover_bytes.saturating_sub(len);
                            return JobEvent::Output(self.buffer[..len].to_vec());
                        }
                    }
                }
            }
        }
    }

    fn end(&mut self) {
        self.keep_running = None;
    }
}

/// Runs as a task of its own, so that the command is ended and reaped whether or not anybody reads.
async fn supervise(
    mut session: Session,
    ended: oneshot::Receiver<()>,
    output: Arc<Output>,
    folder: FolderReport,
    frozen: Option<Frozen>,
) -> Exit {
    let has_exited = tokio::select! {
        () = session.shell_exit() => true,
        _ = ended => false,
    };
    let had_processes = session.end(frozen.is_some()).await;
    frozen.into_iter().for_each(Frozen::restore);
    // Held until now, so that a dropped command can print as it cleans up.
    drop(output);
    let mut exit = Exit::default();
    exit.code = session.reap().await;
    exit.cwd = folder.read();
    exit.left_processes = has_exited && had_processes;
    exit
}
