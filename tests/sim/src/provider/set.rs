//! The providers of a session and of its side agents.

use std::collections::BTreeMap;
use std::iter::once;

use turnkeep_domain::ids::TaskId;

use super::Provider;
use crate::env::Env;

/// Each is named by its side agent's task, and the session's own by `None`.
#[derive(Default)]
pub struct Providers {
    /// The session's own.
    pub own: Provider,
    of_tasks: BTreeMap<TaskId, Provider>,
}

impl Providers {
    /// The provider of `task`.
    pub fn of(&mut self, task: Option<&TaskId>) -> &mut Provider {
        let Some(task) = task else { return &mut self.own };
        let new = || Provider { task: Some(task.clone()), ..Provider::default() };
        self.of_tasks.entry(task.clone()).or_insert_with(new)
    }

    /// Every provider that there has been.
    pub fn all(&self) -> impl Iterator<Item = &Provider> {
        once(&self.own).chain(self.of_tasks.values())
    }

    /// When any of them next does something.
    pub fn due(&self) -> Option<u64> {
        self.all().filter_map(Provider::due).min()
    }

    /// When the host next has something to hear from any of them.
    pub fn heard_due(&self) -> Option<u64> {
        self.all().filter_map(Provider::heard_due).min()
    }

    /// The one for which `due` gives the earliest time.
    pub fn first_by(&mut self, due: fn(&Provider) -> Option<u64>) -> &mut Provider {
        let time = |provider: &Provider| due(provider).unwrap_or(u64::MAX);
        let earlier = |first, next| std::cmp::min_by_key(first, next, |it: &&mut _| time(it));
        self.of_tasks.values_mut().fold(&mut self.own, earlier)
    }

    /// The host is gone, and they all follow.
    pub fn orphan(&mut self, env: &mut Env) {
        once(&mut self.own).chain(self.of_tasks.values_mut()).for_each(|it| it.orphan(env));
    }
}
