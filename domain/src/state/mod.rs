//! A session as its journal describes it: small folds, and the views that are read from them.
//!
//! A repaired journal lacks records, so no fold may assume that an entry's subject exists.
//! One that was pieced together by hand can repeat them.

mod approvals;
mod checkpoint;
mod commands;
mod context;
mod events;
mod inheritance;
mod input_filter;
mod past;
mod replay;
mod search;
mod snapshot;
mod spending;
mod submissions;
mod tasks;
mod timeline;
mod transcript;

pub use checkpoint::{Checkpoint, Depth, Mark, NewSegment, PageReader, Segment, Sizes};
pub(crate) use commands::ShellRequest;
pub(crate) use context::neutral_call_id;
pub use inheritance::Inheritance;
pub use input_filter::InputFilter;
pub use replay::{LacksPast, Replay, events_after};
pub use search::Query;
pub use snapshot::Extent;
pub use spending::{Meter, Spend, Spending, Tally};
pub(crate) use submissions::Submission;
pub(crate) use tasks::TaskRequest;
pub use timeline::Timeline;
pub(crate) use transcript::TRUNCATED;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::approvals::Approvals;
use self::checkpoint::SegmentIndex;
use self::commands::Commands;
use self::context::Round;
use self::submissions::Submissions;
use self::tasks::Tasks;
use self::transcript::Transcript;
use crate::client::{Approval, ApprovalPolicy, Delivery, Isolation, ToolRequest, TurnStatus};
use crate::expense::Cost;
use crate::failure::Failure;
use crate::ids::{ExecutionId, InputId, RequestId, RowId, SessionId};
use crate::journal::{Entry, Origin, Record, Route, Stamp};
use crate::params::Params;
use crate::provider::Preamble;
use crate::rejection::Category;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionState {
    pub id: SessionId,
    pub origin: Origin,
    pub route: Route,
    pub title: Option<String>,
    pub model: Option<String>,
    pub params: Params,
    pub approve: Option<ApprovalPolicy>,
    pub isolation: Option<Isolation>,
    pub thread: Option<String>,
    /// The stamp of the latest record.
    pub latest: Stamp,
    pub spending: Spending,
    meter: Meter,
    pub(crate) submissions: Submissions,
    pub(crate) transcript: Transcript,
    pub(crate) approvals: Approvals,
    pub(crate) commands: Commands,
    pub(crate) tasks: Tasks,
    rounds: BTreeMap<RowId, Round>,
    pub(crate) pinned: Option<Preamble>,
    /// That of all its turns.
    cost: Option<Cost>,
    last_failure: Option<Failure>,
    /// What the latest `/mode` chose.
    agent_mode: Option<String>,
    inheritance: Option<Inheritance>,
    /// What a checkpoint has moved out of the folds above.
    segments: SegmentIndex,
}

impl SessionState {
    pub fn fold<'a>(id: SessionId, records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut state = Self {
            id,
            origin: Origin::default(),
            route: Route::default(),
            title: None,
            model: None,
            params: Params::default(),
            approve: None,
            isolation: None,
            thread: None,
            latest: Stamp::default(),
            spending: Spending::default(),
            meter: Meter::default(),
            submissions: Submissions::default(),
            transcript: Transcript::default(),
            approvals: Approvals::default(),
            commands: Commands::default(),
            tasks: Tasks::default(),
            rounds: BTreeMap::new(),
            pinned: None,
            cost: None,
            last_failure: None,
            agent_mode: None,
            inheritance: None,
            segments: SegmentIndex::default(),
        };
        records.into_iter().for_each(|record| state.apply(record));
        state
    }

    pub fn apply(&mut self, record: &Record) {
        self.latest = record.stamp;
        self.submissions.apply(record);
        self.transcript.apply(record, &self.submissions);
        self.approvals.apply(&record.entry);
        self.commands.apply(&record.entry);
        self.tasks.apply(&record.entry);
        if let Some(spend) = self.meter.read(record) {
            self.spending.add(spend);
        }
        match &record.entry {
            Entry::Round { first, replay } => {
                self.rounds.insert(*first, Round { replay: replay.clone(), issuer: self.issuer() });
            }
            Entry::Created { origin, route } => {
                (self.title, self.model) = (origin.title.clone(), origin.model.clone());
                (self.origin, self.route) = (origin.clone(), route.clone());
                self.params = origin.params.unwrap_or_default();
                self.isolation = origin.isolation;
            }
            Entry::Updated(changes) => {
                changes.apply_to(&mut self.title, &mut self.model);
                self.params = changes.params_after(self.params);
                self.approve = changes.approve.or(self.approve);
                self.isolation = changes.isolation.or(self.isolation);
            }
            Entry::ClientTools(tools) => {
                (self.origin.client_tools, self.pinned) = (tools.clone(), None)
            }
            Entry::Pinned(preamble) => self.pinned = Some(preamble.clone()),
            Entry::Accepted { input, .. } => {
                self.note_mode(input);
                self.note_told(input);
            }
            Entry::Inherited { thread, through } => {
                self.inheritance = Some(Inheritance::new(record, thread, through));
                (self.thread, self.agent_mode, self.last_failure) = (None, None, None);
            }
            Entry::ThreadForked(thread) => {
                (self.thread, self.inheritance) = (Some(thread.clone()), None);
            }
            Entry::Rerouted(route) => {
                // Whoever moves a session to another profile wants that one's instructions.
                self.pinned.take_if(|_| !route.is_like(&self.route));
                self.route = route.clone();
            }
            Entry::Thread(thread) => self.thread = Some(thread.clone()),
            Entry::Rejected { rejection, .. } if rejection.failure.is_some() => {
                self.last_failure = rejection.failure.clone();
            }
            Entry::TurnEnded(turn) => {
                self.cost =
                    self.cost.take().into_iter().chain(turn.cost.clone()).reduce(Cost::plus);
                if turn.status != TurnStatus::Interrupted {
                    self.last_failure = turn.failure.clone();
                }
            }
            _ => {}
        }
    }

    pub fn has_queued_work(&self) -> bool {
        self.submissions.queued().next().is_some()
    }

    pub fn queued_messages(&self) -> usize {
        self.submissions.queued().count()
    }

    pub fn input_filter(&self) -> InputFilter {
        self.submissions.filter
    }

    /// Whether it has messages, every one was refused with a failure, and nothing else happened.
    pub fn never_began(&self) -> bool {
        let is_refused = |message: &Submission| {
            matches!(&message.state, Delivery::Rejected { category, .. }
                if !matches!(category, Category::Withdrawn | Category::Undelivered))
        };
        self.transcript.rows.is_empty()
            && self.commands == Commands::default()
            && self.tasks == Tasks::default()
            && self.submissions.count > 0
            && self.submissions.all().all(is_refused)
    }

    pub fn has_pending_approvals(&self) -> bool {
        self.approvals.for_people().next().is_some()
    }

    /// The call that `approval` stands for, if it stands for one.
    fn tool_request(&self, approval: &Approval) -> Option<ToolRequest> {
        let row_id = approval.row_id.filter(|_| approval.is_for_client)?;
        let tool = self.transcript.rows.get(&row_id)?.tool.clone()?;
        let (call_key, expires_ms) = (tool.call_key?, approval.expires_ms);
        Some(ToolRequest {
            call_key,
            name: tool.name,
            arguments: tool.arguments,
            row_id,
            expires_ms,
        })
    }

    /// The approval that the live turn waits for, with or without an owner.
    pub fn waiting_approval(&self) -> Option<&Approval> {
        self.transcript.live.as_ref().filter(|live| !live.is_stopped)?;
        self.approvals.pending.iter().find(|approval| approval.waits)
    }

    /// From when the session needs an owner although nobody asks for it, if ever.
    pub fn due_ms(&self) -> Option<u64> {
        if let Some(approval) = self.waiting_approval() {
            return approval.expires_ms;
        }
        let is_underway = self.has_queued_work() || self.submissions.sent().next().is_some();
        (is_underway || self.transcript.live.is_some()).then_some(0)
    }

    pub fn has_message(&self, id: &InputId) -> bool {
        self.submissions.get(id).is_some()
    }

    pub fn has_task_request(&self, id: &RequestId) -> bool {
        self.tasks.requests.contains_key(id)
    }

    pub fn has_running_tasks(&self) -> bool {
        self.running_tasks() > 0
    }

    pub fn running_tasks(&self) -> usize {
        self.tasks.running().count()
    }

    pub fn running_commands(&self) -> Vec<ExecutionId> {
        self.commands.running.iter().map(|(command, _)| command.execution_id.clone()).collect()
    }

    /// Whether its provider has accepted any message.
    pub fn has_history(&self) -> bool {
        self.own_messages().next().is_some()
    }

    /// Whether it is a fork or an import that has not been written to its end.
    pub fn is_draft(&self) -> bool {
        self.origin.whole_at.is_some_and(|seq| self.latest.seq < seq)
    }

    /// The messages that a provider should look for in its history.
    pub fn unknown_inputs(&self) -> Vec<InputId> {
        self.submissions.unknown().map(|submission| submission.id.clone()).collect()
    }
}
