//! The wait after a provider said that it is busy.

use crate::limits;
use crate::machine::time::Moment;

#[derive(Debug, Default)]
pub struct Backoff {
    refusals: u32,
    until: Option<Moment>,
}

impl Backoff {
    pub fn deadline(&self) -> Option<Moment> {
        self.until
    }

    pub fn is_exhausted(&self) -> bool {
        self.refusals >= limits::BUSY_REFUSALS
    }

    /// Begins a wait twice as long as the last, unless one is under way.
    pub fn begin(&mut self, now: Moment) {
        if self.until.is_none() {
            let wait = limits::FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(self.refusals));
            self.until = Some(now.plus(wait.min(limits::LONGEST_BACKOFF)));
            self.refusals = self.refusals.saturating_add(1);
        }
    }

    pub fn expire(&mut self, now: Moment) {
        self.until.take_if(|until| *until <= now);
    }

    /// The provider took a message, so the next wait is a short one again.
    pub fn forget_refusals(&mut self) {
        self.refusals = 0;
    }

    pub fn reset(&mut self) {
        *self = Self::default();
    }
}
