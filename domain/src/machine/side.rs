//! A side agent: a hidden child session, run by a machine of its own that stores nothing.

use std::collections::BTreeMap;

use super::{Audience, Machine, Moment, OnRestart, Rules, TurnLog};
use crate::briefing;
use crate::client::{
    ApprovalPolicy, Decision, Delivery, Error, Mode, NewTask, RowKind, RowStatus, TaskKind,
    TaskResult, TurnStatus,
};
use crate::ids::{ApprovalId, ExecutionId, InputId, RowId, TaskId};
use crate::journal::{Entry, Origin, Record};
use crate::rejection::Rejection;
use crate::state::{SessionState, UNFINISHED};

pub(super) struct Side {
    pub id: TaskId,
    pub kind: TaskKind,
    pub machine: Machine,
    pub since: Moment,
    /// Its pending approvals, by the ids that they have in the session.
    pub asks: BTreeMap<ApprovalId, ApprovalId>,
    /// The session's ids for the commands that its provider runs.
    pub commands: BTreeMap<ExecutionId, ExecutionId>,
    pub last_turn: Option<TurnLog>,
    /// Its result is stored, and only its provider is left.
    pub has_reported: bool,
    input: InputId,
    first_row: RowId,
}

impl Side {
    pub fn begin(parent: &Machine, id: TaskId, request: &NewTask) -> Result<Self, Error> {
        let session = &parent.state;
        let cwd = session.origin.cwd.join(request.cwd.as_deref().unwrap_or("".into()));
        let cwd = cwd.components().collect();
        let origin = Origin { cwd, model: session.model.clone(), ..session.origin.clone() };
        let prompt = match request.kind {
            TaskKind::Background => request.prompt.clone(),
            TaskKind::Btw => briefing::question(&request.prompt),
            TaskKind::Preview => {
                let console = request.context.as_deref();
                briefing::preview(&request.prompt, &origin.cwd, console, &session.messages())
            }
        };
        let is_question = request.kind == TaskKind::Btw;
        let state = if is_question { copy_of(session) } else { fresh(session, origin) };
        let approvals = if is_question { ApprovalPolicy::Deny } else { ApprovalPolicy::Ask };
        let rules = Rules { approvals, on_restart: OnRestart::Reject, ..parent.rules.clone() };
        let mut machine = Machine::recovered(state, rules, parent.fence, parent.now);
        machine.reject_queue(&Rejection::WITHDRAWN);
        machine.effects.clear();
        machine.audience = Audience::Parent;
        if is_question && !machine.capabilities().stateless {
            machine.briefing = briefing::transcript(&session.messages());
        }
        let (input, first_row) = (machine.unused_input_id(), RowId(machine.next_seq()));
        machine.enqueue(input.clone(), Mode::Queue, prompt.into(), None)?;
        Ok(Self {
            id,
            kind: request.kind,
            machine,
            since: parent.now.moment,
            asks: BTreeMap::new(),
            commands: BTreeMap::new(),
            last_turn: None,
            has_reported: false,
            input,
            first_row,
        })
    }

    pub fn cancel(&mut self) {
        self.machine.reject_queue(&Rejection::WITHDRAWN);
        self.machine.flights.iter_mut().for_each(|flight| flight.stopped = true);
        self.machine.shut_down();
    }

    pub fn hear_answer(&mut self, approval: &ApprovalId, decision: &Decision) {
        if let Some(own) = self.asks.remove(approval) {
            // The session has checked the answer against the same choices.
            let _ = self.machine.respond(&own, decision.clone());
        }
    }

    /// How it ended, once its machine has no more work.
    pub fn result(&self) -> TaskResult {
        let state = &self.machine.state;
        let delivery = state.submissions.get(&self.input).map(|submission| &submission.state);
        let (status, failure) = match (&self.last_turn, delivery) {
            (Some(turn), _) => (turn.status, turn.failure.clone()),
            (
                None,
                Some(
                    Delivery::Rejected { failure: Some(why), .. }
                    | Delivery::Unknown { failure: Some(why) },
                ),
            ) if self.machine.audience == Audience::Parent => {
                (TurnStatus::Error, Some(why.clone()))
            }
            (None, _) => (TurnStatus::Interrupted, None),
        };
        let mut rows = state.transcript.rows.range(self.first_row..).map(|(_, row)| row);
        let reply = rows.rfind(|row| row.kind == RowKind::Assistant && !row.text.trim().is_empty());
        TaskResult {
            task_id: self.id.clone(),
            text: reply.map(|row| row.text.clone()).unwrap_or_default(),
            question: None,
            status: Some(status).filter(|status| *status != TurnStatus::Complete),
            failure,
        }
    }

    /// A server in the provider's own shell would end with the provider.
    pub fn runs_a_server(&self) -> bool {
        self.kind == TaskKind::Preview && !self.commands.is_empty()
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
