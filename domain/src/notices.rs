//! What the host itself tells a model or an agent about work that was cut short.

use crate::client::TurnStatus;
use crate::command::fenced;
use crate::output::shorten;

const QUOTED_CHARS: usize = 2000;

pub const NEVER_STARTED: &str = "[This call never started, so it has had no effect.]";
pub const RAN_IN_PART: &str =
    "[This call was interrupted after it had started. It may have run in part, or in full.]";
/// For a call whose provider does not say when it starts.
pub const NO_RESULT: &str =
    "[This call was interrupted. It may not have run, or may have run in part.]";
/// Only a side agent sees a call in this state.
pub const UNFINISHED: &str = "[This call is still running, or waits for approval.]";

/// Follows a cut reply in one request to a model. It is not stored.
pub const GO_ON: &str = "[Your reply was cut off there, and what you write now is appended to it. \
    Go on from exactly that point, beginning with a space or a line break if one belongs there. \
    Repeat nothing, and do not mention the cut.]";

/// The message that continues an agent's turn.
pub const AFTER_RESTART: &str = "[The host restarted while you were working, and cut your turn \
    off. Go on from where you were. Whatever was under way may have run in part, so check before \
    you repeat it. Whatever waited for approval has not run.]";

/// Why a call that needed approval did not run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Declined,
    Forbidden,
    Unattended,
    Expired,
    Stopped,
    /// No client gave the result of a call that was its to run.
    Unanswered,
}

impl Refusal {
    /// The call's result.
    pub fn text(self) -> &'static str {
        match self {
            Self::Declined => "not run: the user declined it. Do not try it again unasked.",
            Self::Forbidden => "not run: every call that needs approval is declined here.",
            Self::Unattended => "not run: nobody was there to approve it.",
            Self::Expired => "not run: nobody was there to approve it in time.",
            Self::Stopped => NEVER_STARTED,
            Self::Unanswered => "[The client did not answer in time. It may have run the call.]",
        }
    }
}

/// Whether `text` asks a model to go on from a cut, for one that is a script.
pub fn asks_to_go_on(text: &str) -> bool {
    text == GO_ON || text.starts_with("[Your last turn ")
}

/// The message that goes on from an ended turn. It quotes the `opener` of one that is not the last.
pub(crate) fn after_turn(status: TurnStatus, opener: Option<&str>) -> String {
    let fate = if status == TurnStatus::Error { "failed" } else { "was interrupted" };
    let advice = "Go on from where it stopped, and repeat nothing that is already said or done.";
    match opener {
        None => format!("[Your last turn {fate} before it was finished. {advice}]"),
        Some(text) => format!(
            "[Your turn on this earlier message {fate} before it was finished. {advice}]\n{}",
            fenced(&shorten(text, QUOTED_CHARS))
        ),
    }
}

/// How the row of a failed compaction begins. Its failure follows.
pub(crate) const COMPACTION_FAILED: &str = "Compaction failed";
/// The same for tools whose source failed.
pub(crate) const TOOLS_MISSING: &str = "Some tools are missing";
