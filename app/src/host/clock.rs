//! The state machine's time, read from Tokio's clock so that a test can pause it.

use std::time::{SystemTime, UNIX_EPOCH};

use tokio::time::Instant;
use turnkeep_domain::machine::{Moment, Now};

#[derive(Clone, Copy)]
pub(super) struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(self) -> Now {
        Now { moment: Moment::START.plus(self.0.elapsed()), unix_ms: unix_ms() }
    }

    pub fn instant_of(self, moment: Moment) -> Instant {
        self.0 + moment.since(Moment::START)
    }
}

pub(crate) fn unix_ms() -> u64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Never ends without a deadline.
pub(super) async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
