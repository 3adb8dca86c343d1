//! Finding and running other programs.

use std::env;
use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::error::{Context, Error, Result, ensure};

/// How long [`capture`] waits, so that a hung program fails its task instead of stalling it.
const CAPTURE_LIMIT: Duration = Duration::from_secs(180);

/// What a finished program left behind.
pub struct Captured {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// The time from before its start until after its end.
    pub elapsed: Duration,
}

/// Runs `command` on this terminal, and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result {
    let status = command.status().context(format!("cannot start `{}`", describe(command)))?;
    ensure(status.success(), format!("`{}` ended with {status}", describe(command)))
}

/// Runs `command` with its diagnostics on this terminal, and returns its standard output.
pub fn read(command: &mut Command) -> Result<String> {
    let shown = describe(command);
    let output =
        command.stderr(Stdio::inherit()).output().context(format!("cannot start `{shown}`"))?;
    ensure(output.status.success(), format!("`{shown}` ended with {}", output.status))?;
    String::from_utf8(output.stdout).context(format!("cannot read the output of `{shown}`"))
}

/// Runs `command` silently with no input, and returns the outcome whatever its exit status.
pub fn capture(command: &mut Command) -> Result<Captured> {
    let program = command.get_program().display().to_string();
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let started = Instant::now();
    let child = command.spawn().context(format!("cannot start {program}"))?;
    let pid = Pid::from_raw(child.id().cast_signed());
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send((child.wait_with_output(), started.elapsed())));
    let Ok((output, elapsed)) = receiver.recv_timeout(CAPTURE_LIMIT) else {
        let _ = kill(pid, Signal::SIGKILL);
        return Err(Error::Failed(format!("{program} did not end within {CAPTURE_LIMIT:?}")));
    };
    let output = output.context(format!("cannot read the output of {program}"))?;
    Ok(Captured {
        status: output.status,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        elapsed,
    })
}

/// A command that sees none of the user's settings: it lives and works in `home`.
pub fn clean_command(program: &Utf8Path, home: &Utf8Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).current_dir(home);
    command
}

/// `outer`, given the program and arguments of `inner` to run, in its folder and with its variables.
pub fn wrap(mut outer: Command, inner: &Command) -> Command {
    outer.arg(inner.get_program()).args(inner.get_args());
    for (name, value) in inner.get_envs() {
        match value {
            Some(value) => outer.env(name, value),
            None => outer.env_remove(name),
        };
    }
    if let Some(folder) = inner.get_current_dir() {
        outer.current_dir(folder);
    }
    outer
}

/// Keeps the inherited variables whose names are `unwanted` away from `command`.
pub fn remove_variables(command: &mut Command, unwanted: impl Fn(&str) -> bool) {
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(&unwanted) {
            command.env_remove(name);
        }
    }
}

/// A command that runs `task` in a new process of this program.
pub fn own_task(task: &str) -> Result<Command> {
    let mut command = Command::new(env::current_exe().context("cannot find xtask itself")?);
    command.arg(task);
    Ok(command)
}

/// The absolute path of the program `name` on the `PATH`.
pub fn find_program(name: &str) -> Option<Utf8PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .filter_map(|folder| camino::absolute_utf8(folder.join(name)).ok())
        .find(|path| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        })
}

/// The value of an environment variable, unless it is unset or blank.
pub fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn describe(command: &Command) -> String {
    let words: Vec<&OsStr> =
        [command.get_program()].into_iter().chain(command.get_args()).collect();
    words.join(OsStr::new(" ")).display().to_string()
}
