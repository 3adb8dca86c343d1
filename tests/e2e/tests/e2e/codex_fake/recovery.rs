//! The ends of Codex and of the host, and the thread that outlives both.

use serde_json::json;
use turnkeep::{Mode, OnRestart, SessionChanges};

use super::rig::{TICK, on_every_version, seconds};

#[test]
fn an_exit_fails_the_turn_closes_what_is_open_and_the_queue_starts_codex_again() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        codex.run("make");
        codex.ask_to_run("rm x");
        rig.steer("b").await;
        rig.send_as("c", Mode::Queue).await;
        codex.exit(101, "out of memory");
        rig.open_for("c").await;
        assert_eq!(rig.states().await, "a=accepted b=unknown c=accepted");
        assert_eq!(rig.rows().await[1..3], ["Tool Error: make", "Tool Error: rm x"]);
        assert!(rig.view.approvals.is_empty());
        let failure = rig.view.turns[0].failure.as_ref().unwrap().to_string();
        assert!(failure.starts_with("provider_exited") && failure.contains("101: out of memory"));
        assert_eq!(codex.received("thread/start").len(), 1);
    });
}

#[test]
fn what_codex_printed_just_before_its_exit_still_counts() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        codex.open();
        codex.echo("a");
        (0..2000).for_each(|_| codex.stream("word "));
        codex.complete();
        codex.exit(0, "");
        assert_eq!(rig.turns().await, "a=complete");
        assert_eq!(rig.view.messages[1].text.len(), 10_000);
    });
}

#[test]
fn a_thread_is_resumed_with_all_of_its_settings() {
    on_every_version(async |rig, codex| {
        rig.restart(|host| host.instructions("Be brief.")).await;
        rig.turn("a").await;
        let settings = json!({
            "cwd": rig.root,
            "model": "fake-small",
            "sandbox": "workspace-write",
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            "developerInstructions": "Be brief.",
        });
        assert_eq!(codex.settings(), settings);
        codex.exit(1, "");
        rig.turn("b").await;
        assert_eq!(codex.settings(), settings);
        assert_eq!((codex.received("thread/resume").len(), codex.refusals().len()), (1, 0));
    });
}

#[test]
fn a_change_of_model_reaches_a_codex_that_is_running() {
    on_every_version(async |rig, codex| {
        rig.turn("a").await;
        let change = SessionChanges::default().model("fake-medium");
        rig.host.update(&rig.session, change).await.unwrap();
        rig.turn("b").await;
        assert_eq!(codex.settings()["model"], "fake-medium");
    });
}

#[test]
fn a_thread_that_never_had_a_turn_is_replaced_and_the_new_one_is_remembered() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        for input in ["b", "c"] {
            codex.exit(1, "");
            rig.turn(input).await;
        }
        let resumed = codex.received("thread/resume");
        assert_ne!(resumed[0]["threadId"], resumed[1]["threadId"]);
        assert_eq!(codex.received("thread/start").len(), 2);
        assert_eq!(rig.states().await, "a=unknown b=accepted c=accepted");
        assert_eq!(rig.rows().await, ["User Complete: b", "User Complete: c"]);
    });
}

#[test]
fn a_thread_that_is_gone_is_reported_and_not_replaced_by_one_that_remembers_nothing() {
    on_every_version(async |rig, codex| {
        rig.turn("a").await;
        codex.exit(0, "");
        codex.forget_threads();
        rig.pass(TICK).await;
        rig.send("b").await;
        assert_eq!(rig.states().await, "a=accepted b=rejected:start_failed");
        assert!(rig.last_failure().contains("no longer has"), "{}", rig.last_failure());
        assert_eq!((codex.received("thread/start").len(), codex.running()), (1, 0));
    });
}

#[test]
fn a_resume_waits_for_a_writer_that_is_about_to_end() {
    on_every_version(async |rig, codex| {
        rig.turn("a").await;
        rig.restart(|host| host).await;
        codex.intercept("thread/resume");
        rig.send("b").await;
        let resume = codex.expect("thread/resume").await;
        resume.refuse(-32600, "thread thread-1 already has an active writer");
        rig.open_for("b").await;
        assert_eq!(rig.states().await, "a=accepted b=accepted");
    });
}

#[test]
fn a_thread_that_another_process_writes_is_never_replaced() {
    on_every_version(async |rig, codex| {
        rig.turn("a").await;
        codex.refuse_to_die(true);
        rig.restart(|host| host).await;
        rig.send("b").await;
        rig.until_states("a=accepted b=rejected:start_failed").await;
        assert!(rig.last_failure().contains("active writer"), "{}", rig.last_failure());
        assert_eq!(codex.received("thread/start").len(), 1);
    });
}

#[test]
fn a_codex_that_cannot_start_rejects_the_whole_queue_and_is_not_started_in_a_loop() {
    on_every_version(async |rig, codex| {
        codex.intercept("initialize");
        rig.send("a").await;
        rig.send("b").await;
        codex.expect("initialize").await;
        codex.exit(2, "config.toml is not valid");
        rig.pass(seconds(3600)).await;
        assert_eq!(rig.states().await, "a=rejected:start_failed b=rejected:start_failed");
        assert!(rig.last_failure().contains("config.toml is not valid"), "{}", rig.last_failure());
        assert_eq!(codex.launches(), 1);
        rig.turn("c").await;
    });
}

#[test]
fn after_a_host_crash_sent_is_unknown_and_queued_is_undelivered() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        codex.stream("half");
        rig.steer("b").await;
        rig.send_as("c", Mode::Queue).await;
        rig.pass(TICK).await;
        rig.restart(|host| host).await;
        assert_eq!(rig.states().await, "a=accepted b=unknown c=rejected:undelivered");
        assert_eq!(rig.rows().await, ["User Complete: a", "Assistant Interrupted: half"]);
        assert_eq!((codex.launches(), codex.running()), (1, 0));
    });
}

#[test]
fn a_host_that_delivers_sends_the_queue_once_and_finds_what_had_arrived() {
    on_every_version(async |rig, codex| {
        rig.start("a").await;
        rig.send("b").await;
        codex.mute();
        codex.open();
        codex.echo("a");
        rig.restart(|host| host.on_restart(OnRestart::Deliver)).await;
        rig.open_for("b").await;
        rig.restart(|host| host.on_restart(OnRestart::Deliver)).await;
        assert_eq!(rig.states().await, "a=accepted b=accepted");
        assert_eq!(codex.conversation(), ["a", "b"]);
    });
}

#[test]
fn an_idle_codex_is_retired_after_ten_minutes_and_resumed_on_demand() {
    on_every_version(async |rig, codex| {
        rig.turn("a").await;
        rig.pass(seconds(599)).await;
        assert_eq!(codex.running(), 1);
        rig.pass(seconds(1)).await;
        assert_eq!(codex.running(), 0);
        assert_eq!(rig.view.last_failure, None);
        rig.turn("b").await;
        assert_eq!((codex.launches(), codex.received("thread/start").len()), (2, 1));
    });
}

#[test]
fn a_retired_codex_that_ignores_the_end_of_its_input_is_killed() {
    on_every_version(async |rig, codex| {
        codex.ignore_end_of_input();
        rig.turn("a").await;
        rig.pass(seconds(630)).await;
        assert_eq!(codex.running(), 0);
    });
}

#[test]
fn shutdown_interrupts_the_turn_and_ends_codex() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        tokio::join!(rig.host.shutdown(), async { codex.expect("turn/interrupt").await.answer() });
        assert_eq!(codex.running(), 0);
        rig.restart(|host| host).await;
        assert_eq!(rig.turns().await, "a=interrupted");
    });
}
