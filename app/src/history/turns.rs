//! Lets the commands of one scope write in turn, so that a loud one starves no other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

use super::Scope;

#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<Scope, Weak<Queue<()>>>>);

impl Turns {
    pub async fn take(&self, scope: &Scope) -> OwnedMutexGuard<()> {
        self.queue(scope).lock_owned().await
    }

    fn queue(&self, scope: &Scope) -> Arc<Queue<()>> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queues.get(scope).and_then(Weak::upgrade).unwrap_or_else(|| {
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = Arc::default();
            queues.insert(scope.clone(), Arc::downgrade(&queue));
            queue
        })
    }
}
