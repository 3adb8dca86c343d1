//! The rules of execution history: what is kept of each command, and how it is paged.

mod activity;
mod answer;
mod cursor;
mod ledger;
mod paging;
mod record;
mod request;
mod stored;
mod track;

pub use activity::Activity;
pub use answer::{Changes, Execution, Observation, Observed, Page, Status};
pub use ledger::Ledger;
pub use paging::{Position, Reading};
pub use record::{Record, Revision, not_found};
pub use request::{Item, Limits, Scope, Source, Update, Watch, check_items};
pub use track::{Span, Write};
