use rustix::process::Signal;
use serde_json::json;
use turnkeep::{EventKind, Mode, RowKind, StopOutcome, TurnStatus};
use turnkeep_testkit::openai::{Gate, Reply};

use super::rig::{Rig, command, conversation, stalled};

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_reply_streams_with_its_reasoning_and_each_turn_has_its_own_usage() {
    let (rig, gate) = (Rig::new(), Gate::new());
    let begun = Reply::stream().reasoning("Let me ").reasoning("think").delta("Hel");
    rig.server.push(begun.wait(&gate).delta("lo").finish());
    rig.server.push(Reply::text(["Again"]));
    let mut client = rig.client().await;
    client.send("first").await;
    client.until_text("Hel").await;
    gate.open();
    let first = client.turn_end().await.usage.unwrap();
    assert_eq!(
        client.rows(),
        ["User Complete: first", "Reasoning Complete: Let me think", "Assistant Complete: Hello"]
    );
    client.send("second").await;
    let second = client.turn_end().await.usage.unwrap();

    let read = |request: usize| rig.server.requests()[request].messages().len() as u64;
    assert_eq!((first.input_tokens, first.output_tokens, first.reasoning_tokens), (read(0), 4, 2));
    assert_eq!((second.input_tokens, second.output_tokens), (read(1), 1));
    assert_eq!(rig.model_saw(), ["user: first", "assistant: Hello", "user: second"]);
    let running = rig.processes();
    client.host.shutdown().await;
    assert!(running.iter().any(|process| process.name == "codex"));
    running.iter().for_each(|process| process.assert_ends());
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_steer_joins_the_running_turn() {
    let (rig, gate) = (Rig::new(), Gate::new());
    // A newer Codex cuts the reply for a steer, and an older one lets it end. Commands then keep
    // the turn going, however late the steer is.
    let begun = Reply::stream().delta("Going left").wait(&gate);
    rig.server.push(begun.function_call("exec_command", json!({ "cmd": "true" })).finish());
    rig.server.set_fallback(|request| match conversation(request).last().unwrap().as_str() {
        "user: turn right" => Reply::text(["Going right"]),
        _ => command("true"),
    });
    let mut client = rig.client().await;
    client.send("go").await;
    client.until_text("Going left").await;
    client.send("turn right").await;
    gate.open();
    assert_eq!(client.turn_end().await.status, TurnStatus::Complete);

    assert_eq!(client.states(), "go=accepted turn right=accepted");
    assert_eq!(client.view.turns.len(), 1);
    let rows = client.view.messages.iter().filter(|row| row.kind != RowKind::Tool);
    let texts: Vec<_> = rows.map(|row| row.text.as_str()).collect();
    assert_eq!(texts, ["go", "Going left", "turn right", "Going right"]);
    rig.assert_receipts_match_the_model(&client);
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn messages_sent_together_arrive_once_and_in_order() {
    let rig = Rig::new();
    rig.server.set_fallback(|request| Reply::text([format!("Seen {}", request.messages().len())]));
    let mut client = rig.client().await;
    for text in ["a", "b", "c", "d"] {
        client.send(text).await;
    }
    client.until_states("a=accepted b=accepted c=accepted d=accepted").await;
    client.until(|client| !client.view.running).await;
    client.ask("e").await;
    let mut seen = rig.model_saw();
    seen.retain(|message| message.starts_with("user"));
    assert_eq!(seen, ["user: a", "user: b", "user: c", "user: d", "user: e"]);
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn stop_before_the_turn_opens_ends_it_and_each_receipt_is_true() {
    let rig = Rig::new();
    rig.server.set_fallback(|request| match conversation(request).last().unwrap().as_str() {
        "user: last" => Reply::text(["Done"]),
        _ => Reply::stream().wait(&Gate::new()),
    });
    let mut client = rig.client().await;
    client.send("while Codex starts").await;
    client.stop().await.unwrap();
    // Each Stop races with Codex's recording of the message.
    for text in ["a", "b", "c", "d", "e"] {
        client.send(text).await;
        while !matches!(client.next().await, EventKind::InputSent(sent) if sent.text == text) {}
        assert_eq!(client.stop().await.unwrap(), StopOutcome::Ended);
        client.until(|client| !client.view.running).await;
    }
    client.ask("last").await;

    let (last, stopped) = client.view.turns.split_last().unwrap();
    assert!(stopped.iter().all(|turn| turn.status == TurnStatus::Interrupted));
    assert_eq!(last.status, TurnStatus::Complete);
    assert!(!client.states().contains("unknown"), "{}", client.states());
    rig.assert_receipts_match_the_model(&client);
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_message_whose_echo_is_cut_in_half_by_a_stop_is_accepted() {
    let rig = Rig::new();
    rig.server.push(stalled("Once upon"));
    rig.server.push(Reply::text(["Fine"]));
    // On a busy machine, an interrupt can fall between the item's start and its completion.
    let mut running = rig.start_run_losing("/item.completed.*userMessage/", &["--json", "First"]);
    running.expect("Once upon");
    assert_eq!(rig.snapshot()["submissions"][0]["state"], "sent");
    assert_eq!(running.signal(Signal::INT).status, Some(130));
    assert_eq!(rig.snapshot()["submissions"][0]["state"], "accepted");
    rig.prompt(&["-c", "Second"]).ok();
    assert_eq!(rig.model_saw(), ["user: First", "user: Second"]);
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn stop_right_after_a_steer_leaves_a_true_receipt() {
    let rig = Rig::new();
    rig.server.set_fallback(|request| match conversation(request).last().unwrap().as_str() {
        "user: last" => Reply::text(["Done"]),
        said => stalled(&format!("Heard {said}")),
    });
    let mut client = rig.client().await;
    for text in ["a", "b", "c", "d", "e"] {
        client.send(text).await;
        client.until_text(&format!("Heard user: {text}")).await;
        client.send(&format!("steer {text}")).await;
        assert_eq!(client.stop().await.unwrap(), StopOutcome::Ended);
        client.until(|client| !client.view.running).await;
    }
    client.ask("last").await;
    rig.assert_receipts_match_the_model(&client);
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn stop_mid_reply_keeps_the_text_and_the_conversation_goes_on() {
    let rig = Rig::new();
    rig.server.push(stalled("Once upon"));
    rig.server.push(Reply::text(["Fine"]));
    let mut client = rig.client().await;
    client.send("story").await;
    client.until_text("Once upon").await;
    client.send_as("later", Mode::Queue).await;
    assert_eq!(client.stop().await.unwrap(), StopOutcome::Ended);
    assert_eq!(client.turn_end().await.status, TurnStatus::Interrupted);
    assert_eq!(client.rows(), ["User Complete: story", "Assistant Interrupted: Once upon"]);

    client.ask("next").await;
    assert_eq!(client.states(), "story=accepted later=rejected:withdrawn next=accepted");
    rig.assert_receipts_match_the_model(&client);
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn sends_wait_behind_a_compaction_and_then_follow_in_order() {
    let (rig, gate) = (Rig::new(), Gate::new());
    rig.server.push(Reply::text(["A long answer"]));
    rig.server.push(Reply::stream().wait(&gate).delta("THE SUMMARY").finish());
    rig.server.set_fallback(|request| Reply::text([format!("Seen {}", request.messages().len())]));
    let mut client = rig.client().await;
    client.ask("first").await;
    client.host.compact(&client.session).await.unwrap();
    client.send("a").await;
    gate.reached().await;
    client.send("b").await;
    client.send("c").await;
    client
        .until_states("first=accepted a=queued:Compaction b=queued:Compaction c=queued:Compaction")
        .await;
    gate.open();
    client.until_states("first=accepted a=accepted b=accepted c=accepted").await;
    client.until(|client| !client.view.running).await;

    let rows = client.view.messages.iter().filter(|row| row.kind != RowKind::Assistant);
    let texts: Vec<_> = rows.map(|row| row.text.as_str()).collect();
    assert_eq!(texts, ["first", "/compact", "Context compacted", "a", "b", "c"]);
    assert!(client.rows().iter().all(|row| !row.contains("THE SUMMARY")), "{:?}", client.rows());
    client.ask("d").await;
    let mut seen = rig.model_saw();
    seen.retain(|message| !message.starts_with("assistant: Seen"));
    let summary = seen.iter().position(|message| message.contains("THE SUMMARY")).unwrap();
    assert_eq!(seen[summary + 1..], ["user: a", "user: b", "user: c", "user: d"]);
    assert!(!seen.iter().any(|message| message.contains("A long answer")), "{seen:?}");
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn the_model_list_comes_from_the_bundled_catalogue() {
    let rig = Rig::new();
    let models = rig.host().models().await.unwrap();
    assert!(models.len() > 1 && models.iter().any(|model| model == "gpt-5.5"), "{models:?}");
    assert!(rig.server.requests().is_empty());
}
