//! The processes that a test caused, known by the folder that they work in.

use std::fs;
use std::os::fd::OwnedFd;

use camino::Utf8Path;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

const PATIENCE: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

pub struct Process {
    pub name: String,
    /// Unlike a process id, this can never come to mean another process.
    handle: OwnedFd,
}

impl Process {
    pub fn all_in(folder: &Utf8Path) -> Vec<Self> {
        let open = |entry: fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let handle = pidfd_open(pid, PidfdFlags::empty()).ok()?;
            fs::read_link(entry.path().join("cwd")).ok().filter(|cwd| cwd == folder)?;
            let name = fs::read_to_string(entry.path().join("comm")).ok()?.trim().to_owned();
            Some(Self { name, handle })
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(open).collect()
    }

    pub fn kill(&self) {
        // It may have ended by itself.
        let _ = pidfd_send_signal(&self.handle, Signal::KILL);
    }

    #[track_caller]
    pub fn assert_ends(&self) {
        let mut watched = [PollFd::new(&self.handle, PollFlags::IN)];
        let ended = rustix::io::retry_on_intr(|| poll(&mut watched, Some(&PATIENCE))).unwrap();
        assert_eq!(ended, 1, "`{}` is still running", self.name);
    }
}
