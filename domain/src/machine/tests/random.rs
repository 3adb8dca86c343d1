//! A provider that keeps to no protocol. The simulation's providers lie only as real ones do.

use super::rig::{AGENT, MODEL, Rig, error, id};
use crate::client::{ApprovalKind, Choice, Decision, Mode, Prompt, RowStatus};
use crate::failure::FailureReason;
use crate::machine::Rules;
use crate::provider::{Answer, Ask, Capabilities, Handle, Outcome, Report, TextKind, ToolCall};

const SEEDS: u64 = 150;
const STEPS: usize = 60;

#[test]
fn no_order_of_reports_breaks_an_invariant() {
    let without_echo = Capabilities { echo: false, steer: false, ..AGENT };
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new([AGENT, MODEL, without_echo][random.usize(..3)]);
        for _ in 0..STEPS {
            step(&mut rig, &mut random);
            rig.machine.check_invariants();
        }
        let reopened = Rig::on(rig.journal, Rules::default());
        assert!(!reopened.snapshot().running, "seed {seed}");
    }
}

fn step(rig: &mut Rig, random: &mut fastrand::Rng) {
    let name = format!("m{}", random.usize(..5));
    match random.usize(..20) {
        0..=2 => {
            let mode = [Mode::Steer, Mode::Queue, Mode::Interrupt][random.usize(..3)];
            rig.submit(&name, Prompt::new("text").mode(mode)).ok();
        }
        3 => drop(rig.stop()),
        4 => rig.wait(random.u64(..7_000)),
        5 => drop(rig.with(|machine| machine.compact())),
        6 => {
            for asked in rig.snapshot().approvals {
                let deny = Decision::Choice(Choice::Deny);
                rig.with(|machine| machine.respond(&asked.approval_id, deny)).unwrap();
            }
        }
        _ => rig.report(any_report(&name, random)),
    }
    let calls = rig.calls();
    if calls.ends_with("kill") || calls.ends_with("retire") {
        rig.with(|machine| machine.disconnected(true));
    }
}

fn any_report(name: &str, random: &mut fastrand::Rng) -> Report {
    let handle = Handle::new(format!("h{}", random.usize(..2)));
    let failure = error(FailureReason::Overloaded);
    match random.usize(..22) {
        0..=2 => Report::Answered(id(name), Answer::Taken),
        3 => Report::Answered(id(name), Answer::Busy(failure)),
        4 => Report::Answered(id(name), Answer::Refused(failure)),
        5 => Report::Answered(id(name), Answer::Lost(failure)),
        6..=8 => Report::Opened(handle),
        9 | 10 => Report::Echoed(id(name)),
        11 => Report::FailedBeforeOpening(failure),
        12 => Report::Delta(handle, TextKind::Reply, "word".into()),
        13 => Report::ToolStarted(handle, ToolCall::new("tool", Default::default(), "")),
        14 => Report::ToolEnded(handle, RowStatus::Complete, String::new()),
        15 => Report::Asked(handle, Ask::new(ApprovalKind::Tool, "may I", "")),
        16 => Report::AskWithdrawn(handle),
        17 => Report::Ended(handle, Outcome::Completed),
        18 => Report::Ended(handle, Outcome::Continues),
        19 => Report::Ended(handle, Outcome::Failed(failure)),
        20 => Report::InterruptFailed(handle),
        _ => Report::Exited(failure),
    }
}
