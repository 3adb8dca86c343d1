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
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Completed,
    Interrupted,
    Failed(Failure),
}
