//! A server process that cannot outlive its task.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;

use crate::error::{Context, Error, Result, ensure};
use crate::process;

/// Becomes the server, beside a watcher that kills it when standard input closes.
/// That happens however this program ends, even when it is killed.
const WATCHED: &str = r#"exec 3<&0; (read -r _ <&3; kill -9 $$) & exec "$@" 3<&- </dev/null"#;

const START_LIMIT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const LOG_TAIL_LINES: usize = 20;

/// A running server, ended when this is dropped.
pub struct Server {
    child: Child,
    log: Utf8PathBuf,
}

/// A loopback address on which nothing listens right now.
pub fn free_address() -> Result<SocketAddr> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|listener| listener.local_addr())
        .context("cannot find a free loopback port")
}

impl Server {
    /// Starts `command`, with all of its output going to the file `log`.
    pub fn start(command: &Command, log: Utf8PathBuf) -> Result<Self> {
        let stdout = File::create(&log).context(format!("cannot create {log}"))?;
        let stderr = stdout.try_clone().context(format!("cannot share {log}"))?;
        let mut shell = Command::new("sh");
        shell.args(["-c", WATCHED, "sh"]).stdin(Stdio::piped()).stdout(stdout).stderr(stderr);
        let child = process::wrap(shell, command).spawn().context("cannot start the server")?;
        Ok(Self { child, log })
    }

    /// Waits until `is_ready`, and fails if the server ends or takes too long.
    pub fn wait_until(&mut self, is_ready: impl Fn() -> bool) -> Result {
        let started = Instant::now();
        while !is_ready() {
            if let Some(status) = self.child.try_wait().context("cannot watch the server")? {
                return Err(Error::Failed(format!("the server ended with {status}")));
            }
            ensure(started.elapsed() < START_LIMIT, "the server did not become ready")?;
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// Adds the end of the server's log to `error`.
    pub fn explain(&self, error: &Error) -> Error {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
        Error::Failed(format!("{error}\n\nthe server's log ends:\n{tail}"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
