//! Approvals and questions: stored, answered once, and only then passed on.

use super::calls::{DENY, for_provider};
use super::time::millis;
use super::{Audience, Machine, ProviderCall};
use crate::client::{
    Approval, ApprovalKind, ApprovalPolicy, Choice, Decider, Decision, Error, ErrorKind, Settlement,
};
use crate::ids::{ApprovalId, UserId};
use crate::journal::Entry;
use crate::notices::Refusal;
use crate::provider::{Ask, Handle};

/// An answer, and what a model is told of a no.
#[derive(Clone)]
pub(super) enum Ruling {
    Allow(Decision),
    Refuse(Refusal),
}

impl Machine {
    /// Answers an approval, and gives the answer that won: the first.
    pub fn respond(&mut self, id: &ApprovalId, decision: Decision) -> Result<Settlement, Error> {
        self.respond_as(None, id, Some(decision))
    }

    /// The same for `user`. A client that has no person to ask gives no decision, which declines.
    pub fn respond_as(
        &mut self,
        user: Option<UserId>,
        id: &ApprovalId,
        decision: Option<Decision>,
    ) -> Result<Settlement, Error> {
        let ruling = match decision {
            None => Ruling::Refuse(Refusal::Unattended),
            Some(DENY) => Ruling::Refuse(Refusal::Declined),
            Some(decision) => Ruling::Allow(decision),
        };
        let settled = self.state.approvals.settled.get(id).map(|(asked, _)| asked);
        if settled.or(self.state.approvals.get(id)).is_some_and(|asked| asked.is_for_client) {
            return Err(no_approval(id));
        }
        self.answer(id, ruling, user)
    }

    pub(super) fn answer(
        &mut self,
        id: &ApprovalId,
        ruling: Ruling,
        user: Option<UserId>,
    ) -> Result<Settlement, Error> {
        if let Some((_, winner)) = self.state.approvals.settled.get(id) {
            return Ok(winner.clone());
        }
        let approval = self.state.approvals.get(id).ok_or_else(|| no_approval(id))?;
        let answer = Settlement { decision: ruling.decision(), by: Decider::Client, user };
        check_fit(approval, &answer.decision)?;
        self.settle_with(id.clone(), ruling, answer.clone());
        self.run_pending();
        Ok(answer)
    }

    pub(super) fn on_ask(&mut self, request: Handle, ask: Ask) {
        if self.is_left_for_next_owner(ask.item.as_ref()) {
            return;
        }
        if self.turn_for_output().is_none()
            || !self.admit_item(ask.summary.len() + ask.detail.len())
        {
            return self.call_provider(ProviderCall::Decide(request, DENY));
        }
        self.accept_without_echo();
        let id = ApprovalId::numbered(self.next_seq());
        let row = ask.item.and_then(|item| self.row_of(&item));
        let covers_tool = ask.covers_tool && ask.kind != ApprovalKind::Question;
        let tool = row.and_then(|row| row.tool.as_ref()).filter(|_| covers_tool);
        let mut approval = Approval {
            row_id: row.map(|row| row.id),
            cwd: ask.cwd,
            questions: ask.questions,
            sandboxed: ask.sandboxed,
            tool: tool.map(|tool| tool.name.clone()),
            ..Approval::new(id, ask.kind, ask.summary, ask.detail)
        };
        if approval.tool.is_some() {
            approval.choices = vec![Choice::Once, Choice::Session, Choice::Deny];
        }
        self.progress.add_ask(request, approval.approval_id.clone());
        self.ask(approval);
    }

    pub(super) fn ask(&mut self, mut approval: Approval) {
        let (id, ruling) = (approval.approval_id.clone(), self.ruling_on(&approval));
        approval.automatic = ruling.is_some();
        if ruling.is_none() {
            // Only a call that the host starts can be taken up by another owner.
            approval.waits = (approval.is_for_client || self.do_approvals_outlive_host())
                && self.is_keyed(approval.row_id);
            let timeout = self.rules.approval_timeout.map(millis);
            approval.expires_ms = timeout.map(|ms| self.now.unix_ms.saturating_add(ms));
            self.expiries.add(&approval, self.now);
        }
        self.record(Entry::Asked(Box::new(approval)));
        if let Some(ruling) = ruling {
            self.settle_approval(id, ruling, Decider::Policy);
        }
    }

    pub(super) fn on_ask_withdrawn(&mut self, request: &Handle) {
        if let Some(id) = self.progress.withdraw_ask(request) {
            self.close_approval(id);
        }
    }

    pub(super) fn expire_approvals(&mut self) {
        while let Some(id) = self.expiries.first_expired(self.now.moment) {
            let is_for_client = self.state.approvals.get(&id).is_some_and(|it| it.is_for_client);
            let refusal = if is_for_client { Refusal::Unanswered } else { Refusal::Expired };
            self.settle_approval(id, Ruling::Refuse(refusal), Decider::Policy);
        }
    }

    pub(super) fn close_approvals(&mut self, is_meant: impl Fn(&Approval) -> bool) {
        let pending = self.state.approvals.pending.iter().filter(|asked| is_meant(asked));
        for id in pending.map(|asked| asked.approval_id.clone()).collect::<Vec<ApprovalId>>() {
            self.close_approval(id);
        }
    }

    pub(super) fn close_approval(&mut self, id: ApprovalId) {
        self.settle_approval(id, Ruling::Refuse(Refusal::Stopped), Decider::Closed);
    }

    /// The policy's answer, or `None` to ask.
    fn ruling_on(&self, approval: &Approval) -> Option<Ruling> {
        let policy = self.permissions().approvals;
        let is_allowed = match policy {
            _ if self.stop.is_some() && approval.task_id.is_none() => {
                return Some(Ruling::Refuse(Refusal::Stopped));
            }
            _ if approval.is_for_client => return None,
            ApprovalPolicy::Deny => return Some(Ruling::Refuse(Refusal::Forbidden)),
            ApprovalPolicy::Allow => approval.kind != ApprovalKind::Question,
            ApprovalPolicy::Ask | ApprovalPolicy::Wait | ApprovalPolicy::Auto => {
                self.state.approvals.is_granted(approval) || self.is_listed_command(approval)
            }
        };
        let has_somebody = self.audience != Audience::Nobody && !self.has_only_onlookers;
        let can_be_answered = !self.is_leaving() && (has_somebody || policy.waits());
        match (is_allowed, can_be_answered) {
            (true, _) => Some(Ruling::Allow(Decision::Choice(Choice::Once))),
            (false, true) => None,
            (false, false) => Some(Ruling::Refuse(Refusal::Unattended)),
        }
    }

    fn settle_approval(&mut self, approval: ApprovalId, ruling: Ruling, by: Decider) {
        let answer = Settlement { decision: ruling.decision(), by, user: None };
        self.settle_with(approval, ruling, answer);
    }

    fn settle_with(&mut self, approval: ApprovalId, ruling: Ruling, answer: Settlement) {
        let waiting = self.progress.answer_ask(&approval);
        let asked = self.state.approvals.get(&approval);
        let row = asked.and_then(|asked| asked.row_id);
        let is_for_client = asked.is_some_and(|asked| asked.is_for_client);
        let call = row.filter(|_| self.is_keyed(row) && answer.by != Decider::Closed);
        let decision = ruling.decision();
        self.expiries.remove(&approval);
        self.side_agents.iter_mut().for_each(|agent| agent.on_settled(&approval, &ruling));
        self.record(Entry::Settled { approval, answer });
        match (call, &ruling) {
            (Some(row), Ruling::Refuse(refusal)) => self.refuse_call(row, *refusal),
            (Some(row), Ruling::Allow(answer)) if is_for_client => self.end_call_with(row, answer),
            _ => {}
        }
        match waiting {
            Some(request) if call.is_some() => {
                self.start_call(call, request, for_provider(&decision))
            }
            Some(request) => {
                self.call_provider(ProviderCall::Decide(request, for_provider(&decision)))
            }
            None => {}
        }
    }
}

impl Ruling {
    fn decision(&self) -> Decision {
        match self {
            Self::Allow(decision) => decision.clone(),
            Self::Refuse(_) => DENY,
        }
    }
}

fn no_approval(id: &ApprovalId) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no approval `{id}`"))
}

fn check_fit(approval: &Approval, decision: &Decision) -> Result<(), Error> {
    let problem = match decision {
        Decision::Choice(choice) if approval.choices.contains(choice) => return Ok(()),
        Decision::Choice(_) => "that is not one of the approval's choices",
        Decision::Answers(_) if approval.is_for_client => return Ok(()),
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
