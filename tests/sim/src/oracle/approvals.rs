//! Checks of approvals: who may settle one, how, and what the provider then hears.

use std::collections::BTreeSet;

use turnkeep_domain::client::{
    Approval, ApprovalPolicy, Choice, Decider, Decision, Settlement, Snapshot,
};
use turnkeep_domain::ids::{ApprovalId, TaskId};
use turnkeep_domain::journal::Entry;
use turnkeep_domain::provider::Handle;

use super::{Invariant, Oracle, Verdict, ensure};
use crate::coverage::Situation;
use crate::env::Env;

const ONCE: Decision = Decision::Choice(Choice::Once);
const DENY: Decision = Decision::Choice(Choice::Deny);

/// What is known of approvals beyond the journal.
#[derive(Default)]
pub struct Approvals {
    /// Whether the host has a subscriber to ask.
    pub is_watched: bool,
    /// Those that were not for a person to answer when they were asked.
    unaskable: BTreeSet<ApprovalId>,
}

impl Oracle {
    /// The host tells the machine whether anybody watches.
    pub fn watched(&mut self, is_watched: bool) {
        self.approvals.is_watched = is_watched && !self.is_leaving;
    }

    /// Whether `approval` has its answer.
    pub fn is_settled(&self, approval: &ApprovalId) -> bool {
        self.ledger.settled.contains_key(approval)
    }

    /// A client is told that `winner` is the answer to `approval`.
    pub fn answered(&self, approval: &ApprovalId, winner: &Settlement) -> Verdict {
        let stored = self.ledger.settled.get(approval);
        let is_safe = stored.is_some_and(|(first, seq)| first == winner && *seq <= self.synced);
        ensure(is_safe, Invariant::Approval, || format!("{winner:?} is not what {approval} stored"))
    }

    pub(super) fn check_approval_entry(&mut self, entry: &Entry, env: &mut Env) -> Verdict {
        match entry {
            Entry::Asked(asked) => self.check_asking(asked, env),
            Entry::Settled { approval, answer } => self.check_settlement(approval, answer, env),
            Entry::TurnEnded(_) => self.check_none_open(None),
            Entry::TaskEnded(result) => self.check_none_open(Some(&result.task_id)),
            _ => Ok(()),
        }
    }

    /// An approval waits only if the policy has no answer and somebody was there to ask.
    pub(super) fn check_waiting_approvals(&self, fresh: &Snapshot) -> Verdict {
        fresh.approvals.iter().map(|it| &it.approval_id).try_for_each(|id| {
            ensure(!self.approvals.unaskable.contains(id), Invariant::Approval, || {
                format!("{id} waits, though the policy answers it or nobody watched")
            })
        })
    }

    /// The provider hears the answer that won, once it is synced. With none, it hears a no.
    pub(super) fn check_decision(
        &self,
        request: &Handle,
        decision: &Decision,
        is_stopping: bool,
    ) -> Verdict {
        // A call whose approval was closed by a cut is asked about again.
        let approvals = self.ledger.asked.values().filter(|it| it.summary == request.as_str());
        let answers = approvals.map(|asked| self.ledger.settled.get(&asked.approval_id));
        let is_backed = match answers.max_by_key(|answer| answer.map_or(u64::MAX, |(_, seq)| *seq))
        {
            None => *decision == DENY,
            Some(answer) => answer.is_some_and(|(won, seq)| {
                // The host keeps a grant for the session to itself, and starts nothing during a Stop.
                let told = if won.decision == DENY { DENY } else { ONCE };
                *seq <= self.synced && (*decision == told || (*decision == DENY && is_stopping))
            }),
        };
        ensure(is_backed, Invariant::Approval, || {
            format!("{} is told {decision:?}, which is not a synced answer", request.as_str())
        })
    }

    fn check_asking(&mut self, asked: &Approval, env: &Env) -> Verdict {
        let id = &asked.approval_id;
        // A power loss can free an id for another approval.
        match self.ruling_on(asked, env) {
            Some(_) => self.approvals.unaskable.insert(id.clone()),
            None => self.approvals.unaskable.remove(id),
        };
        let has_asker = match &asked.task_id {
            Some(task) => self.ledger.is_running(task),
            None => self.ledger.live_turn.is_some(),
        };
        ensure(has_asker, Invariant::Approval, || format!("{id} belongs to no turn and no task"))
    }

    fn check_settlement(&self, id: &ApprovalId, answer: &Settlement, env: &mut Env) -> Verdict {
        let Some(asked) = self.ledger.asked.get(id) else {
            return Err(Invariant::Approval.broken(format!("{id} is settled, but was never asked")));
        };
        let is_relayed = asked.task_id.is_some();
        let is_right = match answer.by {
            Decider::Client => {
                env.count(Situation::ApprovalAnswered);
                env.count_if(is_relayed, Situation::TaskApprovalAnswered);
                true
            }
            Decider::Policy if answer.decision == DENY && self.may_interrupt && !is_relayed => true,
            Decider::Policy if asked.expires_ms.is_some_and(|at| at <= env.now) => {
                env.count(Situation::ApprovalExpired);
                answer.decision == DENY
            }
            Decider::Policy => {
                let is_unforced = env.config.approvals == ApprovalPolicy::Ask;
                env.count_if(is_unforced && answer.decision == DENY, Situation::DeniedUnwatched);
                env.count_if(is_unforced && answer.decision == ONCE, Situation::AllowedByGrant);
                self.ruling_on(asked, env).as_ref() == Some(&answer.decision)
            }
            _ => {
                env.count(Situation::ApprovalClosed);
                env.count_if(is_relayed, Situation::TaskApprovalClosed);
                answer.decision == DENY
            }
        };
        ensure(is_right, Invariant::Approval, || format!("{id} may not be settled as {answer:?}"))
    }

    fn check_none_open(&self, task: Option<&TaskId>) -> Verdict {
        let theirs = self.ledger.asked.values().filter(|asked| asked.task_id.as_ref() == task);
        theirs.map(|asked| &asked.approval_id).try_for_each(|id| {
            ensure(self.is_settled(id), Invariant::Approval, || {
                format!("{id} outlives the turn or task that asked")
            })
        })
    }

    /// The answer that needs no person, outside a Stop.
    fn ruling_on(&self, asked: &Approval, env: &Env) -> Option<Decision> {
        match env.config.approvals {
            ApprovalPolicy::Deny => Some(DENY),
            ApprovalPolicy::Allow => Some(ONCE),
            _ if self.ledger.granted.contains(&asked.detail) => Some(ONCE),
            ApprovalPolicy::Wait => self.is_leaving.then_some(DENY),
            _ => (!self.approvals.is_watched).then_some(DENY),
        }
    }
}
