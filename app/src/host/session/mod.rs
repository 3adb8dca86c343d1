//! A session's task. `task` takes the session when a request comes, `inputs` feeds its machine until
//! it is at rest, and `actor` runs the effects.

mod actor;
mod inputs;
mod setup;
mod task;

pub(super) use self::task::{recover_after_lock, send};
