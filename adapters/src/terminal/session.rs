//! A shell that leads a process session, from its start until all of that session is gone.
//!
//! The shell is reaped last. Until then its id, which is also the session's, cannot go to another
//! process, so no stranger is taken for a member.

use std::collections::HashSet;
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

/// If this is dropped, as when the runtime shuts down, the guard ends the session.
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

    /// Sends TERM and then KILL, and waits only while some process of the session lives.
    /// Says whether there was one, other than a sandbox's own.
    pub async fn end(&self, is_sandbox: bool) -> bool {
        // A sandbox's first process ignores TERM. When it is killed, so is all that is in it.
        let but = is_sandbox.then_some("bwrap");
        let mut groups = living_groups(self.id, but);
        // With no descriptor to spare, the look finds nothing.
        groups.extend((!self.has_shell_exited()).then_some(self.id));
        if !groups.is_empty() {
            // A group that has read from its terminal is stopped, and would not act on TERM.
            signal(&groups, &[Signal::TERM, Signal::CONT]);
            if timeout(GRACE, self.emptied(&[], but)).await.is_err() {
                let _ = timeout(KILL_WAIT, self.emptied(&[Signal::KILL], None)).await;
            }
        }
        // A look at the session can miss a process that is being forked. This cannot.
        signal(&HashSet::from([self.id]), &[Signal::KILL]);
        if is_sandbox {
            let _ = timeout(KILL_WAIT, self.emptied(&[], None)).await;
        }
        !groups.is_empty()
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

    /// No event tells of the end of a process that is not one's child. Each look sends `signals`
    /// to what it finds, since a new group can appear at any time.
    async fn emptied(&self, signals: &[Signal], but: Option<&str>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let groups = living_groups(self.id, but);
            if groups.is_empty() && self.has_shell_exited() {
                return;
            }
            signal(&groups, signals);
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn signal(groups: &HashSet<Pid>, signals: &[Signal]) {
    for group in groups {
        for signal in signals {
            // This fails where nothing is left to end.
            let _ = process::kill_process_group(*group, *signal);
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

/// The process groups of `session` that have more than zombies and the program `but`. `timeout`,
/// and a shell with job control, make groups of their own, and no signal goes to a session as a whole.
#[cfg(target_os = "linux")]
fn living_groups(session: Pid, but: Option<&str>) -> HashSet<Pid> {
    // The `getsid` of rustix assumes that no session is 0, but that of a kernel thread is.
    use nix::unistd;

    let session = unistd::Pid::from_raw(session.as_raw_nonzero().get());
    let is_living = |id: unistd::Pid| {
        let stat = std::fs::read(format!("/proc/{id}/stat")).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        stat.rsplit_once(") ").is_some_and(|(start, state)| {
            !state.starts_with('Z') && start.split_once('(').map(|(_, name)| name) != but
        })
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(unistd::Pid::from_raw))
        .filter(|id| unistd::getsid(Some(*id)) == Ok(session) && is_living(*id))
        .filter_map(|id| Pid::from_raw(unistd::getpgid(Some(id)).ok()?.as_raw()))
        .collect()
}

/// Without `/proc`, only the shell's own group is known. macOS refuses a signal to one of zombies.
#[cfg(not(target_os = "linux"))]
fn living_groups(session: Pid, _but: Option<&str>) -> HashSet<Pid> {
    process::test_kill_process_group(session).iter().map(|()| session).collect()
}
