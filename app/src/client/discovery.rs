//! Finding the gateway that serves a home.

use std::fs::{File, TryLockError};
use std::io::BufReader;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

/// Where a running gateway is: the contents of `gateway.json`.
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    pub url: String,
    pub token: String,
    pub pid: u32,
    /// Which database has its sessions, if one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<String>,
}

impl Announcement {
    /// Its file in a home's state folder.
    pub fn path(state: &Utf8Path) -> Utf8PathBuf {
        state.join("gateway.json")
    }

    /// A gateway locks its own announcement, so a dead one's is ignored.
    pub fn find(state: &Utf8Path) -> Option<Self> {
        let file = File::open(Self::path(state)).ok()?;
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => serde_json::from_reader(BufReader::new(file)).ok(),
            _ => None,
        }
    }
}
