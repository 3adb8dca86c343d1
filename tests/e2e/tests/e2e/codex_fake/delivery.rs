//! Ids, proof, the opening hold, steers and modes.

use serde_json::json;
use tokio::time::Instant;
use turnkeep::{ErrorKind, Mode, Prompt};
use turnkeep_testkit::codex::Version;

use super::rig::{STOP_WAIT, TICK, on_every_version, seconds};
use crate::support::client::id;
use crate::support::logs;

#[test]
fn an_id_is_sent_once_however_often_it_is_submitted_even_after_a_restart() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        rig.send("a").await;
        codex.open();
        codex.echo("a");
        codex.complete();
        let (receipt, fence) = (rig.receipt("a").await, rig.view.fence);
        rig.restart(|host| host).await;
        assert_eq!(json!(rig.send("a").await), receipt);

        let other = rig.host.submit(&rig.session, Prompt::new("other").input_id(id("a"))).await;
        assert_eq!(other.unwrap_err().kind, ErrorKind::OperationConflict);
        let stale = rig.host.submit(&rig.session, Prompt::new("b").fence(fence)).await;
        assert_eq!(stale.unwrap_err().kind, ErrorKind::StaleFence);
        assert_eq!(rig.states().await, "a=accepted");
        assert_eq!(codex.received("turn/start").len(), 1);
    });
}

#[test]
fn a_rejected_id_stays_rejected() {
    on_every_version(async |rig, codex| {
        rig.send("a").await;
        codex.expect("turn/start").await.refuse(-32602, "Input exceeds the maximum length");
        assert_eq!(rig.states().await, "a=rejected:content");
        rig.send("a").await;
        assert_eq!(rig.states().await, "a=rejected:content");
        assert_eq!(codex.received("turn/start").len(), 1);
    });
}

#[test]
fn only_the_echo_accepts_a_message() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        assert!(rig.journal().contains(r#""sent""#), "the handover is stored first");
        assert_eq!(rig.states().await, "a=sent");
        codex.open();
        let begun = json!({"type": "userMessage", "id": "u", "clientId": "a", "content": []});
        codex.notify("item/started", json!({"item": begun}));
        codex.item(json!({"type": "userMessage", "clientId": "another", "content": []}));
        codex.item(json!({"type": "userMessage", "clientId": null, "content": [{"text": "b"}]}));
        codex.stream("output");
        assert_eq!(rig.states().await, "a=sent");
        codex.echo("a");
        assert_eq!(rig.states().await, "a=accepted");
    });
}

/// 0.147.0 answers such a start with a turn id that never opens.
#[test]
fn a_start_that_joins_a_running_turn_is_matched_by_its_own_id() {
    on_every_version(async |rig, codex| {
        rig.send("a").await;
        let start = codex.expect("turn/start").await;
        codex.open();
        start.answer();
        codex.echo("a");
        rig.steer("b").await;
        codex.echo("b");
        codex.complete();
        assert_eq!(rig.rows_by_turn().await, ["a: a", "a: b"]);
        assert_eq!(rig.turns().await, "a=complete");
    });
}

#[test]
fn a_turn_that_opens_unasked_is_adopted() {
    on_every_version(async |rig, codex| {
        rig.turn("a").await;
        codex.open();
        rig.pass(TICK).await;
        rig.steer("b").await;
        codex.echo("b");
        codex.stream("unasked");
        codex.complete();
        assert_eq!(rig.rows_by_turn().await, ["a: a", "b: b", "b: unasked"]);
    });
}

#[test]
fn later_messages_wait_for_the_openers_echo_and_then_steer_in_order() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        rig.send("b").await;
        codex.open();
        rig.pass(TICK).await;
        rig.send("c").await;
        assert_eq!(rig.states().await, "a=sent b=queued:TurnOpen c=queued:TurnOpen");
        assert!(codex.unread().is_empty());
        codex.echo("a");
        for input in ["b", "c"] {
            rig.handover("turn/steer", input).await.answer();
            codex.echo(input);
        }
        assert_eq!(rig.rows_by_turn().await, ["a: a", "a: b", "a: c"]);
        assert_eq!(codex.conversation(), ["a", "b", "c"]);
    });
}

#[test]
fn a_turn_that_is_slow_to_open_and_to_echo_keeps_the_hold() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        rig.send("b").await;
        rig.pass(3 * STOP_WAIT).await;
        assert_eq!(rig.states().await, "a=sent b=queued:TurnOpen");
        codex.open();
        rig.pass(seconds(3600)).await;
        assert_eq!(rig.states().await, "a=sent b=queued:TurnOpen");
        codex.echo("a");
        rig.handover("turn/steer", "b").await.answer();
        assert_eq!(rig.states().await, "a=accepted b=sent");
        assert_eq!(rig.history_of("a"), ["queued", "sent", "accepted"]);
    });
}

#[test]
fn a_steer_goes_at_once_and_holds_nothing_behind_it() {
    on_every_version(async |rig, _| {
        rig.begin("a").await;
        let sent = Instant::now();
        rig.send("b").await;
        let _unanswered = rig.handover("turn/steer", "b").await;
        rig.steer("c").await;
        rig.steer("d").await;
        assert_eq!(Instant::now(), sent);
        assert_eq!(rig.states().await, "a=accepted b=sent c=sent d=sent");
    });
}

#[test]
fn a_steer_that_misses_its_turn_opens_the_next_under_the_same_id() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.send("b").await;
        let steer = codex.expect("turn/steer").await;
        codex.complete();
        steer.answer();
        rig.open_for("b").await;
        assert_eq!(codex.refusals(), ["turn/steer: no active turn to steer"]);
        assert_eq!(rig.turns().await, "a=complete b=running");
        assert_eq!(rig.history_of("b"), ["queued", "sent", "queued", "sent", "accepted"]);
    });
}

#[test]
fn a_steer_that_meets_another_turn_is_sent_again_into_that_one() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.send("b").await;
        let steer = codex.expect("turn/steer").await;
        codex.complete();
        codex.open();
        steer.answer();
        rig.handover("turn/steer", "b").await.answer();
        codex.echo("b");
        assert!(codex.refusals()[0].contains("expected active turn id"));
        assert_eq!(rig.states().await, "a=accepted b=accepted");
    });
}

#[test]
fn each_passing_refusal_returns_a_message_to_its_place() {
    on_every_version(async |rig, codex| {
        rig.send("a").await;
        rig.send("b").await;
        rig.handover("turn/start", "a").await.overloaded();
        let busy = "failed to submit turn input: ActiveTurnNotSteerable { turn_kind: Compact }";
        rig.handover("turn/start", "a").await.refuse(-32603, busy);
        rig.open_for("a").await;
        rig.handover("turn/steer", "b").await.overloaded();
        rig.handover("turn/steer", "b").await.answer();
        codex.echo("b");
        assert_eq!(rig.states().await, "a=accepted b=accepted");
        assert_eq!(codex.conversation(), ["a", "b"]);
    });
}

#[test]
fn an_overload_that_lasts_is_retried_with_bounded_backoff_and_then_rejects() {
    on_every_version(async |rig, codex| {
        rig.send("a").await;
        codex.expect("turn/start").await.overloaded();
        let mut waits = Vec::new();
        for _ in 0..10 {
            let refused = Instant::now();
            rig.handover("turn/start", "a").await.overloaded();
            waits.push(refused.elapsed().as_millis());
        }
        assert_eq!(waits, [100, 200, 400, 800, 1600, 3200, 5000, 5000, 5000, 5000]);
        assert_eq!(rig.states().await, "a=rejected:transport");
        assert_eq!(rig.receipt("a").await["failure_reason"], "overloaded");
    });
}

#[test]
fn a_failure_before_opening_rejects_the_opener_leaves_no_turn_and_releases_the_hold() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        rig.send("b").await;
        codex.fail("You have hit your usage limit", json!("usageLimitExceeded"));
        rig.open_for("b").await;
        assert_eq!(rig.states().await, "a=rejected:account b=accepted");
        assert!(rig.receipt("a").await["cause"].as_str().unwrap().contains("your usage limit"));
        assert_eq!(rig.turns().await, "b=running");
        assert_eq!(logs::finished_turns().len(), 1);
    });
}

#[test]
fn an_idle_notice_settles_nothing() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.steer("b").await;
        rig.send_as("c", Mode::Queue).await;
        codex.idle();
        rig.pass(seconds(3600)).await;
        assert_eq!(rig.states().await, "a=accepted b=sent c=queued:TurnEnd");
        assert_eq!(rig.turns().await, "a=running");
        codex.echo("b");
        codex.complete();
        rig.open_for("c").await;
        assert_eq!(rig.history_of("b"), ["queued", "sent", "accepted"]);
    });
}

#[test]
fn a_failure_settles_a_steer_by_the_echo_that_follows_the_error() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.steer("b").await;
        codex.fail("refused", json!("other"));
        assert_eq!(rig.turns().await, "a=error");
        assert_eq!(rig.history_of("b"), ["queued", "sent", "accepted"]);
    });
}

#[test]
fn a_failure_before_the_echo_rejects_an_opener_that_codex_drops() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        codex.open();
        codex.fail("no room", json!("contextWindowExceeded"));
        assert_eq!(rig.turns().await, "a=error");
        if rig.version == Version::V0_147_0 {
            assert_eq!(rig.history_of("a"), ["queued", "sent", "rejected"]);
            assert_eq!(rig.receipt("a").await["failure_reason"], "context_overflow");
        } else {
            assert_eq!(rig.history_of("a"), ["queued", "sent", "accepted"]);
        }
    });
}

#[test]
fn queued_messages_get_a_turn_each_in_order_and_can_be_cancelled() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        for input in ["b", "c", "d"] {
            rig.send_as(input, Mode::Queue).await;
        }
        rig.host.cancel(&rig.session, &id("c")).await.unwrap();
        let waiting = "a=accepted b=queued:TurnEnd c=rejected:withdrawn d=queued:TurnEnd";
        assert_eq!(rig.states().await, waiting);
        for input in ["b", "d"] {
            codex.complete();
            rig.open_for(input).await;
        }
        assert_eq!(rig.turns().await, "a=complete b=complete d=running");
    });
}

#[test]
fn an_interrupting_message_ends_the_turn_keeps_the_queue_and_goes_next() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.send_as("b", Mode::Queue).await;
        rig.send_as("c", Mode::Interrupt).await;
        codex.expect("turn/interrupt").await.answer();
        rig.open_for("c").await;
        codex.complete();
        rig.open_for("b").await;
        assert_eq!(rig.turns().await, "a=interrupted c=complete b=running");
    });
}

#[test]
fn a_late_steer_echo_moves_neither_the_turn_nor_the_place_where_it_is_drawn() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.steer("b").await;
        codex.run("make");
        codex.end_command("", 0);
        rig.pass(seconds(300)).await;
        codex.echo("b");
        assert_eq!(rig.rows_by_turn().await, ["a: a", "a: b", "a: make"]);
        assert_eq!(rig.view.live_turn_id.as_ref().unwrap().as_str(), "a");
    });
}
