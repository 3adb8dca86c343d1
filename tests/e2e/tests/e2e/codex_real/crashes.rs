use rustix::process::Signal;
use turnkeep::TurnStatus;
use turnkeep_testkit::openai::{Gate, Reply};

use super::rig::{Rig, stalled};

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_killed_codex_fails_the_turn_and_the_next_message_resumes_the_thread() {
    let rig = Rig::new();
    rig.server.push(Reply::text(["Hi"]));
    rig.server.push(stalled("Once upon"));
    rig.server.push(Reply::text(["Fine"]));
    let mut client = rig.client().await;
    client.ask("hello").await;
    client.send("story").await;
    client.until_text("Once upon").await;
    rig.kill_codex();
    assert_eq!(client.turn_end().await.status, TurnStatus::Error);
    assert!(client.last_failure().starts_with("provider_exited"), "{}", client.last_failure());
    assert_eq!(client.rows()[3], "Assistant Error: Once upon");

    client.ask("next").await;
    assert_eq!(rig.model_saw(), ["user: hello", "assistant: Hi", "user: story", "user: next"]);
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_steer_that_dies_with_codex_stays_unknown_and_is_not_sent_again() {
    let rig = Rig::new();
    let mut endless = rig.push_endless_command();
    rig.server.push(Reply::text(["Fine"]));
    let mut client = rig.client().await;
    client.send("work").await;
    endless.started().await;
    // Codex holds a steer in memory until the command is over.
    client.send("hurry").await;
    client.until_states("work=accepted hurry=sent").await;
    rig.kill_codex();
    assert_eq!(client.turn_end().await.status, TurnStatus::Error);
    endless.ended().await;

    client.ask("next").await;
    assert_eq!(client.states(), "work=accepted hurry=unknown next=accepted");
    assert_eq!(rig.model_saw(), ["user: work", "user: next"]);
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_message_whose_echo_dies_with_codex_is_unknown_until_the_history_shows_it() {
    let (rig, gate) = (Rig::new(), Gate::new());
    rig.server.push(Reply::stream().wait(&gate));
    rig.server.push(Reply::text(["Fine"]));
    // Codex's output is lost from the echo on, as if it had died just before writing that.
    let running = rig.start_run_losing("/userMessage/,$", &["First"]);
    gate.wait_reached();
    rig.kill_codex();
    running.finish().assert_fails(3, "may or may not have been delivered");
    assert_eq!(rig.snapshot()["submissions"][0]["state"], "unknown");

    rig.prompt(&["-c", "Second"]).ok();
    assert_eq!(rig.snapshot()["submissions"][0]["state"], "accepted");
    assert_eq!(rig.model_saw(), ["user: First", "user: Second"]);
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn no_codex_outlives_a_host_killed_mid_reply_and_the_next_run_carries_on() {
    let rig = Rig::new();
    rig.server.push(stalled("Once upon a time"));
    rig.server.push(Reply::text(["there was."]));
    let mut running = rig.start_run(&["Tell a story"]);
    running.expect("a time");
    let processes = rig.processes();
    assert!(processes.iter().any(|process| process.name == "codex"));
    running.signal(Signal::KILL);
    processes.iter().for_each(|process| process.assert_ends());

    let shown = rig.show();
    assert!(shown.stdout.ends_with("Once upon a time\n[interrupted]\n"), "{shown}");
    assert_eq!(rig.prompt(&["-c", "Go on"]).ok().stdout, "there was.\n");
    assert_eq!(rig.model_saw(), ["user: Tell a story", "user: Go on"]);
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn no_command_outlives_a_killed_host_and_none_is_run_again() {
    let rig = Rig::new();
    let mut endless = rig.push_endless_command();
    rig.server.push(Reply::text(["Fine"]));
    let running = rig.start_run(&["Work"]);
    endless.started().await;
    running.signal(Signal::KILL);
    endless.ended().await;

    // At once, so the last Codex may still hold the thread.
    assert_eq!(rig.prompt(&["-c", "Go on"]).ok().stdout, "Fine\n");
    assert_eq!(rig.model_saw(), ["user: Work", "user: Go on"]);
    assert!(rig.processes().iter().all(|process| process.name != "sleep"));
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_turn_is_continued_after_its_host_is_killed() {
    let (rig, job) = (Rig::new(), ["--input-id", "job", "--retry", "Tell a story"]);
    rig.server.push(stalled("Once upon a time"));
    rig.server.push(Reply::text(["there was."]));
    let mut running = rig.start_run(&job);
    running.expect("a time");
    running.signal(Signal::KILL);

    assert_eq!(rig.prompt(&job).ok().stdout, "Once upon a time\n\nthere was.\n");
    let saw = rig.model_saw();
    assert!(saw.len() == 2 && saw[1].contains("The host restarted"), "{saw:?}");
    assert_eq!(rig.snapshot()["turns"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_retry_goes_on_from_an_unknown_message_that_the_history_shows() {
    let (rig, gate, job) = (Rig::new(), Gate::new(), ["--input-id", "job", "--retry", "First"]);
    rig.server.push(Reply::stream().wait(&gate));
    rig.server.push(Reply::text(["Fine"]));
    let running = rig.start_run_losing("/userMessage/,$", &job);
    gate.wait_reached();
    rig.kill_codex();
    running.finish().assert_fails(3, "may or may not have been delivered");

    assert_eq!(rig.prompt(&job).ok().stdout, "Fine\n");
    assert_eq!(rig.model_saw().iter().filter(|said| said.contains("First")).count(), 1);
}
