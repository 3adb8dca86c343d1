//! What the machine knows beyond the journal. Each part owns its fields, and changes them only
//! through its own methods. None of them stores a record or makes an effect.

mod backoff;
mod commands;
mod expiries;
mod in_flight;
mod link;
mod phase;
mod progress;
mod stop;

pub(super) use backoff::Backoff;
pub(super) use commands::CommandTracker;
pub(super) use expiries::Expiries;
pub(super) use in_flight::{InFlight, InFlightMessage, Purpose};
pub(super) use link::{Link, Need};
pub(super) use phase::{Ending, Phase};
pub(super) use progress::TurnProgress;
pub(super) use stop::{Stop, StopCause, StopStep};
