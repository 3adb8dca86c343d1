//! An agent that is a program, spoken to over its standard input and output.
//!
//! An adapter starts its agent through a [`Launcher`], so that a test can put a fake in its place
//! and an embedder can run it elsewhere, such as in a container.

use async_trait::async_trait;
use camino::Utf8Path;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::ProviderError;

/// Starts an agent's program.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Starts it in `cwd`.
    async fn launch(&self, cwd: &Utf8Path) -> Result<Launched, ProviderError>;
}

/// A running program. Dropping it must end the program.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Process: Send + Sync {
    /// Asks for its end by force, without waiting for it.
    fn kill(&self);

    /// Waits for its end, and describes that, as in `exit status 1: the last of its stderr`.
    /// Any number of callers may wait. The text is treated as unsafe.
    async fn exited(&self) -> String;
}

/// A program and its two pipes.
#[non_exhaustive]
pub struct Launched {
    /// Its standard input. Dropping this asks it to end.
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    /// Its standard output.
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    /// The program.
    pub process: Box<dyn Process>,
}

impl Launched {
    /// Joins the three parts.
    pub fn new(
        stdin: impl AsyncWrite + Send + Unpin + 'static,
        stdout: impl AsyncRead + Send + Unpin + 'static,
        process: impl Process + 'static,
    ) -> Self {
        Self { stdin: Box::new(stdin), stdout: Box::new(stdout), process: Box::new(process) }
    }
}
