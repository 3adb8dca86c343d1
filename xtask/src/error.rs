//! Why a task stopped.

use std::fmt::Display;

/// The result of a task, or of a part of one.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a task stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command line names no task.
    #[error("expected one of these tasks\n\n{}", crate::USAGE)]
    Usage,
    /// Something optional is not on this machine, so `ci` skips the step that needs it.
    #[error("{0}")]
    Unavailable(String),
    /// A check did not hold, or could not be carried out.
    #[error("{0}")]
    Failed(String),
}

/// Adds what was being attempted to a foreign error or a missing value.
pub trait Context<T> {
    /// Fails with `message`, followed by the cause if there is one.
    fn context(self, message: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, message: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Failed(format!("{message}: {cause}")))
    }
}

impl<T> Context<T> for Option<T> {
    fn context(self, message: impl Display) -> Result<T> {
        self.ok_or_else(|| Error::Failed(message.to_string()))
    }
}

/// Fails with `message` unless `condition` holds.
pub fn ensure(condition: bool, message: impl Display) -> Result {
    condition.then_some(()).context(message)
}
