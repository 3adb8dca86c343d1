use insta::assert_snapshot;

use super::rig::{AGENT, MODEL, Rig, draw, id};
use crate::client::{ApprovalKind, ErrorKind, Mode, NewTask, Prompt, RowStatus};
use crate::ids::{Fence, SessionId};
use crate::journal::Entry;
use crate::machine::{Machine, OnRestart, Rules};
use crate::notices::NO_RESULT;
use crate::provider::{Ask, Capabilities, Handle, Outcome, Report, TextKind, ToolCall};
use crate::state::{Extent, SessionState};

fn go_on() -> Rules {
    Rules { on_restart: OnRestart::Continue, ..Rules::default() }
}

fn deliver() -> Rules {
    Rules { on_restart: OnRestart::Deliver, ..Rules::default() }
}

/// A compaction, then a turn with an open reply, tool call and approval, a steer and a queue.
fn mid_turn() -> Rig {
    let mut rig = Rig::new(AGENT);
    rig.with(Machine::compact).unwrap();
    rig.open();
    rig.report(Report::Compacted(None));
    rig.complete();
    rig.send("a");
    rig.begin("a");
    rig.say("half");
    rig.report(Report::ToolStarted(
        Handle::new("i"),
        ToolCall::new("sh", Default::default(), "ls"),
    ));
    rig.report(Report::Asked(Handle::new("r"), Ask::new(ApprovalKind::Command, "run", "ls")));
    rig.send("b");
    rig.send_as("c", Mode::Queue);
    rig
}

#[test]
fn a_restart_closes_everything_and_sends_nothing() {
    let mut rig = Rig::on(mid_turn().journal, Rules::default());
    assert_eq!(rig.states(), "a=accepted b=unknown c=rejected:undelivered");
    assert_eq!((rig.calls().as_str(), rig.logs.len()), ("", 1));
    assert_snapshot!(rig.transcript(), @"
    turn_2 User Complete: /compact
    turn_2 Notice Complete: Context compacted
    a User Complete: a
    a Assistant Interrupted: half
    a Tool Interrupted: ls
    turn turn_2 Complete
    turn a Interrupted (host_restarted: the host ended first)
    ");
}

#[test]
fn with_the_other_choice_the_queue_is_delivered_once() {
    let mut rig = Rig::on(mid_turn().journal, deliver());
    assert_eq!(rig.calls(), "start c");
    let mut rig = Rig::on(rig.journal, deliver());
    assert_eq!(
        (rig.calls().as_str(), rig.states().as_str()),
        ("", "a=accepted b=unknown c=unknown")
    );
}

#[test]
fn a_new_owner_syncs_what_the_last_one_wrote_before_anyone_sees_it() {
    let mut rig = Rig::new(AGENT);
    rig.connects_itself = false;
    rig.send("a");
    rig.with(|machine| machine.cancel(&id("a"))).unwrap();
    // Had the rejection stayed unsynced, a power loss would put `a` back in the queue.
    let rig = Rig::on(rig.journal, deliver());
    assert_eq!((rig.states().as_str(), rig.synced), ("a=rejected:withdrawn", rig.journal.len()));
}

#[test]
fn a_crash_after_any_record_recovers_to_what_a_reader_had_seen() {
    let journal = Rig::on(mid_turn().journal, Rules::default()).journal;
    for length in 0..=journal.len() {
        let state = SessionState::fold(SessionId::from_number(1), &journal[..length]);
        let seen = Machine::as_if_recovered(state, Fence::default(), 0);
        let rig = Rig::on(journal[..length].to_vec(), Rules::default());
        let recovered = rig.snapshot();
        assert_eq!(draw(&seen.snapshot(Fence::default(), Extent::Whole)), draw(&recovered));
        assert!(!recovered.running && recovered.approvals.is_empty() && !rig.machine.has_work());
        assert!(recovered.messages.iter().all(|row| row.status != RowStatus::Streaming));
        assert!(draw(&recovered).matches("Notice").count() <= 1);
    }
}

#[test]
fn a_journal_that_lacks_any_one_record_still_reads() {
    let journal = mid_turn().journal;
    let with_reply = (0..journal.len()).filter(|&missing| {
        let records = journal[..missing].iter().chain(&journal[missing + 1..]);
        let state = SessionState::fold(SessionId::from_number(1), records);
        let read = Machine::as_if_recovered(state, Fence::default(), 0);
        let read = read.snapshot(Fence::default(), Extent::Whole);
        assert!(!read.running);
        draw(&read).contains("half")
    });
    assert_eq!(with_reply.count(), journal.len() - 1, "only the delta's own loss takes its text");
}

#[test]
fn a_shutdown_interrupts_rejects_the_queue_and_retires_the_provider() {
    let mut rig = mid_turn();
    rig.calls();
    rig.with(Machine::shut_down);
    assert_eq!(rig.submit("d", Prompt::new("d")).unwrap_err().kind, ErrorKind::SessionLocked);
    rig.end(Outcome::Interrupted);
    assert_eq!(rig.calls(), "interrupt t2; stopped Ended; retire");
    rig.with(|machine| machine.disconnected(true));
    assert_eq!(rig.states(), "a=accepted b=unknown c=rejected:undelivered");
    assert!(rig.machine.is_at_rest());
}

#[test]
fn a_shutdown_keeps_the_queue_for_a_host_that_delivers() {
    let mut rig = Rig::with_rules(AGENT, deliver());
    rig.connects_itself = false;
    rig.send("a");
    rig.with(Machine::shut_down);
    rig.with(|machine| machine.disconnected(true));
    assert!(rig.machine.is_at_rest());
    assert_eq!(Rig::on(rig.journal, deliver()).calls(), "start a");
}

#[test]
fn nothing_is_left_running_when_each_record_stands_twice() {
    let mut rig = mid_turn();
    rig.with(|machine| machine.start_task(NewTask::background("count"))).unwrap();
    let twice = rig.journal.iter().flat_map(|record| [record.clone(), record.clone()]).collect();
    let recovered = Rig::on(twice, Rules::default());
    assert_eq!(recovered.states(), Rig::on(rig.journal, Rules::default()).states());
    assert!(!recovered.machine.has_work() && !recovered.machine.state().has_running_tasks());
}

#[test]
fn a_turn_is_continued_only_within_its_time() {
    let mut rig = Rig::with_rules(MODEL, go_on());
    rig.send("a");
    rig.begin("a");
    rig.say("half");
    for (millis, goes_on) in [(3_600_000, true), (3_600_001, false)] {
        let state = SessionState::fold(SessionId::from_number(1), &rig.journal);
        let read = Machine::as_if_recovered(state, Fence::default(), millis);
        let mut next = Rig::after(rig.journal.clone(), go_on(), millis, None);
        assert_eq!(next.calls().starts_with("respond a 'half' [Your reply"), goes_on);
        assert_eq!(next.transcript().contains("more than 60 min old"), !goes_on);
        assert_eq!(draw(&read.snapshot(Fence::default(), Extent::Whole)), next.transcript());
    }
}

#[test]
fn a_retry_does_not_get_a_turn_continued_whose_opener_is_unknown() {
    let mut rig = Rig::with_rules(AGENT, go_on());
    rig.send("a");
    rig.lose("a");
    rig.send("b");
    rig.take("b");
    rig.with(|machine| machine.retry(&id("a"))).unwrap();
    rig.open();
    rig.echo("a");
    let started = rig.journal.iter().position(|it| matches!(it.entry, Entry::TurnStarted { .. }));
    let next = Rig::on(rig.journal[..=started.unwrap()].to_vec(), go_on());
    assert!(
        next.transcript().contains("turn a Interrupted (host_restarted"),
        "{}",
        next.transcript()
    );
}

#[test]
fn a_retry_of_an_unknown_steer_queues_nothing_while_its_turn_runs() {
    let mut rig = Rig::running(AGENT);
    rig.send("b");
    rig.lose("b");
    rig.with(|machine| machine.retry(&id("b"))).unwrap();
    assert_eq!(rig.states(), "a=accepted b=unknown");
}

#[test]
fn a_whole_text_replaces_only_what_was_written_since_the_cut() {
    let mut rig = Rig::running(MODEL);
    rig.say("half");
    let mut rig = Rig::on(rig.journal, go_on());
    rig.open();
    rig.say(" draft");
    rig.report(Report::Text(Handle::new(" draft"), TextKind::Reply, " and half".into()));
    assert!(rig.transcript().contains("Assistant Complete: half and half"));
}

#[test]
fn a_call_from_before_starts_were_stored_is_never_taken_up() {
    let mut rig = Rig::running(MODEL);
    let mut call = ToolCall::new("pay", Default::default(), "pay");
    call.call_id = Some("x".into());
    rig.report(Report::ToolStarted(Handle::new("x"), call));
    let mut rig = Rig::on(rig.journal, go_on());
    assert_eq!(rig.calls(), format!("respond a ''+x <{NO_RESULT}>"));
}

#[test]
fn a_shutdown_leaves_a_message_unknown_if_its_agent_cannot_echo() {
    let mut rig = Rig::new(Capabilities { echo: false, ..AGENT });
    rig.send("a");
    rig.take("a");
    rig.open();
    rig.with(Machine::shut_down);
    rig.end(Outcome::Interrupted);
    assert_eq!(rig.states(), "a=unknown");
}
