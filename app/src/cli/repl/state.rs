//! Everything that the REPL knows. The files that act on it add their own methods.

use std::collections::HashMap;
use std::time::Instant;

use crossterm::event::KeyCode;
use tokio::task::JoinSet;

use super::editor::Editor;
use super::open_approval::OpenApproval;
use super::outgoing::{BackgroundResult, Submitted};
use super::picker::Picker;
use super::recall::Recall;
use super::screen::Screen;
use super::view::View;
use crate::cli::args::Options;
use crate::cli::error::CliError;
use crate::cli::target::SessionTarget;
use crate::client::Feed;
use crate::compose::Storage;
use crate::{Delivery, ExecutionId, RowId, SessionId, Snapshot, TurnStatus};

pub(super) struct Repl {
    pub storage: Storage,
    pub options: Options,
    pub target: SessionTarget,
    /// A session is created with its first input, so that merely starting leaves none behind.
    pub session: Option<OpenSession>,
    /// The last whole row of a session that was lost, after which its drawing goes on.
    pub drawn_up_to: Option<RowId>,
    /// This process's sessions that were left. Their commands run on, and keep them locked.
    pub visited: HashMap<SessionId, SessionTarget>,
    pub screen: Screen,
    pub view: View,
    pub editor: Editor,
    pub recall: Recall,
    pub picker: Option<Picker>,
    pub asking: Option<OpenApproval>,
    pub has_offered_auto: bool,
    pub background: JoinSet<BackgroundResult>,
    pub submitted: Submitted,
    pub activity: Option<Busy>,
    /// A line under the editor, until the next key.
    pub tip: Option<String>,
    /// The last key and its time, if it may yet turn out to mean something by itself or doubled.
    pub last_key: Option<(KeyCode, Instant)>,
    /// Where `/jobs more` goes on.
    pub paging: Option<(ExecutionId, u64)>,
    pub is_leaving: bool,
    /// Piped input cannot go past an approval that waits.
    pub left_waiting: Option<CliError>,
}

pub(super) struct OpenSession {
    pub state: Snapshot,
    pub events: Feed,
    /// A request was answered, and the event that starts its work has not come yet.
    pub expects_work: bool,
}

pub(super) struct Busy {
    pub since: Instant,
    pub notice: Option<String>,
}

impl Repl {
    /// Whether there is anything for Esc to stop.
    pub fn is_working(&self) -> bool {
        !self.submitted.awaiting_model.is_empty()
            || self.session.as_ref().is_some_and(|OpenSession { state, expects_work, .. }| {
                *expects_work
                    || state.running
                    || state.submissions.iter().any(|r| matches!(r.state, Delivery::Queued { .. }))
                    || state
                        .executions
                        .iter()
                        .any(|c| !c.background && c.row_id.is_none() && c.task_id.is_none())
            })
    }

    /// Piped lines take turns, so that a script's outcome does not depend on timing.
    pub fn is_ready_for_a_line(&self) -> bool {
        let mut tasks = self.session.iter().flat_map(|session| &session.state.tasks);
        !self.is_working()
            && self.background.is_empty()
            && tasks.all(|task| task.status != TurnStatus::Running)
    }

    pub fn update_activity(&mut self) {
        if self.is_working() {
            self.activity.get_or_insert_with(|| Busy { since: Instant::now(), notice: None });
        } else {
            self.activity = None;
        }
    }
}
