//! State that one thread changes and others wait on.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long any wait lasts: far more than a busy machine needs.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// A handle to the state. Clones share it.
#[derive(Debug, Default)]
pub(super) struct Watched<T>(Arc<(Mutex<T>, Condvar)>);

impl<T> Watched<T> {
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and wakes whoever waits.
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.lock());
        self.0.1.notify_all();
        result
    }

    /// Blocks until `done` holds or `limit` has passed, and says whether it holds.
    pub(super) fn wait(&self, limit: Duration, done: impl Fn(&T) -> bool) -> bool {
        let waited = self.0.1.wait_timeout_while(self.lock(), limit, |state| !done(state));
        done(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Runs a blocking wait beside the runtime. A paused tokio clock stands still meanwhile.
pub(super) async fn off_runtime(wait: impl FnOnce() + Send + 'static) {
    if let Err(error) = tokio::task::spawn_blocking(wait).await
        && let Ok(payload) = error.try_into_panic()
    {
        std::panic::resume_unwind(payload);
    }
}
