//! What goes into the scrollback, and the unfinished text that will.

mod outputs;
mod reports;
mod rows;
mod state;

pub(super) use self::reports::seconds;
pub(super) use self::state::View;
