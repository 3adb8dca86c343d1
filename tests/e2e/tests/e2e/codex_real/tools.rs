use std::fs;

use serde_json::json;
use turnkeep::{Approval, ApprovalKind, Choice, Decision, RowStatus, StopOutcome, TurnStatus};
use turnkeep_testkit::openai::Reply;

use super::rig::{Rig, command};
use crate::support::client::Client;
use crate::support::token;

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_second_run_resumes_the_thread_and_may_still_write_only_in_its_folder() {
    let rig = Rig::new();
    for (name, flags) in [("first", &[][..]), ("second", &["-c"])] {
        rig.server.push(command(&format!("touch {name} ../{name}")));
        rig.server.push(Reply::text(["Tried ", name]));
        let ran = rig.prompt(&[flags, &[name]].concat()).ok();
        assert_eq!(ran.stdout, format!("Tried {name}\n"));
        assert!(rig.folder.join(name).exists(), "{}", rig.last_tool_result());
        assert!(!rig.root.join(name).exists());
    }
    assert_eq!(rig.model_saw(), ["user: first", "assistant: Tried first", "user: second"]);
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_command_outside_the_sandbox_runs_only_if_it_is_approved() {
    let rig = Rig::new();
    let mut client = rig.client().await;
    for (name, choice) in [("declined", Choice::Deny), ("approved", Choice::Once)] {
        rig.server.push(escalated(&format!("echo {name} | tee ../{name}")));
        rig.server.push(Reply::text(["It was ", name]));
        let approval = ask_until_approval(&mut client, name).await;
        assert_eq!(
            (approval.kind, &approval.cwd),
            (ApprovalKind::Command, &Some(rig.folder.clone()))
        );
        assert!(approval.detail.contains(&format!("tee ../{name}")), "{approval:?}");
        assert!(!rig.root.join(name).exists());

        let (status, result) = decide(&mut client, &approval, choice).await;
        let is_approved = choice == Choice::Once;
        assert_eq!(rig.root.join(name).exists(), is_approved);
        assert_eq!(status == RowStatus::Complete, is_approved, "{status:?}");
        assert_eq!(result.contains("approved\n"), is_approved, "{result}");
    }
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn without_a_terminal_run_declines_a_command_unless_told_to_allow_it() {
    let rig = Rig::new();
    rig.server.push(escalated("touch ../made"));
    rig.server.push(Reply::text(["I may not"]));
    let ran = rig.prompt(&["Try"]).ok();
    let is_note = |line: &str| line.starts_with("declined: ") && line.contains("touch ../made");
    assert!(ran.stderr.lines().any(is_note) && !rig.root.join("made").exists(), "{ran}");

    rig.server.push(escalated("touch ../made"));
    rig.server.push(Reply::text(["I may"]));
    rig.prompt(&["-c", "--approve", "allow", "Try again"]).ok();
    assert!(rig.root.join("made").exists());
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_file_change_is_a_row_and_outside_the_folder_asks_with_its_diff() {
    let rig = Rig::new();
    let mut client = rig.client().await;
    rig.server.push(add_file("inside.txt"));
    rig.server.push(Reply::text(["Added"]));
    client.ask("inside").await;
    assert_eq!(fs::read_to_string(rig.folder.join("inside.txt")).unwrap(), "a new line\n");
    let row = &client.rows()[1];
    assert!(row.starts_with("Tool Complete") && row.contains("inside.txt"), "{row}");

    for (name, choice) in [("declined", Choice::Deny), ("approved", Choice::Once)] {
        rig.server.push(add_file(rig.root.join(name).as_str()));
        rig.server.push(Reply::text(["It was ", name]));
        let approval = ask_until_approval(&mut client, name).await;
        assert_eq!(approval.kind, ApprovalKind::FileChange);
        assert!(approval.detail.contains("a new line"), "{approval:?}");
        let (status, _) = decide(&mut client, &approval, choice).await;
        assert_eq!(rig.root.join(name).exists(), choice == Choice::Once);
        assert_eq!(status == RowStatus::Complete, choice == Choice::Once, "{status:?}");
    }
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn stop_ends_a_running_command_and_withdraws_the_steer_behind_it() {
    let rig = Rig::new();
    let mut endless = rig.push_endless_command();
    rig.server.push(Reply::text(["Fine"]));
    let mut client = rig.client().await;
    client.send("work").await;
    endless.started().await;
    client.until_text("sleep 600").await;
    client.send("hurry").await;
    assert_eq!(client.stop().await.unwrap(), StopOutcome::Ended);
    endless.ended().await;
    assert_eq!(client.turn_end().await.status, TurnStatus::Interrupted);
    assert!(client.rows()[1].starts_with("Tool Interrupted"), "{:?}", client.rows());

    client.ask("next").await;
    assert!(!client.states().contains("unknown"), "{}", client.states());
    rig.assert_receipts_match_the_model(&client);
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn no_configured_key_is_in_the_environment_of_a_command() {
    let (mut rig, general, other) = (Rig::new(), token(), token().replace('Z', "Y"));
    rig.set("OPENAI_API_KEY", &general);
    // Nothing in this name says that it holds a key.
    rig.set("WORK_ACCOUNT", &other);
    rig.set("FAVOURITE_FRUIT", "plum");
    rig.configure("[profiles.work]\napi_key_env = \"WORK_ACCOUNT\"\n");
    for (prompt, flags) in [("first", &[][..]), ("resumed", &["-c"])] {
        rig.server.push(command("env"));
        rig.server.push(Reply::text(["Listed ", prompt]));
        rig.prompt(&[flags, &[prompt]].concat()).ok();
        let listed = rig.last_tool_result();
        assert!(listed.contains("FAVOURITE_FRUIT=plum"), "{listed}");
        assert!(!listed.contains(&general) && !listed.contains(&other), "{listed}");
    }
}

#[tokio::test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
async fn a_plan_is_a_row() {
    let rig = Rig::with_provider_settings("[tools.update_plan]\nenabled = true\n");
    let plan = json!({"plan": [{"step": "Look", "status": "in_progress"}]});
    rig.server.push(Reply::stream().function_call("update_plan", plan).finish());
    rig.server.push(Reply::text(["Planned"]));
    let mut client = rig.client().await;
    client.ask("plan").await;
    let result = client.view.messages[1].tool.as_ref().and_then(|tool| tool.result.as_deref());
    assert_eq!(result, Some("[>] Look"), "{}", rig.last_tool_result());
}

fn escalated(cmd: &str) -> Reply {
    let arguments = json!({
        "cmd": cmd, "yield_time_ms": 30_000,
        "sandbox_permissions": "require_escalated", "justification": "It is outside the folder",
    });
    Reply::stream().function_call("exec_command", arguments).finish()
}

fn add_file(path: &str) -> Reply {
    let patch = format!("*** Begin Patch\n*** Add File: {path}\n+a new line\n*** End Patch\n");
    Reply::stream().custom_tool_call("apply_patch", patch).finish()
}

async fn ask_until_approval(client: &mut Client, text: &str) -> Approval {
    client.send(text).await;
    client.until(|client| !client.view.approvals.is_empty()).await;
    client.view.approvals[0].clone()
}

/// Answers, lets the turn complete, and gives the status and result of the row that had waited.
async fn decide(client: &mut Client, approval: &Approval, choice: Choice) -> (RowStatus, String) {
    let decision = Decision::Choice(choice);
    client.host.respond(&client.session, &approval.approval_id, decision).await.unwrap();
    assert_eq!(client.turn_end().await.status, TurnStatus::Complete);
    let row = client.view.messages.iter().find(|row| Some(row.id) == approval.row_id).unwrap();
    (row.status, row.tool.clone().unwrap().result.unwrap_or_default())
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_command_is_in_the_history_whole_and_masked() {
    let (rig, token) = (Rig::new(), token());
    std::fs::write(rig.folder.join("notes"), format!("first\n{token}\n")).unwrap();
    rig.server.push(command("cat notes; exit 3"));
    rig.server.push(Reply::text(["Read"]));
    rig.prompt(&["Read it"]).ok();
    let session = &rig.sessions()[0];
    let listed = &rig.run(&["history", session, "--json"]).last_json()[0];
    assert_eq!(listed["exit_code"], 3, "{listed}");
    assert_eq!(rig.snapshot()["messages"][1]["execution_id"], listed["execution_id"]);
    let output = rig.run(&["history", session, listed["execution_id"].as_str().unwrap()]).ok();
    assert!(output.stdout.contains("first\n[redacted:"), "{output}");
    assert!(rig.files().iter().all(|(_, content)| !content.contains(&token)));
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_pipeline_outside_the_sandbox_ends_with_a_host_that_is_killed() {
    let rig = Rig::new();
    let mut lifeline = crate::support::lifeline::Lifeline::new(&rig.folder);
    rig.server.push(escalated(&lifeline.command()));
    let running = rig.start_run(&["--approve", "allow", "Work"]);
    lifeline.wait_for_start();
    running.signal(rustix::process::Signal::KILL);
    lifeline.wait_for_end();
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn mcp_servers_are_passed_on_and_only_a_listed_tool_runs_unasked() {
    let rig = Rig::new();
    let mut server = crate::mcp::scripted_server(&rig, &[]);
    server["allow"] = json!(["echo"]);
    let flags = crate::mcp::flags_for(&rig, json!({"shop": server}));
    for name in ["echo", "fail"] {
        let call = json!({"type": "function_call", "id": name, "call_id": name, "namespace": "mcp__shop", "name": name, "arguments": "{}"});
        let done = json!({"type": "response.output_item.done", "item": call});
        let end = json!({"type": "response.completed", "response": {"id": name}});
        let events = format!("data: {done}\n\ndata: {end}\n\n");
        rig.server.push(Reply::raw(200, [events]).header("content-type", "text/event-stream"));
    }
    rig.server.push(Reply::text(["Done."]));
    let ran = rig.prompt(&[&flags[..], &["Go"]].concat()).ok();
    let names: Vec<_> = crate::mcp::calls(&rig).iter().map(|call| call["name"].clone()).collect();
    assert!(names == ["echo"] && ran.stderr.contains("declined: "), "{names:?} {ran}");
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_sessions_isolation_becomes_its_sandbox() {
    let rig = Rig::new();
    for flags in [&["--isolation", "read-only", "first"][..], &["-c", "second"]] {
        rig.server.push(command("touch made"));
        rig.server.push(Reply::text(["Tried ", flags[1]]));
        rig.prompt(flags).ok();
        assert!(!rig.folder.join("made").exists() && rig.last_tool_result().contains("made"));
    }
}
