//! The fake refuses what Codex refuses, or the other tests would prove little.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, Lines};
use turnkeep_ports::process::{Launched, Launcher, Process};
use turnkeep_testkit::codex::{FakeCodex, Version};

struct Peer {
    codex: FakeCodex,
    stdin: Box<dyn AsyncWrite + Send + Unpin>,
    stdout: Lines<BufReader<Box<dyn AsyncRead + Send + Unpin>>>,
    _process: Box<dyn Process>,
}

impl Peer {
    async fn launch(codex: &FakeCodex) -> Self {
        let Launched { stdin, stdout, process, .. } = codex.launch(".".into()).await.unwrap();
        let stdout = BufReader::new(stdout).lines();
        Self { codex: codex.clone(), stdin, stdout, _process: process }
    }

    async fn initialized(codex: &FakeCodex) -> Self {
        let mut peer = Self::launch(codex).await;
        peer.call("initialize", json!({"clientInfo": {"name": "test", "version": "1"}})).await;
        peer
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        let line = format!("{}\n", json!({"id": "it", "method": method, "params": params}));
        self.stdin.write_all(line.as_bytes()).await.unwrap();
        tokio::time::sleep(super::rig::TICK).await;
        if !self.codex.unread().is_empty() {
            self.codex.expect(method).await.answer();
        }
        loop {
            let line = self.stdout.next_line().await.unwrap().unwrap();
            let frame: Value = serde_json::from_str(&line).unwrap();
            if frame["id"] == "it" {
                return frame;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn it_refuses_what_codex_refuses() {
    let codex = FakeCodex::new(Version::V0_147_0);
    Peer::launch(&codex).await.call("model/list", json!({})).await;
    let mut peer = Peer::initialized(&codex).await;
    let (thread, input) = (json!({"threadId": "thread-1"}), json!([{"type": "text", "text": "a"}]));
    for (method, params) in [
        ("thread/start", json!({"sandbox": "workspaceWrite"})),
        ("thread/start", json!({"approvalReviewer": "user"})),
        ("thread/start", json!({"ephemeral": "yes"})),
        ("thread/start", json!({})),
        ("turn/start", thread.clone()),
        ("turn/start", json!({"threadId": "thread-1", "input": [{"type": "text"}]})),
        ("turn/start", json!({"threadId": "other", "input": input})),
        ("thread/resume", thread.clone()),
        ("thread/turns/list", thread.clone()),
        ("thread/backgroundTerminals/clean", thread.clone()),
        ("turn/start", json!({"threadId": "thread-1", "input": input})),
        ("turn/interrupt", json!({"threadId": "thread-1", "turnId": "x"})),
    ] {
        peer.call(method, params).await;
    }
    codex.open();
    codex.ask_to_run("make");
    peer.stdin.write_all(b"{\"id\":0,\"result\":{\"decision\":\"approved\"}}\n").await.unwrap();
    let steer = json!({"threadId": "thread-1", "expectedTurnId": "x", "input": input});
    peer.call("turn/steer", steer).await;
    Peer::initialized(&codex).await.call("thread/resume", thread).await;
    insta::assert_snapshot!(codex.refusals().join("\n"), @"
    model/list: Not initialized
    thread/start: Invalid request: unknown variant `workspaceWrite`
    thread/start: Invalid request: unknown field `approvalReviewer`
    thread/start: Invalid request: invalid type for `ephemeral`
    turn/start: Invalid request: missing field `input`
    turn/start: Invalid request: missing field `text`
    turn/start: thread not found: other
    thread/resume: no rollout found for thread id thread-1
    thread/turns/list: thread/turns/list requires experimentalApi capability
    thread/backgroundTerminals/clean: thread/backgroundTerminals/clean requires experimentalApi capability
    turn/interrupt: no active turn to interrupt
    item/commandExecution/requestApproval: Invalid answer: unknown variant `approved`
    turn/steer: expected active turn id `x` but found `turn-1`
    thread/resume: thread thread-1 already has an active writer
    ");
}

#[tokio::test(start_paused = true)]
async fn a_bare_resume_gives_the_whole_history_and_loses_settings() {
    for &version in Version::ALL {
        let codex = FakeCodex::new(version);
        let mut peer = Peer::initialized(&codex).await;
        let settings = json!({"sandbox": "workspace-write", "approvalPolicy": "never"});
        peer.call("thread/start", settings).await;
        let start = json!({"threadId": "thread-1", "input": [], "clientUserMessageId": "a"});
        peer.call("turn/start", start).await;
        codex.open();
        codex.echo("a");
        drop(peer);

        let mut peer = Peer::initialized(&codex).await;
        let resumed = &peer.call("thread/resume", json!({"threadId": "thread-1"})).await["result"];
        let turn = &resumed["thread"]["turns"][0];
        assert!(turn["status"] == "interrupted" && turn["items"][0]["clientId"] == "a", "{turn}");
        assert_eq!(resumed["sandbox"]["type"], "readOnly");
        assert_eq!(resumed["approvalPolicy"] == "never", version != Version::V0_147_0);
    }
}
