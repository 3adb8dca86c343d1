//! A point in a reply where the server stops until the test lets it go on.

use std::io;
use std::time::{Duration, Instant};

use super::watched::{PATIENCE, Watched, off_runtime};

/// Holds a reply at [`Reply::wait`](super::Reply::wait). Clones are the same gate.
#[derive(Debug, Clone, Default)]
pub struct Gate(Watched<State>);

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets every reply through, now and later.
    pub fn open(&self) {
        self.0.update(|state| state.open = true);
    }

    /// Blocks until the server has written all that comes before the gate.
    ///
    /// # Panics
    /// If that takes more than a minute.
    #[track_caller]
    pub fn wait_reached(&self) {
        let reached = self.0.wait(PATIENCE, |state| state.reached);
        assert!(reached, "no reply reached the gate in {PATIENCE:?}");
    }

    /// [`wait_reached`](Self::wait_reached) for a test whose client shares its thread.
    pub async fn reached(&self) {
        let gate = self.clone();
        off_runtime(move || gate.wait_reached()).await;
    }

    /// Blocks the server's thread until the gate opens, or fails if the server stops first.
    pub(super) fn pass(&self, stopped: &dyn Fn() -> bool) -> io::Result<()> {
        self.0.update(|state| state.reached = true);
        let start = Instant::now();
        while !self.0.wait(STOP_CHECK, |state| state.open) {
            if stopped() {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            assert!(start.elapsed() < PATIENCE, "a gate was not opened in {PATIENCE:?}");
        }
        Ok(())
    }
}

const STOP_CHECK: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
struct State {
    reached: bool,
    open: bool,
}
