//! The fold of side agents' tasks. Only their starts and their results are stored.

use std::collections::{BTreeSet, HashMap};

use crate::client::{NewTask, Task, TurnStatus};
use crate::ids::{RequestId, TaskId};
use crate::journal::Entry;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Tasks {
    pub requests: HashMap<RequestId, (NewTask, TaskId)>,
    all: Vec<Task>,
    running: BTreeSet<usize>,
}

impl Tasks {
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::TaskStarted { task, .. } if self.running().any(|it| it.task_id == *task) => {}
            Entry::TaskStarted { task, request } => {
                if let Some(id) = &request.request_id {
                    self.requests.insert(id.clone(), (request.clone(), task.clone()));
                }
                self.running.insert(self.all.len());
                self.all.push(Task {
                    task_id: task.clone(),
                    kind: request.kind,
                    prompt: request.prompt.clone(),
                    status: TurnStatus::Running,
                    text: String::new(),
                    failure: None,
                });
            }
            Entry::TaskEnded(result) => {
                let mut tasks = self.all.iter_mut().enumerate();
                if let Some((place, task)) = tasks.rfind(|(_, t)| t.task_id == result.task_id) {
                    task.end(result);
                    self.running.remove(&place);
                }
            }
            _ => {}
        }
    }

    pub fn get(&self, id: &TaskId) -> Option<&Task> {
        self.all.iter().rfind(|task| task.task_id == *id)
    }

    pub fn running(&self) -> impl Iterator<Item = &Task> {
        self.running.iter().filter_map(|&place| self.all.get(place))
    }

    /// The latest `recent` tasks, and the older ones that still run.
    pub fn of_interest(&self, recent: usize) -> impl Iterator<Item = &Task> {
        let first_recent = self.all.len().saturating_sub(recent);
        let older = self.running.range(..first_recent).filter_map(|&place| self.all.get(place));
        older.chain(self.all.iter().skip(first_recent))
    }
}
