//! Messages whose fate the host cannot know, and what settles them later.

use turnkeep::{ErrorKind, Resolution};
use turnkeep_testkit::codex::{FakeCodex, Request};

use super::rig::{Rig, TICK, on_every_version, seconds};
use crate::support::client::id;

#[test]
fn a_start_that_is_never_answered_is_unknown_releases_the_hold_and_is_not_sent_again() {
    on_every_version(async |rig, codex| {
        rig.send("a").await;
        rig.send("b").await;
        drop(rig.handover("turn/start", "a").await);
        rig.open_for("b").await;
        codex.complete();
        rig.pass(seconds(3600)).await;
        assert_eq!(rig.states().await, "a=unknown b=accepted");
        assert_eq!(rig.receipt("a").await["failure_reason"], "timeout");
        assert_eq!(codex.conversation(), ["b"]);
    });
}

#[test]
fn a_start_whose_answer_was_lost_is_accepted_by_its_late_echo() {
    on_every_version(async |rig, codex| {
        rig.send("a").await;
        codex.expect("turn/start").await.lose_answer();
        rig.until_states("a=unknown").await;
        codex.open();
        codex.echo("a");
        codex.stream("late");
        assert_eq!(rig.rows_by_turn().await, ["a: a", "a: late"]);
        assert_eq!(rig.history_of("a"), ["queued", "sent", "unknown", "accepted"]);
    });
}

#[test]
fn a_message_after_a_lost_answer_joins_the_turn_that_the_lost_one_opens() {
    on_every_version(async |rig, codex| {
        rig.send("a").await;
        rig.send("b").await;
        codex.expect("turn/start").await.lose_answer();
        rig.handover("turn/start", "b").await.answer();
        codex.open();
        codex.echo("a");
        codex.echo("b");
        codex.complete();
        assert_eq!(rig.rows_by_turn().await, ["a: a", "a: b"]);
        assert_eq!(rig.turns().await, "a=complete");
    });
}

#[test]
fn a_lost_answer_does_no_harm_once_the_echo_has_come() {
    on_every_version(async |rig, codex| {
        rig.send("a").await;
        codex.expect("turn/start").await.lose_answer();
        codex.open();
        codex.echo("a");
        rig.pass(seconds(3600)).await;
        codex.complete();
        assert_eq!(rig.turns().await, "a=complete");
        assert_eq!(rig.history_of("a"), ["queued", "sent", "accepted"]);
    });
}

#[test]
fn a_steer_whose_answer_is_lost_is_unknown_and_its_turn_goes_on() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.send("b").await;
        codex.expect("turn/steer").await.lose_answer();
        rig.until_states("a=accepted b=unknown").await;
        codex.echo("b");
        assert_eq!(rig.rows_by_turn().await, ["a: a", "a: b"]);
        assert_eq!(rig.turns().await, "a=running");
    });
}

#[test]
fn a_refusal_that_comes_after_the_timeout_does_not_send_the_message_again() {
    on_every_version(async |rig, codex| {
        rig.send("a").await;
        let start = codex.expect("turn/start").await;
        rig.until_states("a=unknown").await;
        start.overloaded();
        rig.pass(seconds(60)).await;
        assert_eq!(rig.states().await, "a=unknown");
    });
}

#[test]
fn a_steer_unechoed_when_its_turn_completes_is_unknown_until_a_late_echo() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.steer("b").await;
        codex.complete();
        assert_eq!(rig.states().await, "a=accepted b=unknown");
        codex.echo("b");
        assert_eq!(rig.rows_by_turn().await, ["a: a", "a: b"]);
        assert_eq!(rig.turns().await, "a=complete");
    });
}

#[test]
fn history_accepts_an_unknown_message_that_it_has_and_proves_nothing_of_another() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.steer("b").await;
        rig.steer("c").await;
        codex.mute();
        codex.echo("b");
        codex.exit(1, "");
        assert_eq!(rig.states().await, "a=accepted b=unknown c=unknown");
        rig.turn("d").await;
        assert_eq!(rig.states().await, "a=accepted b=accepted c=unknown d=accepted");
        assert_eq!(rig.rows_by_turn().await, ["a: a", "a: b", "d: d"]);
        assert_eq!(codex.refusals(), [""; 0]);
    });
}

#[test]
fn history_is_searched_beyond_its_first_page() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        codex.mute();
        codex.open();
        codex.echo("a");
        for _ in 0..120 {
            codex.complete();
            codex.open();
        }
        codex.exit(1, "");
        assert_eq!(rig.states().await, "a=unknown");
        rig.turn("b").await;
        assert_eq!(rig.states().await, "a=accepted b=accepted");
    });
}

/// Has `b` enter the history unseen, and gives the request for that history which `c` causes.
async fn look_in_history(rig: &mut Rig, codex: &FakeCodex) -> Request {
    rig.begin("a").await;
    rig.steer("b").await;
    codex.mute();
    codex.echo("b");
    codex.exit(1, "");
    rig.pass(TICK).await;
    codex.intercept("thread/turns/list");
    rig.send("c").await;
    codex.expect("thread/turns/list").await
}

#[test]
fn a_history_that_cannot_be_paged_is_read_whole() {
    on_every_version(async |rig, codex| {
        look_in_history(rig, codex).await.refuse(-32601, "not supported");
        rig.open_for("c").await;
        assert_eq!(rig.states().await, "a=accepted b=accepted c=accepted");
    });
}

#[test]
fn a_history_that_never_comes_blocks_nothing() {
    on_every_version(async |rig, codex| {
        drop(look_in_history(rig, codex).await);
        rig.open_for("c").await;
        assert_eq!(rig.states().await, "a=accepted b=unknown c=accepted");
        assert_eq!(codex.running(), 1);
    });
}

#[test]
fn a_history_too_large_for_one_line_blocks_nothing() {
    on_every_version(async |rig, codex| {
        drop(look_in_history(rig, codex).await);
        codex.print(vec![b' '; 33 << 20]);
        rig.open_for("c").await;
        assert_eq!(rig.states().await, "a=accepted b=unknown c=accepted");
        assert_eq!(codex.running(), 1);
    });
}

#[test]
fn a_person_resolves_an_unknown_message_once_and_it_stays_unknown() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.steer("b").await;
        rig.steer("c").await;
        codex.exit(1, "");
        rig.pass(TICK).await;
        let resolve = async |input, how| rig.host.resolve(&rig.session, &id(input), how).await;
        let resent = resolve("b", Resolution::Resend).await.unwrap().resent_as.unwrap();
        assert_eq!(resolve("b", Resolution::Resend).await.unwrap().resent_as.unwrap(), resent);
        assert!(resolve("c", Resolution::Dismiss).await.unwrap().dismissed);
        let second = resolve("c", Resolution::Resend).await;
        assert_eq!(second.unwrap_err().kind, ErrorKind::OperationConflict);
        rig.open_for(resent.as_str()).await;
        assert_eq!(rig.states().await, format!("a=accepted b=unknown c=unknown {resent}=accepted"));
        assert_eq!(codex.conversation(), ["a", "b"]);
    });
}
