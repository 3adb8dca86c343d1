//! What `turnkeep fork` costs as its session grows.

use std::time::Instant;

use crate::journal::Journal;
use crate::program::{Home, Program};
use crate::{Cost, ms, scaled};

pub fn measure(program: &Program) {
    if program.is_baseline {
        return;
    }
    let home = Home::new();
    let cases = [500, 5_000].map(|turns| Journal::of(scaled(turns)));
    cases.iter().for_each(|journal| journal.write(program, &home));
    let [small, large] = Cost::of_both(&cases, 3, |journal| {
        let start = Instant::now();
        let peak_mib = program.start(&home, &["fork", &journal.id()]).watch();
        Cost { ms: ms(start.elapsed()), peak_mib }
    });
    program.say(&format!(
        "a fork of {} turns: {small}; of {}: {large}",
        cases[0].turns, cases[1].turns
    ));
    program.at_most("time of a fork ten times as long", large.ms / small.ms, 11.0);
    program.at_most("memory of a fork ten times as long", large.peak_mib / small.peak_mib, 10.0);
}
