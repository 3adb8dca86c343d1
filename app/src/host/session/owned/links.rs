//! The providers of a session and of its side agents.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};

use crate::TaskId;
use crate::host::link::{Link, LinkEvent};

#[derive(Default)]
pub(super) struct Links {
    own: Link,
    tasks: BTreeMap<TaskId, Link>,
}

impl Links {
    pub fn of(&mut self, task: Option<TaskId>) -> &mut Link {
        match task {
            Some(task) => self.tasks.entry(task).or_default(),
            None => &mut self.own,
        }
    }

    pub fn keep_tasks(&mut self, is_alive: impl Fn(&TaskId) -> bool) {
        self.tasks.retain(|task, _| is_alive(task));
    }

    /// Waits for any provider. Dropping the future loses nothing.
    pub async fn next(&mut self) -> (Option<TaskId>, LinkEvent) {
        if self.tasks.is_empty() {
            return (None, self.own.next().await);
        }
        let mut waits: Vec<_> =
            self.tasks.iter_mut().map(|(task, link)| (Some(task), link)).collect();
        waits.push((None, &mut self.own));
        // The first that is ready wins, so a fixed order would let a flood starve the rest.
        fastrand::shuffle(&mut waits);
        let waits =
            waits.into_iter().map(|(task, link)| link.next().map(move |e| (task.cloned(), e)));
        match waits.collect::<FuturesUnordered<_>>().next().await {
            Some(heard) => heard,
            None => std::future::pending().await,
        }
    }

    /// Ends every provider by force, and says whether the session's own is gone.
    pub async fn kill(&mut self) -> bool {
        tokio::join!(self.own.kill(), join_all(self.tasks.values_mut().map(Link::kill))).0
    }
}
