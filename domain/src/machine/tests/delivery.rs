use insta::assert_snapshot;

use super::rig::{AGENT, Rig, error, id};
use crate::client::{Delivery, EventKind, Mode, RowStatus, TurnStatus};
use crate::failure::{FailureReason, ProviderError};
use crate::limits;
use crate::provider::{Answer, Capabilities, Handle, Outcome, Report, TextKind};

const HOUR: u64 = 3_600_000;

#[test]
fn neither_an_answer_nor_an_open_turn_is_proof() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.take("a");
    rig.open();
    rig.echo("someone else's");
    assert_eq!(rig.states(), "a=sent");
    rig.echo("a");
    assert_eq!(rig.states(), "a=accepted");
}

#[test]
fn without_echoes_the_first_output_or_a_successful_end_is_proof() {
    let mut rig = Rig::new(Capabilities::default());
    rig.send("a");
    rig.take("a");
    rig.open();
    assert_eq!(rig.states(), "a=sent");
    rig.say("hi");
    assert_eq!(rig.states(), "a=accepted");
    rig.complete();
    rig.send("b");
    rig.take("b");
    rig.open();
    rig.complete();
    assert_eq!(rig.states(), "a=accepted b=accepted");
}

#[test]
fn messages_are_held_until_the_opener_is_echoed_however_long_that_takes() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.send("b");
    rig.take("a");
    rig.wait(HOUR);
    rig.open();
    rig.send("c");
    rig.wait(HOUR);
    assert_eq!(rig.calls(), "start a");
    assert_eq!(rig.states(), "a=sent b=queued:TurnOpen c=queued:TurnOpen");
    rig.echo("a");
    assert_eq!(rig.calls(), "steer t1 b; steer t1 c");
    rig.say("one");
    rig.echo("b");
    rig.echo("c");
    assert_eq!(rig.snapshot().live_turn_id, Some(id("a").into()));
    rig.say("two");
    rig.complete();
    assert_snapshot!(rig.transcript(), @"
    a User Complete: a
    a User Complete: b
    a User Complete: c
    a Assistant Complete: one
    a Assistant Complete: two
    turn a Complete
    ");
}

#[test]
fn an_unechoed_steer_holds_nothing_behind_it() {
    let mut rig = Rig::running(AGENT);
    rig.send("b");
    rig.send("c");
    assert_eq!(rig.calls(), "steer t1 b; steer t1 c");
}

#[test]
fn steers_that_miss_their_turn_return_to_their_places() {
    let mut rig = Rig::running(AGENT);
    rig.send("b");
    rig.send("c");
    rig.complete();
    rig.send("d");
    rig.calls();
    rig.busy("b");
    assert_eq!(rig.calls(), "", "c may yet come back, and d must not pass it");
    rig.busy("c");
    assert_eq!(rig.calls(), "start b");
    rig.begin("b");
    assert_eq!(rig.calls(), "steer t2 c; steer t2 d");
    assert!(!rig.events.iter().any(|event| matches!(event.kind, EventKind::InputUnknown(_))));
}

#[test]
fn a_busy_provider_is_asked_again_with_bounded_backoff() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    for wait in [100, 200, 400, 800, 1600, 3200, 5000, 5000, 5000, 5000] {
        assert_eq!(rig.calls(), "start a");
        rig.busy("a");
        rig.wait(wait - 1);
        assert_eq!((rig.calls().as_str(), rig.states().as_str()), ("", "a=queued:Provider"));
        rig.wait(1);
    }
    rig.busy("a");
    assert_eq!(rig.states(), "a=rejected:transport");
    assert_eq!(rig.logs.len(), 1);
}

#[test]
fn a_lost_answer_is_unknown_at_once_and_releases_the_hold() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.send("b");
    rig.lose("a");
    assert_eq!(rig.states(), "a=unknown b=sent");
    rig.begin("b");
    rig.complete();
    rig.wait(HOUR);
    assert_eq!(rig.calls(), "start a; start b; retire");
}

#[test]
fn a_turn_that_opens_unasked_is_named_after_its_first_echo() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.lose("a");
    rig.send("b");
    rig.open();
    rig.take("b");
    rig.echo("a");
    rig.echo("b");
    rig.complete();
    assert_snapshot!(rig.transcript(), @"
    a User Complete: a
    a User Complete: b
    turn a Complete
    ");
}

#[test]
fn an_opener_waits_on_when_another_turn_ends_before_its_answer() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.lose("a");
    rig.send("b");
    rig.open();
    rig.echo("a");
    rig.end(Outcome::Failed(error(FailureReason::ServerError)));
    assert_eq!(rig.states(), "a=accepted b=sent");
    rig.begin("b");
    assert_eq!(rig.snapshot().live_turn_id, Some(id("b").into()));
}

#[test]
fn a_lost_answer_ends_the_wait_for_a_turn_even_after_its_opener_was_echoed() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.lose("a");
    rig.send("b");
    rig.send("c");
    rig.open();
    rig.echo("a");
    rig.complete();
    // `b` had joined the turn that ended, so none will open for it.
    rig.echo("b");
    rig.lose("b");
    assert_eq!(rig.states(), "a=accepted b=accepted c=sent");
}

#[test]
fn a_failure_before_opening_rejects_the_opener_and_leaves_no_turn() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.send("b");
    rig.take("a");
    rig.report(Report::FailedBeforeOpening(error(FailureReason::BillingWall)));
    assert_eq!(rig.states(), "a=rejected:account b=sent");
    assert_eq!(rig.transcript(), "");
    assert_eq!(rig.snapshot().last_failure.unwrap().to_string(), "billing_wall: because");
    assert_eq!(rig.logs.iter().map(|log| log.status).collect::<Vec<_>>(), [TurnStatus::Error]);
}

#[test]
fn the_failure_of_a_lost_start_does_not_reject_the_next_opener() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.lose("a");
    rig.send("b");
    rig.send("c");
    rig.report(Report::FailedBeforeOpening(error(FailureReason::Auth)));
    assert_eq!(rig.states(), "a=unknown b=sent c=queued:TurnOpen");
    rig.take("b");
    rig.report(Report::FailedBeforeOpening(error(FailureReason::Auth)));
    assert_eq!(rig.states(), "a=unknown b=rejected:account c=sent");
}

#[test]
fn with_no_other_start_about_a_failure_needs_no_answer_to_reject_the_opener() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.lose("a");
    rig.report(Report::Exited(error(FailureReason::ProviderExited)));
    rig.send("b");
    rig.report(Report::FailedBeforeOpening(error(FailureReason::Auth)));
    assert_eq!(rig.states(), "a=unknown b=rejected:account");
}

#[test]
fn a_refused_steer_is_rejected_and_the_turn_goes_on() {
    let mut rig = Rig::running(AGENT);
    rig.send("b");
    rig.answer("b", Answer::Refused(error(FailureReason::BadRequest)));
    assert_eq!(rig.states(), "a=accepted b=rejected:content");
    assert!(rig.snapshot().running && rig.logs.is_empty());
}

#[test]
fn a_turns_end_settles_what_was_never_echoed_once() {
    for (outcome, state) in [
        (Outcome::Completed, "unknown"),
        (Outcome::Interrupted, "rejected:withdrawn"),
        (Outcome::Failed(error(FailureReason::ServerError)), "rejected:transport"),
    ] {
        let mut rig = Rig::running(AGENT);
        rig.send("b");
        rig.send("c");
        rig.take("b");
        let before = rig.events.len();
        rig.end(outcome);
        rig.take("c");
        assert_eq!(rig.states(), format!("a=accepted b={state} c={state}"));
        assert_eq!(rig.events.len() - before, 3, "one event each, and the turn's end");
        assert_eq!(rig.logs.len(), 1);
    }
}

#[test]
fn a_late_echo_accepts_an_unknown_message_where_it_was_handed_over() {
    let mut rig = Rig::running(AGENT);
    rig.send("b");
    rig.take("b");
    rig.say("reply");
    rig.complete();
    rig.echo("b");
    assert_snapshot!(rig.transcript(), @"
    a User Complete: a
    a User Complete: b
    a Assistant Complete: reply
    turn a Complete
    ");
}

#[test]
fn a_rejection_is_final() {
    let mut rig = Rig::running(AGENT);
    rig.send("b");
    rig.take("b");
    rig.end(Outcome::Interrupted);
    rig.echo("b");
    assert_eq!(rig.states(), "a=accepted b=rejected:withdrawn");
}

#[test]
fn each_mode_keeps_its_order() {
    let mut rig = Rig::running(AGENT);
    rig.send_as("q1", Mode::Queue);
    rig.send_as("q2", Mode::Queue);
    rig.send("s");
    rig.take("s");
    rig.echo("s");
    assert_eq!(rig.states(), "a=accepted q1=queued:TurnEnd q2=queued:TurnEnd s=accepted");
    rig.send_as("i", Mode::Interrupt);
    assert_eq!(rig.calls(), "steer t1 s; interrupt t1");
    rig.end(Outcome::Interrupted);
    for next in ["i", "q1", "q2"] {
        assert!(rig.calls().ends_with(&format!("start {next}")));
        rig.begin(next);
        assert_eq!(rig.calls(), "");
        rig.complete();
    }
}

#[test]
fn where_a_provider_cannot_steer_a_steer_queues() {
    let mut rig = Rig::running(Capabilities { steer: false, ..AGENT });
    rig.send("b");
    assert_eq!(rig.states(), "a=accepted b=queued:TurnEnd");
    rig.complete();
    assert_eq!(rig.calls(), "start b");
}

#[test]
fn an_exit_fails_the_turn_and_the_queue_starts_the_provider_again() {
    let mut rig = Rig::running(AGENT);
    rig.connects_itself = false;
    rig.say("half");
    rig.send("b");
    rig.send_as("c", Mode::Queue);
    rig.report(Report::Exited(error(FailureReason::ProviderExited)));
    assert_eq!(rig.states(), "a=accepted b=unknown c=queued:Provider");
    assert_eq!(rig.machine.state().unknown_inputs(), [id("b")]);
    rig.with(|machine| machine.connected(Some("thread".into()), &[id("b")]));
    assert_eq!(rig.calls(), "steer t1 b; connect; start c");
    assert_eq!(rig.machine.state().thread.as_deref(), Some("thread"));
    assert_snapshot!(rig.transcript(), @"
    a User Complete: a
    a Assistant Error: half
    a User Complete: b
    turn a Error (provider_exited: because)
    ");
}

#[test]
fn a_provider_that_cannot_start_rejects_the_queue_and_is_left_alone() {
    let mut rig = Rig::new(AGENT);
    rig.connects_itself = false;
    rig.send("a");
    rig.send("b");
    rig.with(|machine| machine.connect_failed(&error(FailureReason::Auth)));
    rig.wait(HOUR);
    assert_eq!(rig.states(), "a=rejected:start_failed b=rejected:start_failed");
    assert_eq!((rig.calls().as_str(), rig.logs.len()), ("connect", 1));
}

#[test]
fn an_idle_provider_is_retired_and_gone_before_the_next_starts() {
    let mut rig = Rig::running(AGENT);
    rig.complete();
    rig.wait(599_999);
    assert_eq!(rig.calls(), "");
    rig.wait(1);
    rig.send("b");
    assert_eq!(rig.calls(), "retire");
    rig.with(|machine| machine.disconnected(true));
    assert_eq!(rig.calls(), "start b");
}

#[test]
fn an_unwatched_session_comes_to_rest_when_its_work_is_done() {
    let mut rig = Rig::running(AGENT);
    rig.with(|machine| machine.set_watched(false));
    assert!(!rig.machine.is_at_rest());
    rig.complete();
    assert_eq!(rig.calls(), "retire");
    rig.with(|machine| machine.disconnected(true));
    assert!(rig.machine.is_at_rest());
}

#[test]
fn an_items_whole_text_completes_or_replaces_its_deltas() {
    let mut rig = Rig::running(AGENT);
    let whole =
        |item: &str, text: &str| Report::Text(Handle::new(item), TextKind::Reply, text.into());
    rig.say("begun");
    rig.report(whole("begun", "begun and done"));
    rig.say("draft");
    rig.report(whole("draft", "final"));
    rig.report(whole("new", "no deltas"));
    rig.say("cut");
    rig.report(Report::ItemEnded(Handle::new("cut"), RowStatus::Interrupted));
    rig.say("cut");
    rig.complete();
    rig.say("too late");
    assert_snapshot!(rig.transcript(), @"
    a User Complete: a
    a Assistant Complete: begun and done
    a Assistant Complete: final
    a Assistant Complete: no deltas
    a Assistant Interrupted: cut
    turn a Complete
    ");
}

#[test]
fn a_turn_with_too_much_text_is_stopped_and_fails() {
    let mut rig = Rig::running(AGENT);
    rig.say("kept");
    let flood = "x".repeat(limits::TURN_TEXT_BYTES);
    rig.report(Report::Delta(Handle::new("kept"), TextKind::Reply, flood));
    assert_eq!(rig.calls(), "interrupt t1");
    rig.end(Outcome::Interrupted);
    assert_snapshot!(rig.transcript(), @"
    a User Complete: a
    a Assistant Error: kept
    turn a Error (protocol: the turn's text is over the limit of 64 MiB)
    ");
}

#[test]
fn a_cause_quotes_no_prompt_and_no_reply() {
    let (prompt, reply) = ("the orchard plan for next spring", "plums along the southern wall");
    let mut rig = Rig::new(AGENT);
    rig.send(prompt);
    rig.begin(prompt);
    rig.say(reply);
    rig.complete();
    rig.send("b");
    let quoting = ProviderError::new(FailureReason::BadRequest, format!("bad: {prompt}, {reply}!"));
    rig.answer("b", Answer::Refused(quoting));
    let Delivery::Rejected { failure, .. } = &rig.snapshot().submissions[1].state else { panic!() };
    assert_eq!(failure.as_ref().unwrap().to_string(), "bad_request: bad: <prompt>, <prompt>!");
}
