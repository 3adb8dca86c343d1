//! What commands cost: masking, the history, and the whole capture.
//!
//! A missed target is reported, not a failure: times depend on the machine.
#![allow(clippy::unwrap_used)]

mod capture;
mod history;
mod masking;

fn main() {
    masking::measure();
    history::measure().unwrap();
    capture::measure();
}

fn at_least(what: &str, value: f64, target: f64) {
    println!("- {what}: {value:.0}, target at least {target}: {}", verdict(value >= target));
}

fn at_most(what: &str, value: f64, target: f64) {
    println!("- {what}: {value:.2}, target at most {target}: {}", verdict(value <= target));
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}
