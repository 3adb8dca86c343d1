//! How a run ended.

use crate::cli::problem::{Exit, Problem};
use crate::{Category, Delivery, Failure, Retry, Turn, TurnStatus};

pub(super) enum Outcome {
    Complete,
    Interrupted,
    /// Stopped before the provider had the prompt.
    Withdrawn,
    /// Told to end before the turn's end could be seen.
    Abandoned,
    /// Told to end, while the gateway goes on with the turn.
    Detached,
    Failed(Problem),
    Rejected(Problem, Category),
    Unknown(Problem),
}

impl Outcome {
    /// The outcome of a message that will get no turn.
    pub fn of_delivery(state: &Delivery) -> Option<Self> {
        Some(match state {
            Delivery::Queued { .. } | Delivery::Sent | Delivery::Accepted { .. } => return None,
            Delivery::Rejected { category: Category::Withdrawn, .. } => Self::Withdrawn,
            Delivery::Rejected { category, retry, failure, .. } => {
                let exit = if *retry == Retry::Later { Exit::TryLater } else { Exit::Failed };
                Self::Rejected(Problem { exit, ..problem(failure, category.as_str()) }, *category)
            }
            Delivery::Unknown { failure, .. } => {
                let hint = "the prompt may or may not have been delivered, and will not be sent \
                            again; where the provider has a history, the session's next run looks there";
                let problem = Problem { exit: Exit::Unknown, ..problem(failure, "unknown") };
                Self::Unknown(problem.with_hint(hint))
            }
        })
    }

    pub fn of_turn(turn: &Turn) -> Self {
        match turn.status {
            TurnStatus::Complete => Self::Complete,
            TurnStatus::Error => Self::Failed(problem(&turn.failure, "internal")),
            _ => Self::Interrupted,
        }
    }

    pub fn status(&self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::Interrupted | Self::Withdrawn | Self::Abandoned | Self::Detached => "interrupted",
            Self::Failed(_) => "error",
            Self::Rejected(..) => "rejected",
            Self::Unknown(_) => "unknown",
        }
    }

    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Complete
            | Self::Interrupted
            | Self::Withdrawn
            | Self::Abandoned
            | Self::Detached => None,
            Self::Failed(problem) | Self::Rejected(problem, _) | Self::Unknown(problem) => {
                Some(problem)
            }
        }
    }
}

fn problem(failure: &Option<Failure>, otherwise: &'static str) -> Problem {
    let bare = Problem { reason: otherwise, cause: None, hint: None, exit: Exit::Failed };
    failure.clone().map_or(bare, Problem::from)
}
