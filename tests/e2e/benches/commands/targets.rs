//! Prints a figure beside its target. A miss is no failure: times depend on the machine.

pub fn at_least(what: &str, value: f64, target: f64) {
    println!("- {what}: {value:.0}, target at least {target}: {}", verdict(value >= target));
}

pub fn at_most(what: &str, value: f64, target: f64) {
    println!("- {what}: {value:.2}, target at most {target}: {}", verdict(value <= target));
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}
