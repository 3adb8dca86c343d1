//! Where a turn is, and how it can end.

use crate::failure::Failure;
use crate::machine::time::Moment;
use crate::provider::Handle;

/// What the provider is doing, as far as it has said.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Phase {
    Idle,
    /// A compaction waits for the provider to start.
    CompactionDue {
        open_by: Moment,
    },
    CompactionOpening {
        open_by: Moment,
    },
    /// A message was handed over to open a turn. This has no deadline.
    Opening,
    Running(Handle),
    /// The turn is live, and the provider is not working on it. It waits for an approval, for its
    /// provider to start, or for its next owner.
    Paused,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Completed,
    Interrupted,
    /// Interrupted by the host's end, or by lost storage.
    Cut(Failure),
    Failed(Failure),
}
