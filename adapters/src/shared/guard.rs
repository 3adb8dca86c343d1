//! A small process that ends a process group or session when the host ends, even by `kill -9`.

use std::io::{self, PipeWriter};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};
use tokio::runtime::Handle;

/// Waits for the end of its input. Then it sends TERM, and two seconds later KILL, to the process
/// session that the input named, or else to its own group. It lets go of a session that has
/// emptied, since the id is then free for another.
const SCRIPT: &str = r#"
trap '' TERM
session=
while read -r id; do session=$id; done
send() {
    if [ -z "$session" ]; then kill -s "$1" 0; return; fi
    groups=-$session
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        # After the program's name come its state, parent, group and session.
        set -- "$1" ${line##*) }
        [ "$5" = "$session" ] && case "$groups " in *"-$4 "*) ;; *) groups="$groups -$4" ;; esac
    done
    reached=false
    for group in $groups; do kill -s "$1" -- "$group" && reached=true; done
    $reached
}
send TERM || exit
tenths=0
while [ $((tenths += 1)) -le 20 ]; do
    sleep 0.1
    send 0 || exit
done
send KILL
"#;

/// The leader of a new process group. Dropping it has the effect of the host's end.
pub(crate) struct Guard {
    id: Pid,
    /// While it is not reaped, no other group can get the same id.
    process: Option<Child>,
    #[cfg_attr(not(feature = "terminal"), expect(dead_code, reason = "it is only held"))]
    input: PipeWriter,
}

impl Guard {
    pub fn start() -> io::Result<Self> {
        let (stdin, input) = io::pipe()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT]).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        command.stdin(stdin).stdout(Stdio::null()).stderr(Stdio::null());
        let process = command.process_group(0).spawn()?;
        Ok(Self { id: id_of(&process)?, process: Some(process), input })
    }

    /// The id of its own group, which a program joins to be guarded.
    #[cfg(any(feature = "acp", feature = "codex", feature = "mcp"))]
    pub fn id(&self) -> Pid {
        self.id
    }

    /// Asks the rest of its own group to end.
    #[cfg(any(feature = "acp", feature = "codex", feature = "mcp"))]
    pub fn terminate(&self) {
        // A kill follows in any case.
        let _ = kill_process_group(self.id, Signal::TERM);
    }

    /// Kills its own group, itself included.
    pub fn kill(&self) {
        // A failure shows as an exit that never comes.
        let _ = kill_process_group(self.id, Signal::KILL);
    }

    /// Its input. A process in another session cannot join its group, and writes its session's
    /// id here as a line, before it lets go of this pipe.
    #[cfg(feature = "terminal")]
    pub fn input(&self) -> io::Result<PipeWriter> {
        self.input.try_clone()
    }

    /// Ends it without its signalling the session that it was told of.
    #[cfg(feature = "terminal")]
    pub async fn dismiss(mut self) {
        self.kill();
        if let Some(mut process) = self.process.take() {
            let _ = process.wait().await;
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // Tokio can miss the exit of a dropped child, which then stays a zombie until another exits.
        if let (Some(mut process), Ok(runtime)) = (self.process.take(), Handle::try_current()) {
            runtime.spawn(async move { process.wait().await });
        }
    }
}

/// The id of a child that is not yet reaped.
pub(crate) fn id_of(child: &Child) -> io::Result<Pid> {
    let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    id.ok_or_else(|| io::Error::other("the process has no id"))
}
