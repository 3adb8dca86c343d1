use turnkeep::NewTask;
use turnkeep_testkit::codex::FakeCodex;

use super::rig::{TICK, on_every_version};

/// Lets the side agent's turn run to a reply, and gives the text that it was sent.
async fn answer(codex: &FakeCodex, reply: &str) -> String {
    let start = codex.expect("turn/start").await;
    let (input, text) = (start.client_id().to_owned(), start.params()["input"].to_string());
    start.answer();
    codex.open();
    codex.echo(&input);
    codex.stream(reply);
    codex.complete();
    text
}

#[test]
fn a_question_goes_to_a_read_only_fork_while_the_turn_runs() {
    on_every_version(async |rig, codex| {
        rig.begin("work").await;
        let rows = rig.rows().await;
        rig.start_task(NewTask::btw("why?")).await;
        let sent = answer(codex, "Because").await;
        assert!(sent.contains("why?") && !sent.contains("[user] work"), "{sent}");
        assert_eq!(rig.task_end().await.text, "Because");
        let fork = &codex.received("thread/fork")[0];
        assert!(fork["ephemeral"] == true && fork["sandbox"] == "read-only", "{fork}");
        assert_eq!((rig.rows().await, codex.running()), (rows, 1));
        assert!(rig.view.running);
    });
}

#[test]
fn without_a_fork_a_question_brings_the_transcript_as_text() {
    on_every_version(async |rig, codex| {
        rig.turn("work").await;
        codex.intercept("thread/fork");
        rig.start_task(NewTask::btw("why?")).await;
        codex.expect("thread/fork").await.refuse(-32600, "no");
        let sent = answer(codex, "Because").await;
        assert!(sent.contains("[user] work") && sent.contains("why?"), "{sent}");
        assert_eq!(rig.task_end().await.status, None);
    });
}

#[test]
fn a_background_agent_gets_a_fresh_thread_with_the_sessions_settings() {
    on_every_version(async |rig, codex| {
        rig.start_task(NewTask::background("count")).await;
        answer(codex, "Seven").await;
        assert_eq!(rig.task_end().await.text, "Seven");
        rig.pass(TICK).await;
        let start = &codex.received("thread/start")[0];
        assert!(start["ephemeral"] == true && start["model"] == "fake-small", "{start}");
        assert_eq!((start["sandbox"].as_str(), codex.running()), (Some("workspace-write"), 0));
    });
}
