//! A side agent: a hidden child session, run by a machine of its own that stores nothing.
//!
//! The session gives that machine inputs and takes its effects, as a host would.

use std::collections::BTreeMap;

use super::approvals::Ruling;
use super::calls::for_provider;
use super::{
    Effect, LinkAction, Machine, Moment, Now, Observation, OnRestart, ProviderCall, Rules, TurnLog,
};
use crate::client::{
    Approval, ApprovalPolicy, Delivery, Error, NewTask, RowKind, RowStatus, TaskKind, TaskResult,
    TurnStatus,
};
use crate::command::{End, Finished};
use crate::ids::{ApprovalId, ExecutionId, Fence, InputId, RowId, TaskId};
use crate::journal::{Entry, Origin, Record};
use crate::notices::UNFINISHED;
use crate::provider_style::ProviderStyle;
use crate::side_prompts;
use crate::state::{SessionState, Tally};

pub(super) struct SideAgent {
    id: TaskId,
    kind: TaskKind,
    machine: Machine,
    since: Moment,
    /// Its pending approvals: the session's id for each, and its own.
    approvals: BTreeMap<ApprovalId, ApprovalId>,
    /// The commands that its provider runs: its own id for each, and the session's.
    commands: BTreeMap<ExecutionId, ExecutionId>,
    last_turn: Option<TurnLog>,
    /// Its result is stored, and only its provider is left.
    has_reported: bool,
    input: InputId,
    first_row: RowId,
    /// What its state had used when it was copied, and what the session has been told of since.
    inherited: Tally,
    relayed: Tally,
}

/// What a side agent needs of its session. Its records and events come to nothing.
#[allow(clippy::large_enum_variant, reason = "most are calls, and none is kept for long")]
pub(super) enum Relayed {
    Provider(LinkAction),
    Observed(ExecutionId, Observation),
}

impl SideAgent {
    pub fn begin(
        id: TaskId,
        request: &NewTask,
        session: &SessionState,
        rules: &Rules,
        (fence, now): (Fence, Now),
    ) -> Result<Self, Error> {
        let cwd = session.origin.cwd.join(request.cwd.as_deref().unwrap_or("".into()));
        let cwd = cwd.components().collect();
        let (model, params) = (session.model.clone(), Some(session.params));
        let origin = Origin { cwd, model, params, ..session.origin.clone() };
        let prompt = match request.kind {
            TaskKind::Background => request.prompt.clone(),
            TaskKind::Btw => side_prompts::question(&request.prompt),
            TaskKind::Preview => {
                let console = request.context.as_deref();
                side_prompts::preview(&request.prompt, &origin.cwd, console, &session.messages())
            }
        };
        let is_question = request.kind == TaskKind::Btw;
        let mut state = if is_question { copy_of(session) } else { fresh(session, origin) };
        (state.approve, state.isolation) = (None, session.isolation);
        state.origin.client_tools.clear();
        let approvals = if is_question { ApprovalPolicy::Deny } else { ApprovalPolicy::Ask };
        let (approval_timeout, on_restart) = (None, OnRestart::Reject);
        // Its session rules on its approvals, and so on the commands that need none.
        let allowed_commands = Vec::new();
        let rules =
            Rules { approvals, approval_timeout, allowed_commands, on_restart, ..rules.clone() };
        let has_context = ProviderStyle::of(state.route.capabilities).is_sent_the_conversation();
        let preface = match is_question && !has_context {
            true => side_prompts::transcript(&session.messages()),
            false => None,
        };
        let mut machine = Machine::for_side_agent(state, rules, fence, now, preface);
        let first_row = RowId(machine.state().latest.seq.saturating_add(1));
        let inherited = machine.state().spending.total();
        let input = machine.submit_own(prompt.into())?;
        Ok(Self {
            id,
            kind: request.kind,
            machine,
            since: now.moment,
            approvals: BTreeMap::new(),
            commands: BTreeMap::new(),
            last_turn: None,
            has_reported: false,
            input,
            first_row,
            inherited,
            relayed: Tally::default(),
        })
    }

    pub fn id(&self) -> &TaskId {
        &self.id
    }

    pub fn kind(&self) -> TaskKind {
        self.kind
    }

    pub fn since(&self) -> Moment {
        self.since
    }

    pub fn has_reported(&self) -> bool {
        self.has_reported
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn machine_mut(&mut self) -> &mut Machine {
        &mut self.machine
    }

    pub fn cancel(&mut self) {
        self.machine.withdraw_and_shut_down();
    }

    pub fn take_relayed(&mut self) -> Vec<Relayed> {
        let relayed = self.machine.take_effects().into_iter().filter_map(|effect| match effect {
            Effect::Provider(mut action) => {
                // Its own turn has a name that no client has seen.
                if let LinkAction::Call(ProviderCall::Respond(conversation)) = &mut action {
                    conversation.turn = Some(self.id.clone().into());
                }
                Some(Relayed::Provider(action))
            }
            Effect::Observe(own, observation) => Some(Relayed::Observed(own, observation)),
            Effect::Log(log) => {
                self.last_turn = Some(log);
                None
            }
            // The session runs a side agent's commands itself, and stores only its result.
            Effect::Store(_)
            | Effect::Sync
            | Effect::Publish(_)
            | Effect::Stopped(_)
            | Effect::TaskProvider(..)
            | Effect::Execute { .. }
            | Effect::EndCommand(_) => None,
        });
        relayed.collect()
    }

    pub fn tally(&self) -> Tally {
        self.machine.state().spending.total().minus(self.inherited)
    }

    /// The session's record of the tokens that it has used since it was last asked.
    pub fn take_spent(&mut self) -> Option<Entry> {
        let tally = self.tally().minus(self.relayed);
        self.relayed = self.tally();
        let model = self.machine.state().model.clone();
        (tally != Tally::default()).then(|| tally.spent_on(model))
    }

    /// An approval that it waits for and the session lacks, as the session is to ask it under `id`.
    pub fn take_new_approval(&mut self, id: ApprovalId) -> Option<Approval> {
        let is_new =
            |asked: &&Approval| !self.approvals.values().any(|it| *it == asked.approval_id);
        let asked = self.machine.state().approvals.pending.iter().find(is_new)?.clone();
        self.approvals.insert(id.clone(), asked.approval_id.clone());
        Some(Approval { approval_id: id, row_id: None, task_id: Some(self.id.clone()), ..asked })
    }

    /// The session's id for an approval that it no longer waits for.
    pub fn take_closed_approval(&mut self) -> Option<ApprovalId> {
        let approvals = &self.machine.state().approvals;
        let mut closed = self.approvals.extract_if(.., |_, own| approvals.get(own).is_none());
        closed.next().map(|(id, _)| id)
    }

    pub fn awaits(&self, approval: &ApprovalId) -> bool {
        self.approvals.contains_key(approval)
    }

    pub fn on_settled(&mut self, approval: &ApprovalId, ruling: &Ruling) {
        if let Some(own) = self.approvals.remove(approval) {
            let ruling = match ruling {
                Ruling::Allow(decision) => Ruling::Allow(for_provider(decision)),
                Ruling::Refuse(refusal) => Ruling::Refuse(*refusal),
            };
            // The session has checked the answer against the same choices.
            let _ = self.machine.answer(&own, ruling, None);
        }
    }

    pub fn on_command_began(&mut self, own: ExecutionId, id: ExecutionId) {
        self.commands.insert(own, id);
    }

    /// The session's id for one of its provider's commands.
    pub fn command(&self, own: &ExecutionId) -> Option<ExecutionId> {
        self.commands.get(own).cloned()
    }

    pub fn on_command_ended(&mut self, own: &ExecutionId) -> Option<ExecutionId> {
        self.machine.command_ended(own, Finished::bare(End::Exited));
        self.commands.remove(own)
    }

    /// How it ended, once, when it has no more work.
    pub fn take_result(&mut self) -> Option<TaskResult> {
        if self.has_reported || self.machine.has_work() {
            return None;
        }
        self.has_reported = true;
        let state = self.machine.state();
        let delivery = state.submissions.get(&self.input).map(|submission| &submission.state);
        let (status, failure) = match (&self.last_turn, delivery) {
            (Some(turn), _) => (turn.status, turn.failure.clone()),
            (
                None,
                Some(
                    Delivery::Rejected { failure: Some(why), .. }
                    | Delivery::Unknown { failure: Some(why) },
                ),
            ) if !self.machine.is_leaving() => (TurnStatus::Error, Some(why.clone())),
            (None, _) => (TurnStatus::Interrupted, None),
        };
        let mut rows = state.transcript.rows.range(self.first_row..).map(|(_, row)| row);
        let reply = rows.rfind(|row| row.kind == RowKind::Assistant && !row.text.trim().is_empty());
        Some(TaskResult {
            task_id: self.id.clone(),
            text: reply.map(|row| row.text.clone()).unwrap_or_default(),
            question: None,
            status: Some(status).filter(|status| *status != TurnStatus::Complete),
            failure,
        })
    }

    /// Ends its provider, if nothing needs that any more, and says whether it did.
    pub fn retire_if_spent(&mut self) -> bool {
        // A server in the provider's own shell would end with the provider.
        let runs_a_server = self.kind == TaskKind::Preview && !self.commands.is_empty();
        let is_spent = self.has_reported
            && !runs_a_server
            && !self.machine.has_work()
            && !self.machine.is_leaving();
        if is_spent {
            self.machine.shut_down();
        }
        is_spent
    }
}

fn fresh(session: &SessionState, origin: Origin) -> SessionState {
    let entry = Entry::Created { origin, route: session.route.clone() };
    SessionState::fold(session.id.clone(), [&Record { stamp: session.latest, entry }])
}

/// The conversation as it stands, with what is on its way taken as said.
fn copy_of(session: &SessionState) -> SessionState {
    let mut copy = session.clone();
    (copy.thread, copy.tasks) = (None, Default::default());
    // They are the session's, or another side agent's, and would be asked a second time.
    copy.approvals.pending.clear();
    for sent in session.submissions.sent() {
        let turn = sent.steered_into.clone().unwrap_or_else(|| sent.id.clone().into());
        let entry = Entry::Accepted { input: sent.id.clone(), turn };
        copy.apply(&Record { stamp: session.latest, entry });
    }
    let calls =
        session.transcript.streaming.iter().filter_map(|id| session.transcript.rows.get(id));
    for call in calls.filter(|row| row.tool.is_some()) {
        let text = Some(UNFINISHED.to_owned());
        let entry = Entry::RowEnded { row: call.id, status: RowStatus::Interrupted, text };
        copy.apply(&Record { stamp: session.latest, entry });
    }
    copy
}
