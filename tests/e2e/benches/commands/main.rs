//! What commands cost: masking, the history, and the whole capture.
#![allow(clippy::unwrap_used)]

mod capture;
mod history;
mod masking;
mod targets;

use self::targets::{at_least, at_most};

fn main() {
    masking::measure();
    history::measure().unwrap();
    capture::measure();
}
