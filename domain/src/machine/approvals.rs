//! Approvals and questions: stored, answered once, and only then passed on.

use super::{Audience, Machine, ProviderCall};
use crate::client::{
    Approval, ApprovalKind, ApprovalPolicy, Choice, Decider, Decision, Error, ErrorKind, Settlement,
};
use crate::ids::{ApprovalId, TaskId};
use crate::journal::Entry;
use crate::provider::{Ask, Handle};

const DENY: Decision = Decision::Choice(Choice::Deny);

impl Machine {
    /// Answers an approval, and gives the answer that won: the first.
    pub fn respond(&mut self, id: &ApprovalId, decision: Decision) -> Result<Settlement, Error> {
        if let Some((_, winner)) = self.state.approvals.settled.get(id) {
            return Ok(winner.clone());
        }
        let Some(approval) = self.state.approvals.get(id) else {
            return Err(Error::new(ErrorKind::NotFound, format!("there is no approval `{id}`")));
        };
        check_fit(approval, &decision)?;
        let answer = Settlement { decision, by: Decider::Client };
        self.settle_approval(id.clone(), answer.clone());
        self.run_pending();
        Ok(answer)
    }

    pub(super) fn on_ask(&mut self, request: Handle, ask: Ask) {
        if self.turn_for_output().is_none()
            || !self.admit_item(ask.summary.len() + ask.detail.len())
        {
            return self.call_provider(ProviderCall::Decide(request, DENY));
        }
        self.accept_without_echo();
        let id = ApprovalId::numbered(self.next_seq());
        let approval = Approval {
            row_id: ask.item.and_then(|item| self.progress.row(&item)),
            cwd: ask.cwd,
            questions: ask.questions,
            ..Approval::new(id, ask.kind, ask.summary, ask.detail)
        };
        self.progress.add_ask(request, approval.approval_id.clone());
        self.ask(approval);
    }

    pub(super) fn ask(&mut self, approval: Approval) {
        let (id, ruling) = (approval.approval_id.clone(), self.ruling_on(&approval));
        self.record(Entry::Asked(Box::new(approval)));
        if let Some(choice) = ruling {
            let decision = Decision::Choice(choice);
            self.settle_approval(id, Settlement { decision, by: Decider::Policy });
        }
    }

    pub(super) fn on_ask_withdrawn(&mut self, request: &Handle) {
        if let Some(id) = self.progress.withdraw_ask(request) {
            self.close_approval(id);
        }
    }

    /// Closes the approvals of `task`, or those of the session's own turn.
    pub(super) fn close_approvals(&mut self, task: Option<&TaskId>) {
        let pending = self.state.approvals.pending.iter().filter(|a| a.task_id.as_ref() == task);
        for id in pending.map(|asked| asked.approval_id.clone()).collect::<Vec<ApprovalId>>() {
            self.close_approval(id);
        }
    }

    pub(super) fn close_approval(&mut self, id: ApprovalId) {
        self.settle_approval(id, Settlement { decision: DENY, by: Decider::Closed });
    }

    /// The policy's answer, or `None` to ask.
    fn ruling_on(&self, approval: &Approval) -> Option<Choice> {
        let is_allowed = match self.rules.approvals {
            _ if self.stop.is_some() && approval.task_id.is_none() => return Some(Choice::Deny),
            ApprovalPolicy::Deny => return Some(Choice::Deny),
            ApprovalPolicy::Allow => approval.kind != ApprovalKind::Question,
            ApprovalPolicy::Ask => self.state.approvals.is_granted(approval),
        };
        match (is_allowed, self.audience) {
            (true, _) => Some(Choice::Once),
            (false, Audience::Watching | Audience::Parent) => None,
            (false, Audience::Nobody | Audience::Leaving) => Some(Choice::Deny),
        }
    }

    fn settle_approval(&mut self, approval: ApprovalId, answer: Settlement) {
        let waiting = self.progress.answer_ask(&approval);
        // The host keeps a session's grants, since a provider's own may cover more.
        let decision = match &answer.decision {
            Decision::Choice(Choice::Session) => Decision::Choice(Choice::Once),
            decision => decision.clone(),
        };
        self.side_agents.iter_mut().for_each(|agent| agent.on_settled(&approval, &decision));
        self.record(Entry::Settled { approval, answer });
        if let Some(request) = waiting {
            self.call_provider(ProviderCall::Decide(request, decision));
        }
    }
}

fn check_fit(approval: &Approval, decision: &Decision) -> Result<(), Error> {
    let problem = match decision {
        Decision::Choice(choice) if approval.choices.contains(choice) => return Ok(()),
        Decision::Choice(_) => "that is not one of the approval's choices",
        Decision::Answers(_) if approval.kind != ApprovalKind::Question => {
            "an approval takes a choice, not answers"
        }
        Decision::Answers(answers) => {
            if answers.keys().all(|id| approval.questions.iter().any(|asked| asked.id == *id)) {
                return Ok(());
            }
            "an answer names a question that was not asked"
        }
    };
    Err(Error::new(ErrorKind::InvalidParams, problem))
}
