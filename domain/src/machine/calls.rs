//! Tool calls that start on the host's word: stored as started first, and repeated only if safe.

use super::parts::Phase;
use super::{Effect, Machine, Moment, ProviderCall};
use crate::client::{Choice, Decider, Decision, RowStatus};
use crate::ids::{RowId, TaskId};
use crate::journal::Entry;
use crate::notices::Refusal;
use crate::provider::{Handle, UnfinishedCall};

pub(super) const DENY: Decision = Decision::Choice(Choice::Deny);

impl Machine {
    /// A call may run only once its row would survive power loss.
    pub(super) fn on_about_to_run(&mut self, item: Handle) {
        if !self.is_left_for_next_owner(Some(&item)) {
            let row = self.progress.row(&item);
            self.start_call(row, item, Decision::Choice(Choice::Once));
        }
    }

    /// Passes on the `decision` that lets a call run, unless its turn is being stopped or handed over.
    pub(super) fn start_call(&mut self, row: Option<RowId>, request: Handle, decision: Decision) {
        let Some(row) = row.filter(|row| self.can_run(*row)) else {
            return self.call_provider(ProviderCall::Decide(request, DENY));
        };
        match self.progress.terms(row).cloned() {
            Some(_) if self.is_handing_over() => return self.pause_request(),
            Some(terms) => {
                self.progress.on_call_started(row, self.now.moment.plus(terms.finishes_within));
                self.record(Entry::CallStarted { row, is_repeatable: terms.is_repeatable });
            }
            None => self.effects.push(Effect::Sync),
        }
        self.call_provider(ProviderCall::Decide(request, decision));
    }

    /// A shutdown's interrupt is on its way, and any answer would become the call's result.
    pub(super) fn is_left_for_next_owner(&self, item: Option<&Handle>) -> bool {
        let row = item.and_then(|item| self.progress.row(item));
        self.stop.as_ref().is_some_and(|stop| stop.is_shutdown()) && self.is_keyed(row)
    }

    /// Whether `row` is an open call that starts only on the host's word.
    pub(super) fn is_keyed(&self, row: Option<RowId>) -> bool {
        let row = row.and_then(|row| self.state.transcript.rows.get(&row));
        row.filter(|row| row.status == RowStatus::Streaming)
            .and_then(|row| row.tool.as_ref())
            .is_some_and(|tool| tool.call_key.is_some())
    }

    pub(super) fn can_run(&self, row: RowId) -> bool {
        matches!(self.phase, Phase::Running(_))
            && self.stop.is_none()
            && self.state.transcript.streaming.contains(&row)
    }

    /// Only the host knows why a call was not allowed, so it gives the result.
    pub(super) fn refuse_call(&mut self, row: RowId, refusal: Refusal) {
        let text = Some(refusal.text().to_owned());
        self.record(Entry::RowEnded { row, status: RowStatus::Error, text });
    }

    /// A no that was stored just before a crash, without the result that follows it.
    pub(super) fn stored_refusal(&self, row: RowId) -> Option<Refusal> {
        let (asked, answer) =
            self.state.approvals.settled_for(row).filter(|(_, it)| it.decision == DENY)?;
        let refusal = match answer.by {
            _ if asked.is_for_client => Refusal::Unanswered,
            Decider::Client => Refusal::Declined,
            _ => Refusal::Unattended,
        };
        self.is_keyed(Some(row)).then_some(refusal)
    }

    /// The call in `row`, if it may still run: it has not started, or it is safe to repeat.
    pub(super) fn unfinished_call(&self, row: RowId) -> Option<UnfinishedCall> {
        let transcript = &self.state.transcript;
        let tool = transcript.rows.get(&row)?.tool.as_ref()?;
        let key = tool.call_key.clone()?;
        let is_repeatable = transcript.started_calls.get(&row).copied();
        (is_repeatable != Some(false)).then(|| UnfinishedCall {
            item: Handle::new(key.as_str()),
            name: tool.name.clone(),
            arguments: tool.arguments.clone(),
            key,
            allowed_by: self.state.approvals.answer_for(row).map(|it| for_provider(&it.decision)),
            has_started: is_repeatable.is_some(),
        })
    }

    /// What was shown to whoever allowed the call `item`, if anybody was asked.
    pub fn approved_detail(&self, task: Option<&TaskId>, item: &Handle) -> Option<String> {
        let machine = task.map_or(Some(self), |task| Some(self.side_agent(task)?.machine()))?;
        let (asked, _) = machine.state.approvals.settled_for(machine.progress.row(item)?)?;
        Some(asked.detail.clone())
    }

    /// Until when an interrupt may have to wait for the running call.
    pub(super) fn call_finishes_by(&self) -> Option<Moment> {
        let (row, moment) = self.progress.started_call()?;
        self.state.transcript.streaming.contains(&row).then_some(moment)
    }
}

/// The host keeps a session's grants, since a provider's own may cover more.
pub(super) fn for_provider(decision: &Decision) -> Decision {
    match decision {
        Decision::Choice(Choice::Session) => Decision::Choice(Choice::Once),
        decision => decision.clone(),
    }
}
