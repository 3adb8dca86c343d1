//! Stop, at each point of a turn and against each way of not stopping.

use serde_json::json;
use tokio::time::Instant;
use turnkeep::{Interrupt, Mode, StopOutcome};
use turnkeep_testkit::codex::Version;

use super::rig::{STOP_WAIT, TICK, on_every_version, seconds};

#[test]
fn stop_withdraws_the_queue_and_unechoed_steers_and_keeps_the_partial_reply() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        codex.stream("half");
        rig.steer("b").await;
        rig.send_as("c", Mode::Queue).await;
        let stop = rig.stop();
        let interrupt = codex.expect("turn/interrupt").await;
        assert_eq!(rig.states().await, "a=accepted b=sent c=rejected:withdrawn");
        interrupt.answer();
        assert_eq!(stop.await.unwrap(), StopOutcome::Ended);
        assert_eq!(rig.rows().await, ["User Complete: a", "Assistant Interrupted: half"]);
        assert_eq!(rig.history_of("b"), ["queued", "sent", "rejected"]);
        assert_eq!(rig.receipt("b").await["category"], "withdrawn");
        assert_eq!(codex.running(), 1);
    });
}

#[test]
fn stop_before_the_turn_opens_interrupts_it_when_it_does() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        let stop = rig.stop();
        rig.pass(STOP_WAIT - TICK).await;
        assert!(codex.unread().is_empty(), "Codex would refuse an interrupt now");
        codex.open();
        codex.expect("turn/interrupt").await.answer();
        assert_eq!(stop.await.unwrap(), StopOutcome::Ended);
        let is_kept = rig.version == Version::V0_177_3;
        assert_eq!(rig.states().await, if is_kept { "a=accepted" } else { "a=rejected:withdrawn" });
        assert_eq!(codex.conversation().len(), usize::from(is_kept));
        assert_eq!(rig.turns().await, "a=interrupted");
    });
}

#[test]
fn an_interrupt_waits_for_the_opening_echo_and_no_longer() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        codex.open();
        let stop = rig.stop();
        rig.pass(seconds(1)).await;
        assert!(codex.unread().is_empty());
        let echoed = Instant::now();
        codex.echo("a");
        codex.expect("turn/interrupt").await.answer();
        assert_eq!((stop.await.unwrap(), echoed.elapsed()), (StopOutcome::Ended, seconds(0)));
        assert_eq!(rig.states().await, "a=accepted");
    });
}

#[test]
fn stop_of_a_turn_that_never_opens_ends_codex_at_exactly_the_wait() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        rig.pass(seconds(60)).await;
        let (asked, stop) = (Instant::now(), rig.stop());
        rig.pass(STOP_WAIT - TICK).await;
        assert_eq!(codex.running(), 1);
        assert_eq!(stop.await.unwrap(), StopOutcome::Killed);
        assert_eq!((asked.elapsed(), codex.running()), (STOP_WAIT, 0));
        assert_eq!(rig.states().await, "a=unknown");
        assert_eq!(rig.turns().await, "a=interrupted");
    });
}

#[test]
fn an_interrupt_that_fails_ends_codex_at_once() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.steer("b").await;
        let (asked, stop) = (Instant::now(), rig.stop());
        codex.expect("turn/interrupt").await.refuse(-32603, "internal error");
        assert_eq!(stop.await.unwrap(), StopOutcome::Killed);
        assert_eq!((asked.elapsed(), codex.running()), (seconds(0), 0));
        assert_eq!(rig.states().await, "a=accepted b=unknown");
        assert_eq!(rig.turns().await, "a=interrupted");
    });
}

#[test]
fn an_interrupt_that_is_held_ends_codex_and_new_messages_wait_for_that() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        let (asked, stop) = (Instant::now(), rig.stop());
        let _held = codex.expect("turn/interrupt").await;
        rig.send("b").await;
        assert_eq!(rig.states().await, "a=accepted b=queued:Stop");
        assert_eq!((stop.await.unwrap(), asked.elapsed()), (StopOutcome::Killed, STOP_WAIT));
        rig.open_for("b").await;
        assert_eq!((codex.launches(), codex.running()), (2, 1));
        assert_eq!(rig.turns().await, "a=interrupted b=running");
    });
}

#[test]
fn an_interrupt_that_is_answered_but_ends_nothing_ends_codex() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        let (asked, stop) = (Instant::now(), rig.stop());
        codex.expect("turn/interrupt").await.reply(json!({}));
        codex.idle();
        assert_eq!((stop.await.unwrap(), asked.elapsed()), (StopOutcome::Killed, STOP_WAIT));
        assert_eq!(codex.running(), 0);
    });
}

#[test]
fn a_kill_that_fails_is_unconfirmed_and_is_tried_again_before_the_next_use() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        codex.refuse_to_die(true);
        let stop = rig.stop();
        codex.expect("turn/interrupt").await.refuse(-32603, "internal error");
        assert_eq!(stop.await.unwrap(), StopOutcome::KillUnconfirmed);
        rig.send("b").await;
        rig.until_states("a=accepted b=rejected:start_failed").await;
        assert_eq!(codex.launches(), 1);

        codex.refuse_to_die(false);
        rig.begin("c").await;
        assert_eq!((codex.launches(), codex.running()), (2, 1));
        assert_eq!(codex.refusals(), [""; 0]);
    });
}

#[test]
fn stop_that_loses_the_race_with_a_normal_end_harms_neither_codex_nor_the_next_turn() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        let stop = rig.stop();
        let interrupt = codex.expect("turn/interrupt").await;
        codex.complete();
        assert_eq!(stop.await.unwrap(), StopOutcome::Ended);
        rig.begin("b").await;
        interrupt.answer();
        rig.pass(seconds(120)).await;
        assert_eq!(rig.turns().await, "a=complete b=running");
        assert_eq!(codex.running(), 1);
    });
}

#[test]
fn stop_meant_for_an_earlier_turn_leaves_the_running_one_alone() {
    on_every_version(async |rig, _| {
        rig.turn("a").await;
        rig.begin("b").await;
        let earlier = Interrupt::new().turn(rig.view.turns[0].turn_id.clone());
        assert_eq!(rig.host.interrupt(&rig.session, earlier).await.unwrap(), StopOutcome::Idle);
        assert_eq!(rig.turns().await, "a=complete b=running");
    });
}

#[test]
fn a_steer_that_is_refused_after_a_stop_is_withdrawn_and_not_sent_again() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.send("b").await;
        let (steer, stop) = (codex.expect("turn/steer").await, rig.stop());
        codex.expect("turn/interrupt").await.answer();
        stop.await.unwrap();
        steer.answer();
        rig.pass(seconds(60)).await;
        assert_eq!(rig.states().await, "a=accepted b=rejected:withdrawn");
    });
}

#[test]
fn stop_ends_the_commands_that_codex_leaves_running() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        codex.run("sleep 600");
        let stop = rig.stop();
        codex.expect("turn/interrupt").await.answer();
        assert_eq!(stop.await.unwrap(), StopOutcome::Ended);
        assert_eq!(rig.rows().await, ["User Complete: a", "Tool Interrupted: sleep 600"]);
        assert_eq!((codex.running_commands().len(), codex.running()), (0, 1));
    });
}

#[test]
fn a_command_outlives_a_turn_that_ends_normally() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        codex.run("serve");
        codex.complete();
        rig.begin("b").await;
        assert_eq!(codex.running_commands(), ["serve"]);
        codex.end_command("late", 0);
        assert_eq!(rig.rows_by_turn().await, ["a: a", "a: serve", "b: b"]);
    });
}

#[test]
fn stop_while_codex_is_starting_withdraws_the_message_and_leaves_no_process() {
    on_every_version(async |rig, codex| {
        codex.intercept("initialize");
        rig.send("a").await;
        let _held = codex.expect("initialize").await;
        rig.stop().await.unwrap();
        assert_eq!(rig.states().await, "a=rejected:withdrawn");
        assert_eq!(codex.running(), 0);
    });
}
