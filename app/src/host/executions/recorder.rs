//! One command's output on its way into the history: masked first, stored, and only then shown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::mpsc;
use turnkeep_domain::command::{End, Finished, Launch};
use turnkeep_domain::output::Capture;

use crate::history::{History, Scope, Update};
use crate::host::clock::unix_ms;
use crate::{CommandOutput, Error, ErrorKind, ExecutionId};

/// How long the history may take over one update. A command's end, and so a Stop, can wait on this.
const PATIENCE: Duration = Duration::from_secs(10);

/// Where a session's commands are recorded.
pub(super) struct Destination {
    pub history: Option<History>,
    pub scope: Scope,
    /// False once the session is lost, since only its owner may write.
    pub is_owned: AtomicBool,
}

impl Destination {
    pub async fn record(&self, id: &ExecutionId, update: Update) -> Result<(), Error> {
        let Some(history) = &self.history else { return Ok(()) };
        let recorded = history.record(&self.scope, id, update, unix_ms());
        tokio::time::timeout(PATIENCE, recorded).await.unwrap_or_else(|_| {
            let detail = format!("the history has not answered in {} s", PATIENCE.as_secs());
            Err(Error::new(ErrorKind::StorageUnavailable, detail))
        })
    }
}

pub(super) struct Recorder {
    id: ExecutionId,
    capture: Capture,
    destination: Arc<Destination>,
    /// Why output is no longer stored. The command goes on, and its excerpt says so.
    trouble: Option<Error>,
    live: mpsc::Sender<CommandOutput>,
    offset: u64,
}

impl Recorder {
    pub fn new(
        id: ExecutionId,
        capture: Capture,
        destination: Arc<Destination>,
        live: mpsc::Sender<CommandOutput>,
    ) -> Self {
        Self { id, capture, destination, trouble: None, live, offset: 0 }
    }

    pub async fn begin(&mut self, launch: &Launch) {
        self.record(Update::start(&launch.command, &launch.cwd)).await;
    }

    pub async fn push(&mut self, bytes: &[u8]) {
        let text = self.capture.push(bytes);
        self.append(text).await;
    }

    /// Shows a half-written line as far as that is safe, and stores the screen.
    pub async fn refresh(&mut self) {
        let text = self.capture.idle();
        self.append(text).await;
        self.record(Update::Screen(self.capture.screen())).await;
    }

    /// Puts `whole` in the place of all that was pushed, through the fresh `capture`.
    pub async fn replace(&mut self, capture: Capture, whole: &str) {
        self.capture = capture;
        let text = self.capture.push(whole.as_bytes()) + &self.capture.finish();
        self.record(Update::Replace(text)).await;
    }

    pub async fn finish(mut self, end: End, exit_code: Option<i32>) -> Finished {
        let text = self.capture.finish();
        self.append(text).await;
        self.record(Update::Screen(self.capture.screen())).await;
        let mut output = self.capture.excerpt(&self.id);
        // Worth a try even after trouble, or the record would read as running for ever.
        if let Some(error) = self.trouble.take() {
            output += &format!("\n[the rest of the output could not be stored: {}]", error.detail);
            self.record(Update::Incomplete).await;
        }
        self.record(if end == End::Lost { Update::Lost } else { Update::Exit(exit_code) }).await;
        Finished { end, exit_code, output, cwd: None }
    }

    async fn append(&mut self, text: String) {
        if text.is_empty() {
            return;
        }
        let offset = self.offset;
        self.offset += text.len() as u64;
        let seat = self.live.clone().try_reserve_owned().ok();
        let shown =
            seat.map(|seat| (seat, CommandOutput::new(self.id.clone(), text.clone(), offset)));
        self.record(Update::Append(text)).await;
        if let Some((seat, output)) = shown.filter(|_| self.trouble.is_none()) {
            seat.send(output);
        }
    }

    async fn record(&mut self, update: Update) {
        if self.trouble.is_none()
            && self.destination.is_owned.load(Ordering::Relaxed)
            && let Err(error) = self.destination.record(&self.id, update).await
        {
            tracing::warn!(execution_id = %self.id, %error, "a command's output cannot be stored");
            self.trouble = Some(error);
        }
    }
}
