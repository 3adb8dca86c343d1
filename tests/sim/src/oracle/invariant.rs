//! What must always hold, by name.

use std::fmt;

/// The outcome of a check.
pub type Verdict = Result<(), Violation>;

/// A promise of the host. `docs/simulation.md` states each one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invariant {
    NothingLost,
    NeverTwice,
    AcceptedIsDelivered,
    RejectedIsNotDelivered,
    Context,
    Order,
    OpeningHold,
    SyncBeforeSend,
    FinalIsFinal,
    Stop,
    Cut,
    Continuation,
    Approval,
    ToolCall,
    Command,
    SideAgent,
    OneProvider,
    Replay,
    Checkpoint,
    Fork,
    Snapshot,
    Settles,
    NoPanic,
}

/// An invariant that did not hold.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{invariant}: {detail}")]
pub struct Violation {
    /// Which.
    pub invariant: Invariant,
    /// How.
    pub detail: String,
}

impl Invariant {
    /// A violation of it.
    pub fn broken(self, detail: String) -> Violation {
        Violation { invariant: self, detail }
    }
}

impl fmt::Display for Invariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Breaks `invariant` unless `holds`.
pub fn ensure(holds: bool, invariant: Invariant, detail: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(invariant.broken(detail())) }
}
