//! Compaction, on request and by Codex's own choice.

use serde_json::json;
use turnkeep::{ErrorKind, StopOutcome};
use turnkeep_testkit::codex::{FakeCodex, Request, Version};

use super::rig::{Rig, TICK, on_every_version, seconds};

const DRAWN: [&str; 3] =
    ["User Complete: a", "User Complete: /compact", "Notice Complete: Context compacted"];

async fn ask_to_compact(rig: &mut Rig, codex: &FakeCodex) -> Request {
    rig.turn("a").await;
    rig.host.compact(&rig.session).await.unwrap();
    codex.expect("thread/compact/start").await
}

fn sends_wait_behind_a_compaction(inputs: &[&str]) {
    on_every_version(async |rig, codex| {
        ask_to_compact(rig, codex).await.answer();
        let (first, rest) = (inputs[0], &inputs[1..]);
        rig.send(first).await;
        codex.open();
        for input in rest {
            rig.pass(TICK).await;
            rig.send(input).await;
        }
        rig.pass(seconds(300)).await;
        assert_eq!(rig.states().await.matches("queued:Compaction").count(), inputs.len());

        codex.complete();
        rig.handover("turn/start", first).await.answer();
        codex.open();
        assert_eq!(rig.states().await.matches("queued:TurnOpen").count(), rest.len());
        codex.echo(first);
        for input in rest {
            rig.handover("turn/steer", input).await.answer();
        }
        codex.stream("reply");
        rest.iter().for_each(|input| codex.echo(input));
        codex.complete();

        assert_eq!(rig.rows().await[..3], DRAWN);
        let drawn = inputs.iter().chain(&["reply"]).map(|text| format!("{first}: {text}"));
        assert_eq!(rig.rows_by_turn().await[3..], drawn.collect::<Vec<_>>());
        assert_eq!(codex.conversation()[1..], *inputs);
    });
}

#[test]
fn two_sends_wait_behind_a_compaction_and_are_drawn_before_the_reply() {
    sends_wait_behind_a_compaction(&["b", "c"]);
}

#[test]
fn three_sends_wait_behind_a_compaction_and_are_drawn_before_the_reply() {
    sends_wait_behind_a_compaction(&["b", "c", "d"]);
}

#[test]
fn a_busy_session_is_not_compacted() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        assert_eq!(rig.host.compact(&rig.session).await.unwrap_err().kind, ErrorKind::SessionBusy);
        codex.open();
        codex.echo("a");
        rig.pass(TICK).await;
        assert_eq!(rig.host.compact(&rig.session).await.unwrap_err().kind, ErrorKind::SessionBusy);
    });
}

#[test]
fn a_compaction_that_fails_says_so_and_releases_the_queue() {
    on_every_version(async |rig, codex| {
        ask_to_compact(rig, codex).await.answer();
        rig.send("b").await;
        codex.open();
        codex.fail("no capacity", json!("serverOverloaded"));
        rig.open_for("b").await;
        assert_eq!(rig.rows().await[2], "Notice Error: Compaction failed: overloaded: no capacity");
    });
}

#[test]
fn a_compaction_that_is_refused_says_so_at_once() {
    on_every_version(async |rig, codex| {
        ask_to_compact(rig, codex).await.refuse(-32600, "not now");
        let outcome = rig.rows().await.remove(2);
        assert!(outcome.contains("Compaction failed") && outcome.contains("not now"), "{outcome}");
    });
}

#[test]
fn a_compaction_that_is_stopped_says_so() {
    on_every_version(async |rig, codex| {
        ask_to_compact(rig, codex).await.answer();
        let stop = rig.stop();
        rig.pass(TICK).await;
        rig.send("b").await;
        codex.open();
        codex.expect("turn/interrupt").await.answer();
        assert_eq!(stop.await.unwrap(), StopOutcome::Ended);
        rig.open_for("b").await;
        assert_eq!(rig.rows().await[2], "Notice Interrupted: Compaction stopped");
    });
}

#[test]
fn a_compaction_that_has_not_opened_in_thirty_seconds_releases_the_queue() {
    on_every_version(async |rig, codex| {
        ask_to_compact(rig, codex).await.reply(json!({}));
        rig.send("b").await;
        rig.pass(seconds(30) - 2 * TICK).await;
        assert_eq!(rig.states().await, "a=accepted b=queued:Compaction");
        rig.pass(TICK).await;
        assert!(rig.rows().await[2].starts_with("Notice Error: Compaction failed: timeout"));
        rig.open_for("b").await;
    });
}

/// 0.147.0 takes a start during a compaction, and drops it.
#[test]
fn a_compaction_that_opens_too_late_never_makes_a_dropped_message_accepted() {
    on_every_version(async |rig, codex| {
        ask_to_compact(rig, codex).await.answer();
        rig.send("b").await;
        rig.handover("turn/start", "b").await.answer();
        codex.open();
        codex.complete();
        rig.pass(seconds(1)).await;
        if rig.version == Version::V0_147_0 {
            assert_eq!(rig.states().await, "a=accepted b=unknown");
        } else {
            rig.open_for("b").await;
            assert_eq!(rig.states().await, "a=accepted b=accepted");
        }
    });
}

#[test]
fn an_automatic_compaction_is_drawn_once_whichever_signals_tell_of_it() {
    on_every_version(async |rig, codex| {
        for (input, item, notification) in
            [("a", true, false), ("b", false, true), ("c", true, true)]
        {
            rig.start(input).await;
            codex.open();
            if item {
                codex.item(json!({"type": "contextCompaction"}));
            }
            if notification {
                codex.notify("thread/compacted", json!({}));
            }
            codex.echo(input);
            codex.complete();
            let rows = rig.rows_by_turn().await;
            let drawn = rows.iter().filter(|row| **row == format!("{input}: Context compacted"));
            assert_eq!(drawn.count(), 1, "{rows:?}");
        }
    });
}
