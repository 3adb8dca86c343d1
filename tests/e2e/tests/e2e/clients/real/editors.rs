//! `turnkeep acp`, under acpx and under a scripted editor. ACP's schema checks all that is said.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use super::{Talker, pasted, restart, sandbox};
use crate::clients::Curl;
use crate::gateway::rig::{each, hold_next_reply, running};
use crate::support::calls::calling;
use crate::support::files::png;
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

const DOCS: &str = include_str!("../../../../../../docs/editors.md");

struct Editor<'a> {
    sandbox: &'a Sandbox,
    agent: Talker,
    sent: Vec<Value>,
    heard: Vec<Value>,
    session: Value,
}

impl<'a> Editor<'a> {
    /// As the manual's settings start it.
    fn start(sandbox: &'a Sandbox, flags: &[&str]) -> Self {
        let settings: Value = serde_json::from_str(pasted(DOCS, "json")).unwrap();
        let entry = &settings["agent_servers"]["turnkeep"];
        let args = entry["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let agent = Talker::start(
            sandbox,
            entry["command"].as_str().unwrap(),
            &[&Vec::from_iter(args), flags].concat(),
        );
        let mut editor =
            Self { sandbox, agent, sent: Vec::new(), heard: Vec::new(), session: Value::Null };
        assert_eq!(editor.call("initialize", json!({"protocolVersion": 2}))["protocolVersion"], 1);
        editor
    }

    fn open(&mut self, method: &str, servers: Value) -> Value {
        let opened = self.call(method, json!({"cwd": self.sandbox.folder, "mcpServers": servers}));
        self.session = opened.get("sessionId").unwrap_or(&self.session).clone();
        opened
    }

    fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.agent.write(&message);
        self.sent.push(message);
    }

    fn send(&mut self, method: &str, mut params: Value) -> usize {
        self.session.as_str().inspect(|id| params["sessionId"] = (*id).into());
        let id = self.sent.len();
        self.write(json!({"id": id, "method": method, "params": params}));
        id
    }

    fn prompt(&mut self, text: &str) -> usize {
        self.send("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    fn until(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.agent.read();
            self.heard.push(message.clone());
            if is_it(&message) {
                return message;
            }
        }
    }

    /// Its result or its error.
    fn answer(&mut self, id: usize) -> Value {
        let answer = self.until(|it| it["id"] == id && it["method"].is_null());
        answer.get("result").unwrap_or(&answer["error"]).clone()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.answer(id)
    }

    fn until_reply(&mut self) {
        self.until(|it| it["params"]["update"]["sessionUpdate"] == "agent_message_chunk");
    }

    fn chunks(&self, kind: &str) -> String {
        let updates = self
            .heard
            .iter()
            .map(|it| &it["params"]["update"])
            .filter(|it| it["sessionUpdate"] == kind);
        updates.map(|it| it["content"]["text"].as_str().unwrap_or("<file>")).collect()
    }

    /// Gives its session.
    fn quit(mut self) -> Value {
        drop(self.agent.child.stdin.take());
        assert!(self.agent.child.wait().unwrap().success());
        for (name, messages) in [("editor.jsonl", &self.sent), ("agent.jsonl", &self.heard)] {
            self.sandbox
                .write(name, messages.iter().map(|it| it.to_string() + "\n").collect::<String>());
        }
        assert_eq!(checked(self.sandbox), self.sent.len() + self.heard.len());
        self.session
    }
}

fn checked(sandbox: &Sandbox) -> usize {
    sandbox.write("schema.mjs", include_str!("schema.mjs"));
    sandbox.sh("node schema.mjs").trim().parse().unwrap()
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn acpx_has_a_command_approved_and_the_pages_line_prints_a_reply() {
    let sandbox = sandbox();
    sandbox.server.push(running("touch made"));
    sandbox.server.push(Reply::text(["Made."]));
    sandbox.write("agent.sh", "tee editor.jsonl | turnkeep acp | tee agent.jsonl");
    assert_eq!(
        sandbox.sh("acpx --agent 'sh agent.sh' --approve-all --format quiet exec go"),
        "Made.\n"
    );
    assert!(sandbox.folder.join("made").exists() && checked(&sandbox) >= 10);
    assert!(sandbox.sh(pasted(DOCS, "sh")).contains("demo"));
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn a_conversation_begins_in_an_editor_is_watched_over_sse_and_is_approved_over_the_websocket() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut editor = Editor::start(&sandbox, &[]);
    let id = editor.open("session/new", json!([]))["sessionId"].as_str().unwrap().to_owned();
    let mut page = Curl::start(&sandbox, &gateway, &format!("/sessions/{id}/events"), &[]);
    page.until("session.snapshot");
    sandbox.server.push(running("touch made"));
    sandbox.server.push(Reply::text(["Made."]));
    let prompt = editor.prompt("go");
    let asked = editor.until(|it| it["method"] == "session/request_permission");
    let approval = page.until("approval.request").pop().unwrap().1["payload"]["approval_id"].take();
    gateway.join(&id).call("approval.respond", json!({"approval_id": approval, "choice": "once"}));

    assert_eq!(
        editor.until(|it| it["method"] == "$/cancel_request")["params"]["requestId"],
        asked["id"]
    );
    assert_eq!(editor.answer(prompt)["stopReason"], "end_turn");
    assert_eq!(editor.chunks("agent_message_chunk"), "Made.");
    assert!(
        json!(page.until("turn.complete")).to_string().contains("Made.")
            && sandbox.folder.join("made").exists()
    );
    editor.quit();
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn a_turn_outlives_the_editor_and_the_gateway() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut editor = Editor::start(&sandbox, &[]);
    editor.open("session/new", json!([]));
    let (_cut, gate) = (hold_next_reply(&sandbox), turnkeep_testkit::openai::Gate::new());
    sandbox.server.push(Reply::text([" on"]));
    sandbox.server.push(Reply::stream().delta("Again").wait(&gate).delta(" alone").finish());
    let prompt = editor.prompt("one");
    editor.until_reply();
    let gateway = restart(&sandbox, gateway);
    assert_eq!(editor.answer(prompt)["stopReason"], "end_turn");
    assert_eq!(editor.chunks("agent_message_chunk"), "Working on");
    editor.prompt("two");
    editor.until_reply();
    let session = editor.quit();
    let mut watcher = gateway.join(session.as_str().unwrap());
    gate.open();
    watcher.peer.until("turn.complete");

    let mut editor = Editor::start(&sandbox, &[]);
    assert_eq!(
        each(&editor.call("session/list", json!({"cwd": sandbox.folder}))["sessions"], "sessionId"),
        [session.as_str().unwrap()]
    );
    editor.session = session;
    editor.open("session/load", json!([]));
    assert_eq!(
        [editor.chunks("user_message_chunk"), editor.chunks("agent_message_chunk")],
        ["onetwo", "Working onAgain alone"]
    );
    editor.quit();
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn an_editor_brings_images_servers_and_a_model_and_can_cancel() {
    let sandbox = sandbox();
    sandbox.server.set_models(["small", "large"]);
    let mut editor = Editor::start(&sandbox, &[]);
    let server = crate::mcp::scripted_server(&sandbox, &[]);
    let env = [json!({"name": "CALLS", "value": server["env"]["CALLS"]})];
    let servers =
        json!([{"name": "the shop", "command": "node", "args": server["args"], "env": env}]);
    assert!(
        each(&editor.open("session/new", servers)["configOptions"][0]["options"], "value")
            .contains(&"large".into())
    );
    editor.call("session/set_config_option", json!({"configId": "model", "value": "large"}));
    sandbox.server.push(calling("the_shop__echo", json!({"say": "hi"})));
    sandbox.server.push(Reply::text(["Seen."]));
    let image =
        json!({"type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(png(1))});
    let file = json!({"type": "resource", "resource": {"uri": "file:///a.txt", "text": "plums"}});
    let prompt = editor.send("session/prompt", json!({"prompt": [image, file]}));
    let asked = editor.until(|it| it["method"] == "session/request_permission");
    editor.write(json!({"id": asked["id"], "result": {"outcome": {"outcome": "selected", "optionId": asked["params"]["options"][0]["optionId"]}}}));
    assert_eq!(editor.answer(prompt)["stopReason"], "end_turn");
    let request = sandbox.server.requests()[0].json().to_string();
    assert!(
        ["data:image/png", "plums", r#""model":"large""#].iter().all(|it| request.contains(it)),
        "{request}"
    );
    assert_eq!(crate::mcp::calls(&sandbox).len(), 1);

    let _gate = hold_next_reply(&sandbox);
    let prompt = editor.prompt("long");
    editor.until_reply();
    editor.write(json!({"method": "session/cancel", "params": {"sessionId": editor.session}}));
    assert_eq!(editor.answer(prompt)["stopReason"], "cancelled");
    sandbox.server.push(Reply::error(401, "{}"));
    let prompt = editor.prompt("refused");
    assert_eq!(editor.answer(prompt)["data"]["reason"], "auth");
    editor.call("session/close", json!({}));
    editor.open("session/resume", json!([]));
    assert_eq!(editor.chunks("user_message_chunk"), "");
    editor.open("session/load", json!([]));
    assert_eq!(editor.chunks("user_message_chunk"), "<file><file>file:///a.txtlong");
    editor.quit();
}

#[test]
#[ignore = "needs Node.js: cargo xtask real clients"]
fn it_stands_in_front_of_another_agent() {
    let sandbox = sandbox();
    let mut editor = Editor::start(
        &sandbox,
        &[
            "--provider",
            "acp",
            "--provider-command",
            "env TURNKEEP_HOME=inner turnkeep acp --provider demo",
        ],
    );
    editor.open("session/new", json!([]));
    let prompt = editor.prompt("hello");
    assert_eq!(editor.answer(prompt), json!({"stopReason": "end_turn"}));
    assert!(editor.chunks("agent_message_chunk").contains("demo"));
    editor.quit();
}
