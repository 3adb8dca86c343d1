use insta::assert_snapshot;

use super::rig::{AGENT, MODEL, Rig, error};
use crate::client::ErrorKind;
use crate::failure::FailureReason;
use crate::machine::Machine;
use crate::provider::{Outcome, Report};

fn compacting() -> Rig {
    let mut rig = Rig::new(AGENT);
    rig.with(Machine::compact).unwrap();
    rig.send("a");
    assert_eq!((rig.calls().as_str(), rig.states().as_str()), ("compact", "a=queued:Compaction"));
    rig
}

#[test]
fn sends_wait_for_a_compaction_and_are_drawn_after_it() {
    let mut rig = compacting();
    rig.open();
    rig.send("b");
    rig.report(Report::Compacted(None));
    rig.report(Report::Compacted(None));
    assert_eq!(rig.calls(), "");
    rig.complete();
    assert_eq!(rig.calls(), "start a");
    rig.begin("a");
    assert_eq!(rig.calls(), "steer t2 b");
    rig.say("to a");
    rig.echo("b");
    rig.say("to b");
    rig.complete();
    assert_snapshot!(rig.transcript(), @"
    turn_2 User Complete: /compact
    turn_2 Notice Complete: Context compacted
    a User Complete: a
    a User Complete: b
    a Assistant Complete: to a
    a Assistant Complete: to b
    turn turn_2 Complete
    turn a Complete
    ");
}

#[test]
fn a_session_with_a_turn_or_a_message_underway_is_too_busy_to_compact() {
    let mut queued = Rig::new(AGENT);
    queued.connects_itself = false;
    queued.send("a");
    let mut sent = Rig::running(AGENT);
    sent.send("b");
    sent.complete();
    for mut rig in [queued, sent, Rig::running(AGENT), compacting()] {
        assert_eq!(rig.with(Machine::compact).unwrap_err().kind, ErrorKind::SessionBusy);
    }
}

#[test]
fn a_failed_compaction_says_why_and_releases_the_queue() {
    let mut rig = compacting();
    rig.open();
    rig.end(Outcome::Failed(error(FailureReason::RateLimited)));
    assert_eq!(rig.calls(), "start a");
    assert_snapshot!(rig.transcript(), @"
    turn_2 User Complete: /compact
    turn_2 Notice Error: Compaction failed: rate_limited: because
    turn turn_2 Error (rate_limited: because)
    ");
}

#[test]
fn a_compaction_that_does_not_open_in_thirty_seconds_releases_the_queue() {
    let mut rig = compacting();
    rig.wait(29_999);
    assert_eq!(rig.calls(), "");
    rig.wait(1);
    assert_eq!(rig.calls(), "start a");
    assert!(rig.transcript().contains("Compaction failed: timeout"));
}

#[test]
fn a_model_that_is_late_with_a_compaction_is_let_go_before_the_next_message() {
    let mut rig = Rig::running(MODEL);
    rig.say("one");
    rig.complete();
    rig.with(Machine::compact).unwrap();
    rig.send("b");
    rig.calls();
    rig.wait(30_000);
    let calls = rig.calls();
    assert!(calls.starts_with("retire"), "{calls}");
}

#[test]
fn the_late_failure_of_a_compaction_does_not_reject_the_next_opener() {
    let mut rig = compacting();
    rig.wait(30_000);
    rig.report(Report::FailedBeforeOpening(error(FailureReason::Auth)));
    rig.begin("a");
    assert_eq!(rig.states(), "a=accepted");
}

#[test]
fn a_stopped_compaction_says_so() {
    let mut rig = compacting();
    rig.open();
    rig.stop();
    rig.send("b");
    rig.end(Outcome::Interrupted);
    assert_eq!(rig.calls(), "interrupt t1; stopped Ended; start b");
    assert!(rig.transcript().contains("Notice Interrupted: Compaction stopped"));
}

#[test]
fn a_compaction_fails_with_a_provider_that_cannot_start() {
    let mut rig = Rig::new(AGENT);
    rig.connects_itself = false;
    rig.with(Machine::compact).unwrap();
    rig.with(|machine| machine.connect_failed(&error(FailureReason::Auth)));
    assert!(rig.transcript().ends_with("turn turn_2 Error (auth: because)\n"));
}
