//! Our end of the pipes: requests with deadlines go out, and the program's messages come in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use turnkeep_ports::process::{Launched, Process};
use turnkeep_ports::{FailureReason, ProviderError};

/// A deadline much further off would overflow the clock.
pub(crate) const LONGEST_PATIENCE: Duration = Duration::from_secs(24 * 3600);

const LINE_BYTES: usize = 32 << 20;

/// How long a program gets to finish going, once it has begun to.
const LEAVING: Duration = Duration::from_secs(1);
const KILL_WAIT: Duration = Duration::from_secs(3);

/// Our end of the conversation. Each call carries a `Tag`, which comes back with its answer.
pub(crate) struct Peer<Tag> {
    pub process: Arc<dyn Process>,
    lines: Option<mpsc::UnboundedSender<String>>,
    writer: JoinSet<std::io::Result<()>>,
    stdout: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    line: Vec<u8>,
    /// By id, and so by deadline.
    pending: BTreeMap<u64, (Tag, Instant)>,
    /// The calls that have no deadline.
    unhurried: BTreeMap<u64, Tag>,
    skips_chatter: bool,
    last_id: u64,
    patience: Duration,
    /// When to stop reading what a program that is going has left in the pipe.
    last_call: Option<Instant>,
}

pub(crate) enum Incoming<Tag> {
    Answer(Tag, Result<Value, CallError>),
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
}

pub(crate) enum CallError {
    Refused { code: i64, message: String, data: Value },
    Unanswered(Duration),
}

/// Why nothing more can be read.
pub(crate) enum Gone {
    Closed,
    Garbled(&'static str),
}

impl<Tag> Peer<Tag> {
    pub fn new(launched: Launched, patience: Duration) -> Self {
        let Launched { mut stdin, stdout, process, .. } = launched;
        let (lines, mut queue) = mpsc::unbounded_channel::<String>();
        let mut writer = JoinSet::new();
        // A task of its own, so that a program that has stopped reading can still be heard.
        writer.spawn(async move {
            while let Some(line) = queue.recv().await {
                stdin.write_all(line.as_bytes()).await?;
                stdin.flush().await?;
            }
            Ok(())
        });
        Self {
            process: process.into(),
            lines: Some(lines),
            writer,
            stdout: BufReader::with_capacity(64 << 10, stdout),
            line: Vec::new(),
            pending: BTreeMap::new(),
            unhurried: BTreeMap::new(),
            skips_chatter: false,
            last_id: 0,
            patience,
            last_call: None,
        }
    }

    /// Passes over lines that hold no part of a message, for a program that logs to its stdout.
    pub fn skipping_chatter(self) -> Self {
        Self { skips_chatter: true, ..self }
    }

    pub fn call(&mut self, tag: Tag, method: &str, params: Value) {
        self.last_id += 1;
        self.pending.insert(self.last_id, (tag, Instant::now() + self.patience));
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
    }

    pub fn call_without_deadline(&mut self, tag: Tag, method: &str, params: Value) {
        self.last_id += 1;
        self.unhurried.insert(self.last_id, tag);
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
    }

    pub fn notify(&self, method: &str, params: Option<Value>) {
        self.write(match params {
            Some(params) => json!({"method": method, "params": params}),
            None => json!({"method": method}),
        });
    }

    pub fn answer(&self, id: &Value, result: Value) {
        self.write(json!({"id": id, "result": result}));
    }

    pub fn refuse(&self, id: &Value) {
        let error = json!({"code": -32601, "message": "this client does not handle that request"});
        self.write(json!({"id": id, "error": error}));
    }

    /// Closes the program's stdin, after what is still to be written.
    pub fn hang_up(&mut self) {
        self.lines = None;
    }

    /// The next thing to act on. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Incoming<Tag>, Gone> {
        loop {
            // Before any reading, or a program that never stops printing would never be overdue.
            if let Some(call) =
                self.pending.first_entry().filter(|call| call.get().1 <= Instant::now())
            {
                return Ok(Incoming::Answer(
                    call.remove().0,
                    Err(CallError::Unanswered(self.patience)),
                ));
            }
            let room = (LINE_BYTES + 1).saturating_sub(self.line.len()) as u64;
            let mut bounded = (&mut self.stdout).take(room);
            let overdue = self.pending.first_key_value().map(|(_, (_, deadline))| *deadline);
            tokio::select! {
                biased;
                read = bounded.read_until(b'\n', &mut self.line) => {
                    let line = std::mem::take(&mut self.line);
                    if line.len() > LINE_BYTES {
                        return Err(Gone::Garbled("a line over the limit of 32 MiB"));
                    }
                    if read.is_err() || !line.ends_with(b"\n") {
                        return Err(Gone::Closed);
                    }
                    if let Some(incoming) = self.decode(&line)? {
                        return Ok(incoming);
                    }
                }
                () = sleep_until(self.last_call) => return Err(Gone::Closed),
                _ = self.process.exited(), if self.last_call.is_none() => self.expect_the_end(),
                Some(Ok(Err(_))) = self.writer.join_next() => self.expect_the_end(),
                () = sleep_until(overdue) => {}
            }
        }
    }

    /// Makes sure of the program's end, and says what happened to `name`.
    pub async fn part(&mut self, name: &str, gone: Gone) -> ProviderError {
        let exit = match gone {
            Gone::Closed => timeout(LEAVING, self.process.exited()).await.ok(),
            Gone::Garbled(_) => None,
        };
        // One that survives still holds its conversation, which the next start finds out.
        let _ = kill(&*self.process).await;
        let (reason, what) = match (gone, exit) {
            (Gone::Garbled(what), _) => (FailureReason::Protocol, format!("printed {what}")),
            (Gone::Closed, Some(exit)) => {
                (FailureReason::ProviderExited, format!("ended with {exit}"))
            }
            (Gone::Closed, None) => (FailureReason::ProviderExited, "closed its pipes".to_owned()),
        };
        ProviderError::new(reason, format!("{name} {what}"))
    }

    fn expect_the_end(&mut self) {
        self.last_call.get_or_insert(Instant::now() + LEAVING);
    }

    fn write(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        if let Some(lines) = &self.lines {
            // A writer that has failed is noticed by `next`.
            let _ = lines.send(format!("{message}\n"));
        }
    }

    /// Nothing for a blank line, or for an answer that was given up on.
    fn decode(&mut self, line: &[u8]) -> Result<Option<Incoming<Tag>>, Gone> {
        if line.trim_ascii().is_empty() {
            return Ok(None);
        }
        // Skipping a broken line could lose text or an echo.
        let Ok(Value::Object(mut frame)) = serde_json::from_slice(line) else {
            let is_skipped = self.skips_chatter && is_chatter(line);
            return if is_skipped {
                Ok(None)
            } else {
                Err(Gone::Garbled("a line that is not JSON-RPC"))
            };
        };
        let mut take = |name: &str| frame.remove(name).unwrap_or_default();
        let (id, params) = (take("id"), take("params"));
        Ok(match take("method") {
            Value::String(method) if id.is_null() => {
                Some(Incoming::Notification { method, params })
            }
            Value::String(method) => Some(Incoming::Request { id, method, params }),
            _ => id.as_u64().and_then(|id| self.claim(id)).map(|tag| {
                let error = take("error");
                Incoming::Answer(
                    tag,
                    if error.is_null() { Ok(take("result")) } else { Err(refusal(&error)) },
                )
            }),
        })
    }

    fn claim(&mut self, id: u64) -> Option<Tag> {
        self.pending.remove(&id).map(|(tag, _)| tag).or_else(|| self.unhurried.remove(&id))
    }
}

/// Ends `process` by force, and waits a bounded time to be sure.
pub(super) async fn kill(process: &dyn Process) -> Result<(), ProviderError> {
    process.kill();
    let survived = |_| ProviderError::new(FailureReason::Timeout, "the process survived a kill");
    timeout(KILL_WAIT, process.exited()).await.map(drop).map_err(survived)
}

fn is_chatter(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    !line.trim_start().starts_with("{\"") && !line.contains("\"jsonrpc\"")
}

/// Never ends without a deadline.
pub(super) async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

fn refusal(error: &Value) -> CallError {
    CallError::Refused {
        code: error["code"].as_i64().unwrap_or_default(),
        message: error["message"].as_str().unwrap_or_default().to_owned(),
        data: error["data"].clone(),
    }
}

#[cfg(test)]
mod tests {
    use turnkeep_ports::process::Launcher;

    use super::*;
    use crate::shared::program::Program;

    #[tokio::test]
    async fn a_call_times_out_however_much_else_the_program_prints() {
        let launched = Program::new("yes").args(["{}"]).launch("/".into()).await.unwrap();
        let mut peer = Peer::new(launched, Duration::from_millis(10));
        peer.call((), "hello", json!({}));
        assert!(matches!(
            peer.next().await,
            Ok(Incoming::Answer((), Err(CallError::Unanswered(_))))
        ));
    }
}
