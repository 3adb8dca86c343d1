use serde_json::json;
use turnkeep::{NewTask, TurnStatus};
use turnkeep_testkit::openai::Reply;

use super::rig::{Rig, command, stalled};

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_question_is_answered_in_a_fork_that_can_write_nothing_and_leaves_no_trace() {
    let rig = Rig::new();
    let mut client = rig.client().await;
    rig.server.push(Reply::text(["Noted"]));
    client.ask("first").await;
    rig.server.push(stalled("Working"));
    client.send("second").await;
    client.until_text("Working").await;

    rig.server.push(command("touch made"));
    rig.server.push(Reply::text(["Because"]));
    client.start_task(NewTask::btw("why?")).await;
    assert_eq!(client.task_end().await.text, "Because");
    let seen = rig.model_saw();
    assert_eq!(seen[..3], ["user: first", "assistant: Noted", "user: second"]);
    assert!(seen[3].ends_with("why?") && !rig.folder.join("made").exists(), "{seen:?}");

    client.stop().await.unwrap();
    client.turn_end().await;
    rig.server.push(Reply::text(["Fine"]));
    client.ask("third").await;
    assert!(!rig.model_saw().concat().contains("why?"));
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_background_agent_works_in_the_folder_and_can_be_cancelled() {
    let rig = Rig::new();
    let mut client = rig.client().await;
    let mut endless = rig.push_endless_command();
    let task = client.start_task(NewTask::background("work")).await;
    endless.started().await;
    client.host.cancel_task(&client.session, &task).await.unwrap();
    assert_eq!(client.task_end().await.status, Some(TurnStatus::Interrupted));
    endless.ended().await;
    assert_eq!((rig.model_saw(), client.rows()), (vec!["user: work".to_owned()], vec![]));
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_restarted_server_outlives_its_agent_until_it_is_killed() {
    let rig = Rig::new();
    let mut client = rig.client().await;
    let serve = json!({"cmd": "until test -e ping; do sleep 0.1; done; echo pong; sleep 600", "yield_time_ms": 250});
    rig.server.push(Reply::stream().function_call("exec_command", serve).finish());
    rig.server.push(Reply::text(["Restarted"]));
    client.start_task(NewTask::preview("http://localhost:3000")).await;
    assert_eq!(client.task_end().await.text, "Restarted");

    std::fs::write(rig.folder.join("ping"), "").unwrap();
    while !matches!(client.next().await, turnkeep::EventKind::ExecutionOutput(o) if o.text.contains("pong"))
    {
    }
    let server = client.view.executions[0].execution_id.clone();
    client.host.kill_execution(&client.session, &server).await.unwrap();
    client.until(|client| client.view.executions.is_empty()).await;
}
