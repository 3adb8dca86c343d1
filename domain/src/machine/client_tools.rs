//! Calls that a client runs. Each waits as an approval does, whatever the policy.

use super::approvals::Ruling;
use super::calls::DENY;
use super::requests::check_client_tools;
use super::{Machine, ProviderCall};
use crate::client::{Approval, ApprovalKind, Decision, Error, ErrorKind, RowStatus, ToolAnswer};
use crate::ids::{ApprovalId, CallKey, RowId, UserId};
use crate::journal::Entry;
use crate::provider::{Handle, ToolDescription};

impl Machine {
    /// Gives a call its result, and gives the answer that won: the first.
    pub fn answer_call(
        &mut self,
        user: Option<UserId>,
        key: &CallKey,
        answer: ToolAnswer,
    ) -> Result<ToolAnswer, Error> {
        let (id, approvals) = (ApprovalId::from(key.clone()), &self.state.approvals);
        let asked = approvals.get(&id).or(approvals.settled.get(&id).map(|(asked, _)| asked));
        if !asked.is_some_and(|asked| asked.is_for_client) {
            let detail = format!("no client was asked to run a call `{key}`");
            return Err(Error::new(ErrorKind::NotFound, detail));
        }
        let answer = match answer {
            ToolAnswer::Result(text) => ToolAnswer::Result(self.masked_result(&text)),
            ToolAnswer::Error(text) => ToolAnswer::Error(self.masked_result(&text)),
        };
        let winner = self.answer(&id, Ruling::Allow(answer.into()), user)?;
        answer_in(&winner.decision).ok_or_else(|| {
            let detail =
                format!("the call `{key}` was stopped or ran out of time before this answer");
            Error::new(ErrorKind::OperationConflict, detail)
        })
    }

    /// Replaces the tools, from the next turn on.
    pub fn set_client_tools(&mut self, tools: Vec<ToolDescription>) -> Result<(), Error> {
        check_client_tools(&tools)?;
        if tools != self.state.origin.client_tools {
            self.restart_provider()?;
            self.record(Entry::ClientTools(tools));
        }
        Ok(())
    }

    pub(super) fn on_call_for_client(&mut self, item: Handle) {
        if self.is_left_for_next_owner(Some(&item)) {
            return;
        }
        let row = self.row_of(&item).filter(|row| self.can_run(row.id));
        let call = row.and_then(|row| Some((row.id, row.tool.clone()?)));
        let Some((row, key, name)) = call.and_then(|(row, it)| Some((row, it.call_key?, it.name)))
        else {
            return self.call_provider(ProviderCall::Decide(item, DENY));
        };
        let id = ApprovalId::from(key);
        self.progress.add_ask(item, id.clone());
        let approval = Approval::new(id, ApprovalKind::Tool, "A client is to run a tool", name);
        self.ask(Approval { row_id: Some(row), is_for_client: true, ..approval });
        // From here on a client may have run it, which a model must hear if no answer comes.
        self.record(Entry::CallStarted { row, is_repeatable: true });
    }

    /// In the same write as the answer, so that no restart can keep that from the model.
    pub(super) fn end_call_with(&mut self, row: RowId, answer: &Decision) {
        let (status, text) = match answer_in(answer) {
            Some(ToolAnswer::Result(text)) => (RowStatus::Complete, text),
            Some(ToolAnswer::Error(text)) => (RowStatus::Error, text),
            None => return,
        };
        self.record(Entry::RowEnded { row, status, text: Some(text) });
    }
}

fn answer_in(decision: &Decision) -> Option<ToolAnswer> {
    match decision {
        Decision::Answers(answers) => ToolAnswer::of(answers),
        Decision::Choice(_) => None,
    }
}
