use insta::assert_snapshot;

use super::rig::{MODEL, Rig, error};
use crate::client::TurnStatus;
use crate::failure::FailureReason;
use crate::machine::{Machine, Rules};
use crate::provider::{Outcome, Report};

fn after_one_turn() -> Rig {
    let mut rig = Rig::running(MODEL);
    rig.say("one");
    rig.complete();
    rig
}

#[test]
fn a_failure_before_the_first_fragment_rejects_and_leaves_nothing_in_the_context() {
    let mut rig = after_one_turn();
    rig.send("b");
    rig.open();
    rig.end(Outcome::Failed(error(FailureReason::Auth)));
    rig.send("c");
    assert_eq!(rig.calls(), "respond [a 'one']b; respond [a 'one']c");
    assert_eq!(rig.states(), "a=accepted b=rejected:account c=sent");
    assert_eq!(rig.snapshot().turns.len(), 1);
    let statuses: Vec<_> = rig.logs.iter().map(|log| log.status).collect();
    assert_eq!(statuses, [TurnStatus::Complete, TurnStatus::Error]);
}

#[test]
fn steers_wait_for_the_next_request_of_the_same_turn() {
    let mut rig = Rig::running(MODEL);
    rig.send("b");
    rig.send("c");
    rig.say("one");
    assert_eq!(rig.states(), "a=accepted b=queued:NextRequest c=queued:NextRequest");
    rig.complete();
    assert_eq!(rig.calls(), "respond a 'one' b c");
    rig.open();
    rig.echo("b");
    rig.echo("c");
    rig.say("two");
    rig.complete();
    assert_eq!(rig.logs.len(), 1);
    assert_snapshot!(rig.transcript(), @"
    a User Complete: a
    a Assistant Complete: one
    a User Complete: b
    a User Complete: c
    a Assistant Complete: two
    turn a Complete
    ");
}

#[test]
fn a_message_is_never_unknown() {
    let mut rig = Rig::new(MODEL);
    rig.send("a");
    assert_eq!(Rig::on(rig.journal.clone(), Rules::default()).states(), "a=rejected:undelivered");
    rig.report(Report::Exited(error(FailureReason::ProviderExited)));
    assert_eq!(rig.states(), "a=rejected:transport");
    rig.send("b");
    rig.stop();
    rig.wait(5000);
    rig.with(|machine| machine.disconnected(true));
    assert_eq!(rig.states(), "a=rejected:transport b=rejected:withdrawn");
    assert_eq!(rig.transcript(), "");
}

#[test]
fn an_interrupted_reply_stays_in_the_context() {
    let mut rig = Rig::running(MODEL);
    rig.say("half");
    let mut rig = Rig::on(rig.journal, Rules::default());
    rig.send("b");
    assert_eq!(rig.calls(), "respond [a 'half']b");
}

#[test]
fn a_summary_stands_for_the_turns_before_its_own() {
    let mut rig = after_one_turn();
    rig.send("b");
    rig.begin("b");
    rig.report(Report::Compacted(Some("first".into())));
    rig.say("two");
    rig.complete();
    rig.calls();
    rig.with(Machine::compact).unwrap();
    assert_eq!(rig.calls(), "compact {first}[b 'two']");
    rig.open();
    rig.report(Report::Compacted(Some("second".into())));
    rig.complete();
    rig.send("c");
    assert_eq!(rig.calls(), "respond {second}c");
}
