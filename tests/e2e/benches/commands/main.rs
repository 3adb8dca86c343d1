//! What commands cost: a sandbox, masking, the history, and the whole capture.
#![allow(clippy::unwrap_used)]

mod capture;
mod history;
mod masking;
mod sandbox;
mod targets;

use self::targets::{at_least, at_most};

fn main() {
    sandbox::measure();
    if std::env::args().any(|word| word == "sandbox") {
        return;
    }
    masking::measure();
    history::measure().unwrap();
    capture::measure();
}
