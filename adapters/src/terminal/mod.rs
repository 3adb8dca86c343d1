//! Runs commands on this machine, in the user's shell, and on Linux in a sandbox if asked to.

mod bubblewrap;
mod environment;
mod folder;
mod frozen;
mod job;
mod output;
mod seccomp;
mod session;
#[cfg(test)]
mod tests;

use std::env;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use camino::{Utf8Path, Utf8PathBuf};
use tokio::process::Command;
use turnkeep_ports::expand_home;
use turnkeep_ports::terminal::{
    Confinement, Job, JobEvent, NoSandbox, Sandbox, ShellCommand, Terminal, TerminalError,
};

use self::folder::FolderReport;
use self::frozen::Frozen;
use self::job::LocalJob;
use self::output::Output;
use self::session::Session;

/// Runs each command with `-c` in a shell that is not interactive, in a process session of its own.
///
/// A command's stdin is `/dev/null`, and pagers, editors and credential prompts are switched off.
/// When its shell exits, the rest of its session gets TERM, and KILL two seconds later. The same
/// happens when it is ended or dropped, or the host dies. A process that leaves the session is out
/// of reach, and so is one that leaves the shell's process group on a system other than Linux.
///
/// The folder that a command ended in is known for sh, dash, bash, ksh, zsh and fish, unless the
/// command replaces the shell with `exec` or sets an `EXIT` trap.
///
/// Under a host's isolation, a model's commands run in bubblewrap, which must be on the `PATH`.
#[derive(Debug, Clone)]
#[must_use]
pub struct LocalTerminal {
    shell: Utf8PathBuf,
    has_made_sandbox: Arc<AtomicBool>,
}

impl LocalTerminal {
    /// A terminal with the shell that `$SHELL` names, or else `/bin/sh`.
    pub fn new() -> Self {
        let shell = env::var("SHELL").ok().filter(|shell| !shell.trim().is_empty());
        let shell = expand_home(shell.as_deref().map_or("/bin/sh", str::trim));
        Self { shell, has_made_sandbox: Arc::default() }
    }

    /// Uses the shell at `path`, or of that name on the `PATH`.
    pub fn shell(mut self, path: impl Into<Utf8PathBuf>) -> Self {
        self.shell = path.into();
        self
    }

    async fn run(
        &self,
        command: ShellCommand,
        within: Option<(Utf8PathBuf, &Confinement)>,
    ) -> Result<Box<dyn Job>, TerminalError> {
        if command.text.contains('\0') {
            let cause = "the command has a NUL character, which no shell can be given";
            return Err(TerminalError::CannotStart(cause.to_owned()));
        }
        match self.start(&command, within).await {
            Ok(job) => Ok(Box::new(job)),
            Err(_) if !command.cwd.is_dir() => Err(TerminalError::NoSuchFolder(command.cwd)),
            Err(error) => Err(TerminalError::CannotStart(self.explain(&error, &command))),
        }
    }

    /// `within` is bubblewrap's program, and what it is to let the command reach.
    async fn start(
        &self,
        command: &ShellCommand,
        within: Option<(Utf8PathBuf, &Confinement)>,
    ) -> io::Result<LocalJob> {
        // A relative path means one from here, not from the command's folder.
        let path = match self.shell.as_str().contains('/') {
            true => camino::absolute_utf8(&self.shell)?,
            false => self.shell.clone(),
        };
        let (mut shell, mut inherited) = match &within {
            Some((program, confinement)) => {
                bubblewrap::command(program, confinement, &command.cwd, &path)?
            }
            None => (Command::new(path), Vec::new()),
        };
        environment::prepare(&mut shell, command);
        let (folder, pipes) = FolderReport::ask(&mut shell, &self.shell, &command.text)?;
        inherited.extend(pipes);
        let (output, writer) = if command.pty { Output::pty() } else { Output::pipe() }?;
        shell.current_dir(&command.cwd);
        shell.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let frozen = within.map(|(_, confinement)| Frozen::note(confinement));
        let session = Session::start(shell, command.pty, inherited).await?;
        Ok(LocalJob::new(session, output, folder, frozen))
    }

    fn explain(&self, error: &io::Error, command: &ShellCommand) -> String {
        let (shell, cwd) = (&self.shell, &command.cwd);
        match error.kind() {
            io::ErrorKind::ArgumentListTooLong => format!(
                "the command has {} bytes, more than this system passes to a program; \
                 split it, or put it in a file",
                command.text.len()
            ),
            _ if !cwd.join(".").is_dir() => format!("cannot enter the folder {cwd}: {error}"),
            io::ErrorKind::NotFound => format!("the shell `{shell}` was not found"),
            _ => format!("cannot start the shell `{shell}`: {error}"),
        }
    }
}

impl Default for LocalTerminal {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Terminal for LocalTerminal {
    async fn spawn(&self, command: ShellCommand) -> Result<Box<dyn Job>, TerminalError> {
        self.run(command, None).await
    }

    fn shell_name(&self) -> Option<String> {
        self.shell.file_name().map(str::to_owned)
    }

    fn sandbox(&self) -> Option<&dyn Sandbox> {
        Some(self)
    }
}

#[async_trait]
impl Sandbox for LocalTerminal {
    async fn check(&self, folder: &Utf8Path) -> Result<(), NoSandbox> {
        let program = bubblewrap::find(folder)?;
        if self.has_made_sandbox.load(Ordering::Relaxed) {
            return Ok(());
        }
        let nothing = Confinement { folder: "/etc".into(), ..Confinement::default() };
        let (plain, command) = (Self::new().shell("/bin/sh"), ShellCommand::new("echo made", "/"));
        let mut job =
            plain.run(command, Some((program, &nothing))).await.map_err(bubblewrap::failed)?;
        let mut said = Vec::new();
        while let JobEvent::Output(bytes) = job.next().await {
            said.extend(bytes);
        }
        if !said.ends_with(b"made\n") {
            return Err(bubblewrap::failed(String::from_utf8_lossy(&said).trim()));
        }
        self.has_made_sandbox.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn spawn_within(
        &self,
        command: ShellCommand,
        confinement: &Confinement,
    ) -> Result<Box<dyn Job>, TerminalError> {
        let folder = &confinement.folder;
        if folder == "/" || confinement.hidden.contains(folder) {
            let cause = format!("a sandbox cannot have {folder} as its working folder");
            return Err(TerminalError::CannotStart(cause));
        }
        let program = bubblewrap::find(folder)
            .map_err(|why| TerminalError::CannotStart(format!("{why}; {}", why.hint)))?;
        self.run(command, Some((program, confinement))).await
    }
}
