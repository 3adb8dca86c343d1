//! Checks of side agents: each does its task at most once, and its result is true and comes once.

use std::collections::BTreeSet;

use turnkeep_domain::client::{TaskResult, TurnStatus};
use turnkeep_domain::failure::FailureReason;
use turnkeep_domain::ids::TaskId;
use turnkeep_domain::journal::Entry;
use turnkeep_domain::machine::ProviderCall;

use super::{Invariant, Oracle, Verdict, ensure};
use crate::coverage::Situation;
use crate::env::Env;

/// What is known of side agents beyond the journal.
#[derive(Default)]
pub struct SideAgents {
    /// Those that the session's present owner began. Any other has ended with its host.
    pub alive: BTreeSet<TaskId>,
    /// Those whose provider was heard to complete a turn.
    pub completed: BTreeSet<TaskId>,
    cancelled: BTreeSet<TaskId>,
    shown: BTreeSet<TaskId>,
}

impl Oracle {
    /// A client cancels `task`.
    pub fn cancel_came(&mut self, task: TaskId) {
        self.side_agents.cancelled.insert(task);
    }

    /// The host passes `call` on to the provider of `task`.
    pub fn task_called(&mut self, task: &TaskId, call: &ProviderCall, env: &mut Env) -> Verdict {
        match call {
            ProviderCall::Interrupt(_) => Ok(()),
            ProviderCall::Decide(call, decision) => {
                self.decided(Some(task), (call, decision), self.is_called_off(task), env)
            }
            _ => self.task_works(task),
        }
    }

    /// The provider of `task` is started, or is given work.
    pub fn task_works(&self, task: &TaskId) -> Verdict {
        let problem = match self.ledger.tasks.get(task) {
            Some(stored) if stored.ended_in.is_some() => "after its result",
            _ if !self.side_agents.alive.contains(task) => "again after a restart",
            _ if self.is_called_off(task) => "after it was cancelled",
            Some(stored) if stored.started_in <= self.synced => return Ok(()),
            _ => "before it is synced",
        };
        Err(Invariant::SideAgent.broken(format!("{task} is worked on {problem}")))
    }

    /// The subscriber is given `result`, live or as it catches up.
    pub fn result_shown(&mut self, result: &TaskResult) -> Verdict {
        let task = &result.task_id;
        let ended_in = self.ledger.tasks.get(task).and_then(|stored| stored.ended_in);
        ensure(ended_in.is_some_and(|seq| seq <= self.synced), Invariant::SideAgent, || {
            format!("the result of {task} is shown before it is synced")
        })?;
        ensure(self.side_agents.shown.insert(task.clone()), Invariant::SideAgent, || {
            format!("the result of {task} is shown twice")
        })
    }

    pub(super) fn check_task_entry(&mut self, entry: &Entry, env: &mut Env) -> Verdict {
        match entry {
            Entry::TaskStarted { task, .. } => {
                self.side_agents.alive.insert(task.clone());
                Ok(())
            }
            Entry::TaskEnded(result) => self.check_result(result, env),
            _ => Ok(()),
        }
    }

    fn check_result(&self, result: &TaskResult, env: &mut Env) -> Verdict {
        let task = &result.task_id;
        let is_alive = self.side_agents.alive.contains(task);
        let reason = result.failure.as_ref().map(|failure| failure.reason);
        let (situation, is_true) = match (result.status, reason) {
            (
                Some(TurnStatus::Interrupted),
                Some(FailureReason::HostRestarted | FailureReason::StorageUnavailable),
            ) => (Situation::TaskCutByRestart, !is_alive || self.is_leaving),
            (Some(TurnStatus::Interrupted), None) => {
                (Situation::TaskCancelled, is_alive && self.side_agents.cancelled.contains(task))
            }
            (None, _) => {
                (Situation::TaskCompleted, is_alive && self.side_agents.completed.contains(task))
            }
            (Some(_), _) => (Situation::TaskFailed, is_alive && reason.is_some()),
        };
        env.count(situation);
        // A side agent's provider says nothing but the name of its task.
        let is_its_own = result.text.split_whitespace().all(|word| word == task.as_str());
        ensure(is_true && is_its_own, Invariant::SideAgent, || format!("{result:?} is not true"))
    }

    fn is_called_off(&self, task: &TaskId) -> bool {
        self.is_leaving || self.side_agents.cancelled.contains(task)
    }
}
