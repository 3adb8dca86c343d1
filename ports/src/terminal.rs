//! A terminal: runs shell commands, and gives their raw output.

use async_trait::async_trait;
use camino::{Utf8Path, Utf8PathBuf};

/// The size of a PTY, in rows and columns.
pub const PTY_SIZE: (u16, u16) = turnkeep_domain::limits::SCREEN_SIZE;

/// Runs commands. The host adds approvals, timeouts, masking and history.
#[async_trait]
pub trait Terminal: Send + Sync {
    /// Starts a command. It gets no input, and must not be able to reach the user's own terminal.
    async fn spawn(&self, command: ShellCommand) -> Result<Box<dyn Job>, TerminalError>;

    /// The shell that reads commands, such as `fish`. The model is told, so that it writes for it.
    fn shell_name(&self) -> Option<String> {
        None
    }

    /// Its way to confine a command, if it has one. Without that, no session can be isolated.
    #[doc(hidden)]
    fn sandbox(&self) -> Option<&dyn Sandbox> {
        None
    }
}

/// Runs commands that can reach only part of the machine, and leave no process behind.
#[doc(hidden)]
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Says why no command could be confined to `folder`, and how to change that.
    async fn check(&self, folder: &Utf8Path) -> Result<(), NoSandbox>;

    /// Like [`Terminal::spawn`]. A command that cannot be confined must not run.
    async fn spawn_within(
        &self,
        command: ShellCommand,
        confinement: &Confinement,
    ) -> Result<Box<dyn Job>, TerminalError>;
}

#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("no sandbox can be made: {cause}")]
pub struct NoSandbox {
    pub cause: String,
    pub hint: &'static str,
}

/// What a command in a [`Sandbox`] can reach. Every path is absolute.
#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Confinement {
    /// The working folder.
    pub folder: Utf8PathBuf,
    pub is_writable: bool,
    /// Files and folders that can be neither read nor written. None is a link, and none need exist.
    pub hidden: Vec<Utf8PathBuf>,
    /// Those in the working folder that must stay as they are: a file, a folder, a link or nothing.
    pub frozen: Vec<Utf8PathBuf>,
    pub has_network: bool,
    pub has_unix_sockets: bool,
}

// `automock` would panic at `shell_name` in every test that sets no expectation for it.
#[cfg(feature = "mocks")]
mockall::mock! {
    /// A mock of [`Terminal`], which names no shell.
    #[derive(Debug)]
    pub Terminal {}

    #[async_trait]
    impl Terminal for Terminal {
        async fn spawn(&self, command: ShellCommand) -> Result<Box<dyn Job>, TerminalError>;
    }
}

/// A running command. Dropping it, or the death of the host, must end all of its processes.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Job: Send {
    /// Waits for more output, or for the exit, which is the last event.
    ///
    /// The exit comes when the shell has exited, even if a child still holds its output, and after
    /// what the shell left behind has been ended. Dropping the future must lose nothing.
    async fn next(&mut self) -> JobEvent;

    /// Ends the command, gently at first. The exit must follow within a few seconds.
    fn end(&mut self);
}

/// What to run.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShellCommand {
    /// The text that the shell is given.
    pub text: String,
    /// The folder to start in.
    pub cwd: Utf8PathBuf,
    /// Whether its output goes to a PTY of [`PTY_SIZE`], and not to a pipe.
    pub pty: bool,
    /// Environment variables that it must not get.
    pub hidden_variables: Vec<String>,
}

impl ShellCommand {
    /// A command on a pipe, with the whole environment.
    pub fn new(text: impl Into<String>, cwd: impl Into<Utf8PathBuf>) -> Self {
        Self { text: text.into(), cwd: cwd.into(), pty: false, hidden_variables: Vec::new() }
    }
}

/// Something that a command did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobEvent {
    /// Some of its stdout and stderr, in the order written. It may end in the middle of anything.
    Output(Vec<u8>),
    /// It is over.
    Exited(Exit),
}

/// How a command ended.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exit {
    /// The shell's exit status, or 128 plus the signal that ended it. `None` if it is not known.
    pub code: Option<i32>,
    /// The folder that the shell ended in, if that is known.
    pub cwd: Option<Utf8PathBuf>,
    /// Whether the shell exited by itself and left processes running, which were then ended.
    pub left_processes: bool,
}

impl Exit {
    /// An exit with this status, in an unknown folder.
    pub fn with_code(code: i32) -> Self {
        Self { code: Some(code), ..Self::default() }
    }
}

/// Why a command could not be started.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TerminalError {
    /// Its folder does not exist, or is not a folder.
    #[error("there is no folder {0}")]
    NoSuchFolder(Utf8PathBuf),
    /// Anything else. The text names the cause, and never quotes the command.
    #[error("{0}")]
    CannotStart(String),
}
