//! A shell that leads a process session, from its start until all of its group is gone.
//!
//! The shell is reaped last. Until then its id, which is also the group's, cannot go to another
//! process, so no signal from here reaches a stranger.

use std::io::{self, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use tokio::process::{Child, Command};
use tokio::signal::unix::{self as signals, SignalKind};
use tokio::time::{sleep, timeout};

use crate::shared::guard::{Guard, id_of};

/// The time from TERM to KILL.
const GRACE: Duration = Duration::from_secs(2);
/// KILL does not end a process that is stuck in the kernel, or that belongs to another user.
const KILL_WAIT: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// If this is dropped, as when the runtime shuts down, the guard ends the group.
pub(super) struct Session {
    id: Pid,
    shell: Child,
    guard: Guard,
    child_exits: signals::Signal,
}

impl Session {
    /// Starts `shell` with the descriptors in `inherited`. With `pty`, its stdout becomes its
    /// controlling terminal; without, it has none.
    pub async fn start(mut shell: Command, pty: bool, inherited: Vec<OwnedFd>) -> io::Result<Self> {
        let child_exits = signals::signal(SignalKind::child())?;
        let guard = Guard::start()
            .map_err(|error| io::Error::other(format!("its guard /bin/sh failed: {error}")))?;
        let to_guard = guard.input()?;
        // SAFETY: between fork and exec, `enter` only makes system calls and writes to its stack.
        #[expect(unsafe_code, reason = "std has no stable way to start a process in a new session")]
        unsafe {
            shell.pre_exec(move || enter(&to_guard, pty, &inherited));
        }
        match shell.spawn() {
            Ok(shell) => Ok(Self { id: id_of(&shell)?, shell, guard, child_exits }),
            Err(error) => {
                guard.dismiss().await;
                Err(error)
            }
        }
    }

    /// Waits for the shell's exit, and does not reap it.
    pub async fn shell_exit(&mut self) {
        while !self.has_shell_exited() && self.child_exits.recv().await.is_some() {}
    }

    /// Sends TERM and then KILL, and waits only while some process of the group lives.
    pub async fn end_group(&self) {
        for (signal, patience) in [(Signal::TERM, GRACE), (Signal::KILL, KILL_WAIT)] {
            // This fails where nothing is left to end.
            let _ = process::kill_process_group(self.id, signal);
            if timeout(patience, self.emptied()).await.is_ok() {
                break;
            }
        }
        // A look at the group can miss a process that is being forked. This cannot.
        let _ = process::kill_process_group(self.id, Signal::KILL);
    }

    /// The shell's exit status, or 128 plus the signal that ended it. If it lives still, tokio
    /// reaps it later.
    pub async fn reap(mut self) -> Option<i32> {
        self.guard.dismiss().await;
        let status = self.shell.try_wait().ok()??;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    fn has_shell_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        match process::waitid(WaitId::Pid(self.id), options) {
            // macOS also reports a stop here.
            Ok(status) => status.is_some_and(|status| !status.stopped()),
            Err(_) => true,
        }
    }

    /// No event tells of the end of a process that is not one's child.
    async fn emptied(&self) {
        let mut pause = FIRST_PAUSE;
        while !self.has_shell_exited() || has_living_member(self.id) {
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

/// Runs in the new process, before the shell does. It must not allocate or take a lock.
fn enter(mut to_guard: &PipeWriter, pty: bool, inherited: &[OwnedFd]) -> io::Result<()> {
    let id = process::setsid()?;
    // This process holds the guard's input open until exec, so even if the host has just died,
    // the guard learns the id before it acts.
    let mut line = io::Cursor::new([0; 16]);
    writeln!(line, "{}", id.as_raw_nonzero())?;
    to_guard.write_all(&line.get_ref()[..line.position() as usize])?;
    if pty {
        process::ioctl_tiocsctty(rustix::stdio::stdout())?;
    }
    Ok(inherited.iter().try_for_each(|pipe| fcntl_setfd(pipe, FdFlags::empty()))?)
}

/// Linux lets a signal reach a group of zombies, so each process has to be looked at.
#[cfg(target_os = "linux")]
fn has_living_member(group: Pid) -> bool {
    // The `getpgid` of rustix assumes that no group is 0, but that of a kernel thread is.
    use nix::unistd::{Pid, getpgid};

    let group = Pid::from_raw(group.as_raw_nonzero().get());
    let is_living = |id: Pid| {
        let stat = std::fs::read(format!("/proc/{id}/stat")).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        stat.rsplit_once(") ").is_some_and(|(_, state)| !state.starts_with('Z'))
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw))
        .any(|id| getpgid(Some(id)) == Ok(group) && is_living(id))
}

/// macOS refuses a signal to a group of zombies.
#[cfg(not(target_os = "linux"))]
fn has_living_member(group: Pid) -> bool {
    process::test_kill_process_group(group).is_ok()
}
