//! One gateway to a home, and the file that tells clients where it is.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::error::{CliError, Exit};
use crate::client::Announcement;
use crate::config::Home;

/// A holder of the lock that has announced nothing is just starting or ending, so it gets a moment.
const TRIES: u32 = 40;
const BETWEEN_TRIES: Duration = Duration::from_millis(50);

/// The right to be this home's gateway. Dropping it removes the announcement.
pub(super) struct Claim {
    path: Utf8PathBuf,
    announcement: Option<File>,
    _lock: File,
}

impl Claim {
    pub async fn take(home: &Home) -> Result<Self, CliError> {
        let path = home.state.join("gateway.lock");
        let failed = |error: io::Error| CliError::io(&format!("cannot lock {path}"), &error);
        DirBuilder::new().recursive(true).mode(0o700).create(&home.state).map_err(failed)?;
        let lock = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
        let lock = lock.map_err(failed)?;
        for _ in 0..TRIES {
            match lock.try_lock() {
                Ok(()) => {
                    let path = Announcement::path(&home.state);
                    // A dead gateway's. One that cannot be removed fails the announcement instead.
                    let _ = fs::remove_file(&path);
                    return Ok(Self { path, announcement: None, _lock: lock });
                }
                Err(TryLockError::Error(error)) => return Err(failed(error)),
                Err(TryLockError::WouldBlock) => match Announcement::find(&home.state) {
                    Some(Announcement { url, pid, .. }) => {
                        return Err(taken(&format!("process {pid} at {url}")));
                    }
                    None => tokio::time::sleep(BETWEEN_TRIES).await,
                },
            }
        }
        Err(taken(&format!("the process that holds {path}")))
    }

    /// Writes `gateway.json`, and gives its path.
    pub fn announce(&mut self, running: &Announcement) -> Result<&Utf8Path, CliError> {
        let written = serde_json::to_string(running).map_err(io::Error::from);
        let written = written.and_then(|json| write_private(&self.path, &json));
        let failed = |error| CliError::io(&format!("cannot write {}", self.path), &error);
        self.announcement = Some(written.map_err(failed)?);
        Ok(&self.path)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // One that stays is no longer locked, and so misleads nobody.
        let _ = fs::remove_file(&self.path);
    }
}

/// Replaces a file with one line that only its owner can read. It appears whole, and locked.
pub(super) fn write_private(path: &Utf8Path, line: &str) -> io::Result<File> {
    let draft = format!("{path}.new");
    // A leftover would keep its own mode.
    let _ = fs::remove_file(&draft);
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    file.lock()?;
    writeln!(file, "{line}")?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    Ok(file)
}

fn taken(owner: &str) -> CliError {
    CliError::new(
        "gateway_running",
        format!("this home is already served by {owner}"),
        Exit::Failed,
    )
    .with_hint("connect to that gateway, end it, or set TURNKEEP_HOME to another folder")
}
