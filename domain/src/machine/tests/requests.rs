use super::rig::{AGENT, Rig, id};
use crate::client::{Delivery, ErrorKind, Mode, Prompt, Resolution, SessionChanges};
use crate::limits;
use crate::machine::Rules;
use crate::state::{Extent, events_after};

#[test]
fn an_id_is_used_once_for_the_sessions_life() {
    let mut rig = Rig::on(Rig::running(AGENT).journal, Rules::default());
    let again = rig.submit("a", Prompt::new("a")).unwrap();
    assert!(matches!(again.state, Delivery::Accepted { .. }));
    for other in [Prompt::new("other text"), Prompt::new("a").mode(Mode::Queue)] {
        assert_eq!(rig.submit("a", other).unwrap_err().kind, ErrorKind::OperationConflict);
    }
    assert_eq!(rig.calls(), "");
}

#[test]
fn only_a_new_request_can_have_a_stale_fence() {
    let first = Rig::running(AGENT);
    let stale = first.fence();
    let mut rig = Rig::on(first.journal, Rules::default());
    assert!(rig.submit("a", Prompt::new("a").fence(stale)).is_ok());
    assert_eq!(
        rig.submit("b", Prompt::new("b").fence(stale)).unwrap_err().kind,
        ErrorKind::StaleFence
    );
    assert_eq!(rig.with(|m| m.stop(None, Some(stale))).unwrap_err().kind, ErrorKind::StaleFence);
    assert!(rig.submit("b", Prompt::new("b").fence(rig.fence())).is_ok());
}

#[test]
fn a_cancelled_message_stays_rejected_and_a_sent_one_is_out_of_reach() {
    let mut rig = Rig::new(AGENT);
    rig.send("a");
    rig.send("b");
    for input in ["a", "b"] {
        assert_eq!(rig.with(|machine| machine.cancel(&id(input))).unwrap().text, input);
    }
    rig.send("b");
    assert_eq!(rig.states(), "a=sent b=rejected:withdrawn");
    assert_eq!(rig.with(|machine| machine.cancel(&id("c"))).unwrap_err().kind, ErrorKind::NotFound);
}

#[test]
fn an_unknown_message_is_resolved_once_and_stays_unknown() {
    let mut rig = Rig::new(AGENT);
    for input in ["a", "b"] {
        rig.send(input);
        rig.lose(input);
    }
    rig.calls();
    let mut resolve = |input, how| rig.with(|machine| machine.resolve(&id(input), how));
    let resent = resolve("a", Resolution::Resend).unwrap();
    assert!(matches!(resent.state, Delivery::Unknown { .. }) && resent.resent_as.is_some());
    assert_eq!(resolve("a", Resolution::Resend).unwrap(), resent);
    assert_eq!(resolve("a", Resolution::Dismiss).unwrap_err().kind, ErrorKind::OperationConflict);
    assert!(resolve("b", Resolution::Dismiss).unwrap().dismissed);
    assert_eq!(resolve("b", Resolution::Resend).unwrap_err().kind, ErrorKind::OperationConflict);
    assert_eq!(rig.calls(), "start a");
}

#[test]
fn a_prompt_is_refused_when_blank_or_over_the_limit_in_characters() {
    let mut rig = Rig::new(AGENT);
    let at_limit = "ñ".repeat(limits::PROMPT_CHARS);
    assert_eq!(rig.submit("a", Prompt::new(" \n")).unwrap_err().kind, ErrorKind::InvalidParams);
    assert_eq!(
        rig.submit("a", Prompt::new(at_limit.clone() + "x")).unwrap_err().kind,
        ErrorKind::TooLarge
    );
    assert_eq!(rig.journal.len(), 1);
    assert!(Prompt::new(at_limit).check().is_ok());
}

#[test]
fn a_full_queue_refuses_and_a_snapshot_has_every_unsettled_receipt() {
    let mut rig = Rig::running(AGENT);
    for number in 0..limits::QUEUED_MESSAGES {
        rig.send_as(&number.to_string(), Mode::Queue);
    }
    assert_eq!(rig.submit("more", Prompt::new("more")).unwrap_err().kind, ErrorKind::QueueFull);
    assert_eq!(rig.machine.snapshot(Extent::Recent).submissions.len(), limits::QUEUED_MESSAGES);
}

#[test]
fn a_snapshot_has_the_latest_rows_and_pages_lead_back_to_the_first() {
    let mut rig = Rig::running(AGENT);
    (0..limits::SNAPSHOT_ROWS + 2).for_each(|number| rig.say(&number.to_string()));
    let recent = rig.machine.snapshot(Extent::Recent);
    let older = rig.machine.state().page(recent.next_page, 2);
    let oldest = rig.machine.state().page(older.next_page, 2);
    assert_eq!((recent.messages.len(), oldest.next_page), (limits::SNAPSHOT_ROWS, None));
    assert_eq!(
        [oldest.messages, older.messages, recent.messages].concat(),
        rig.snapshot().messages
    );
}

#[test]
fn every_cursor_resumes_with_no_gap_and_no_repeat() {
    let mut rig = Rig::running(AGENT);
    rig.say("one");
    rig.complete();
    for (place, event) in rig.events.iter().enumerate() {
        let cursor = event.cursor.unwrap().to_string().parse().unwrap();
        let rest = events_after(event.session_id.clone(), &rig.journal, cursor).unwrap();
        assert_eq!(rest, rig.events[place + 1..]);
    }
}

#[test]
fn a_cursor_into_a_lost_tail_is_not_honoured_by_its_successor() {
    let mut rig = Rig::running(AGENT);
    let kept = rig.journal.clone();
    rig.report(crate::provider::Report::Remark("lost".into()));
    let lost = rig.snapshot();
    let next = Rig::on(kept, Rules::default());
    assert_eq!(next.journal.len(), rig.journal.len());
    assert_eq!(events_after(lost.session_id, &next.journal, lost.cursor), None);
}

#[test]
fn the_first_message_gives_the_title_until_a_client_sets_one() {
    let mut rig = Rig::new(AGENT);
    rig.submit("a", Prompt::new(format!(" Plan\n\tthe {}", "x".repeat(99)))).unwrap();
    assert_eq!(rig.snapshot().title, Some(format!("Plan the {}…", "x".repeat(51))));
    let mut retitle =
        |title| rig.with(|machine| machine.update(SessionChanges::default().title(title)));
    assert_eq!(retitle("two\nlines").unwrap_err().kind, ErrorKind::InvalidParams);
    retitle("Mine").unwrap();
    assert_eq!(rig.snapshot().title.as_deref(), Some("Mine"));
}
