//! These run real commands, so their clock is not paused.

use std::sync::Arc;

use camino::Utf8PathBuf;
use serde_json::json;
use tempfile::TempDir;
use turnkeep::adapters::memory::MemoryHistory;
use turnkeep::adapters::openai::{ChatModel, Endpoint};
use turnkeep::adapters::terminal::LocalTerminal;
use turnkeep::history::{Item, Scope, Source};
use turnkeep::{
    AgentLoop, ApprovalPolicy, Choice, Decision, ErrorKind, EventKind, ExecutionId, History, Host,
    NewSession, ShellRun, StopOutcome,
};
use turnkeep_testkit::faults::Fault;
use turnkeep_testkit::openai::{Reply, ScriptedServer};

use super::{Store, new_store};
use crate::support::client::Client;
use crate::support::lifeline::Lifeline;

struct Rig {
    client: Client,
    server: ScriptedServer,
    store: Store,
    folder: Utf8PathBuf,
    _temp: TempDir,
}

impl Rig {
    async fn new(approvals: ApprovalPolicy) -> Self {
        let (server, store, temp) =
            (ScriptedServer::start().unwrap(), new_store(), TempDir::new().unwrap());
        server.set_fallback(|_| Reply::text(["ok"]));
        let model = ChatModel::new(Endpoint::new(&server.base_url()).unwrap());
        let host = Host::builder(Arc::new(AgentLoop::new("openai", model)), store.clone())
            .terminal(Arc::new(LocalTerminal::new().shell("/bin/sh")))
            .history(History::new(Arc::new(MemoryHistory::new())))
            .approvals(approvals);
        let new = NewSession::new().model("m").cwd(temp.path().to_str().unwrap());
        let client = Client::create(host.build(), new).await;
        Self { folder: client.view.cwd.clone(), client, server, store, _temp: temp }
    }

    async fn start(&mut self, run: ShellRun) -> ExecutionId {
        self.client.host.run_shell(&self.client.session, run).await.unwrap()
    }

    async fn exit(&mut self) -> Option<i32> {
        loop {
            if let EventKind::ExecutionExit { exit_code, .. } = self.client.next().await {
                return exit_code;
            }
        }
    }

    async fn read(&self, item: Item) -> String {
        let scope = Scope::new(self.client.session.clone(), self.folder.clone());
        self.client.host.archive().history().unwrap().read(&scope, item, 0).await.unwrap().text
    }

    /// Has the model make one call, and gives its result.
    async fn call(&mut self, prompt: &str, name: &str, arguments: serde_json::Value) -> String {
        self.server.push(Reply::stream().function_call(name, arguments).finish());
        self.client.ask(prompt).await;
        self.server.requests().last().unwrap().tool_results().pop().unwrap()
    }
}

#[tokio::test]
async fn a_clients_commands_make_no_request_keep_their_folder_and_join_the_next_message() {
    let mut rig = Rig::new(ApprovalPolicy::Deny).await;
    for (command, code) in [("mkdir sub && cd sub", 0), ("basename \"$PWD\"; exit 4", 4)] {
        rig.start(ShellRun::new(command)).await;
        assert_eq!(rig.exit().await, Some(code));
    }
    assert!(rig.server.requests().is_empty());
    let mut other = Client::create(rig.client.host.clone(), NewSession::new().model("m")).await;
    other.ask("elsewhere").await;
    rig.client.ask("Why?").await;
    rig.client.ask("And?").await;

    let requests = rig.server.requests();
    assert_eq!(
        (requests[0].messages()[0].1.as_str(), requests[2].messages()[2].1.as_str()),
        ("elsewhere", "And?")
    );
    insta::assert_snapshot!(requests[2].messages()[0].1.replace(rig.folder.as_str(), "ROOT"), @r#"
    I ran a shell command in ROOT (exit status 0):
    ```
    $ mkdir sub && cd sub
    ```

    I ran a shell command in ROOT/sub (exit status 4):
    ```
    $ basename "$PWD"; exit 4
    sub
    ```

    Why?
    "#);
}

#[tokio::test]
async fn a_half_written_line_is_stored_and_shown_while_its_command_runs_and_stop_ends_that() {
    let mut rig = Rig::new(ApprovalPolicy::Deny).await;
    let id = rig.start(ShellRun::new("printf 'Working... '; sleep 600")).await;
    let mut shown = String::new();
    while !shown.starts_with("Working...") {
        if let EventKind::ExecutionOutput(output) = rig.client.next().await {
            assert_eq!(
                (output.offset, rig.client.seen.last().unwrap().cursor),
                (shown.len() as u64, None)
            );
            shown += &output.text;
        }
    }
    assert!(rig.read(Item::new(id)).await.starts_with(&shown));
    assert_eq!(
        rig.client.host.delete(&rig.client.session).await.unwrap_err().kind,
        ErrorKind::SessionBusy
    );
    assert_eq!(rig.client.stop().await.unwrap(), StopOutcome::Ended);
    assert_eq!(rig.exit().await, Some(143));
}

#[tokio::test]
async fn a_timeout_ends_a_child_that_ignores_term() {
    let mut rig = Rig::new(ApprovalPolicy::Allow).await;
    let mut lifeline = Lifeline::new(&rig.folder);
    let command = json!({"command": format!("trap '' TERM; {}", lifeline.command())});
    rig.server.push(Reply::stream().function_call("terminal", command).finish());
    rig.client.send("build").await;
    let started = tokio::task::spawn_blocking(move || {
        lifeline.wait_for_start();
        lifeline
    });
    let mut lifeline = started.await.unwrap();

    tokio::time::pause();
    tokio::time::advance(std::time::Duration::from_mins(2)).await;
    tokio::time::resume();
    tokio::task::spawn_blocking(move || lifeline.wait_for_end()).await.unwrap();
    rig.client.turn_end().await;
    assert!(rig.server.requests()[1].tool_results()[0].contains("timed out"));
}

#[tokio::test]
async fn a_pty_gives_a_rendered_screen() {
    let mut rig = Rig::new(ApprovalPolicy::Deny).await;
    let id = rig.start(ShellRun::new(r"test -t 1 && printf 'old\033[2J\033[Hnew'").pty()).await;
    rig.exit().await;
    assert_eq!(rig.read(Item::new(id).source(Source::Screen)).await.trim_end(), "new");
}

#[tokio::test]
async fn a_model_lists_waits_for_and_kills_a_command_of_an_earlier_turn() {
    let mut rig = Rig::new(ApprovalPolicy::Allow).await;
    rig.call("serve", "terminal", json!({"command": "sleep 600", "background": true})).await;
    assert_eq!(rig.client.stop().await.unwrap(), StopOutcome::Idle);
    let id = rig.client.view.executions[0].execution_id.clone();
    let wait = json!({"action": "wait", "execution_id": id, "timeout_seconds": 0.01});
    assert_eq!(rig.call("wait", "executions", wait).await.trim(), format!("[{id}: running]"));
    let kill = json!({"action": "kill", "execution_id": id});
    assert_eq!(
        rig.call("kill", "executions", kill).await.trim(),
        format!("[{id}: exit status 143]")
    );
    let listed = rig.call("list", "executions", json!({"action": "list"})).await;
    assert!(listed.ends_with(&format!("[{id}: exit status 143] sleep 600")), "{listed}");
}

#[tokio::test]
async fn a_session_grant_spares_the_identical_command_a_second_approval() {
    let mut rig = Rig::new(ApprovalPolicy::Ask).await;
    let call =
        || Reply::stream().function_call("terminal", json!({"command": "echo x >> runs"})).finish();
    rig.server.push(call());
    rig.server.push(call());
    rig.client.send("twice").await;
    rig.client.until(|client| !client.view.approvals.is_empty()).await;
    let approval = rig.client.view.approvals[0].clone();
    assert_eq!(
        (approval.detail.as_str(), approval.cwd.as_ref()),
        ("echo x >> runs", Some(&rig.folder))
    );
    assert!(
        approval.row_id == Some(rig.client.view.messages[1].id)
            && !rig.folder.join("runs").exists()
    );
    let (host, session) = (&rig.client.host, &rig.client.session);
    host.respond(session, &approval.approval_id, Decision::Choice(Choice::Session)).await.unwrap();
    rig.client.turn_end().await;
    assert_eq!(std::fs::read_to_string(rig.folder.join("runs")).unwrap(), "x\nx\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn when_storage_fails_running_commands_end_and_no_new_one_starts() {
    let mut rig = Rig::new(ApprovalPolicy::Deny).await;
    let mut lifeline = Lifeline::new(&rig.folder);
    rig.start(ShellRun::new(lifeline.command()).background()).await;
    lifeline.wait_for_start();
    rig.store.inject_everywhere(Fault::Fail);
    let refused = rig.client.host.run_shell(&rig.client.session, ShellRun::new("touch made")).await;
    assert_eq!(refused.unwrap_err().kind, ErrorKind::StorageUnavailable);
    lifeline.wait_for_end();
    rig.store.heal();
    let reopened = Client::open(rig.client.host.clone(), &rig.client.session).await;
    assert!(reopened.view.executions.is_empty() && !rig.folder.join("made").exists());
}
