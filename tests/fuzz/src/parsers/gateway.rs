//! A client's requests: lines, JSON-RPC envelopes, parameters and page cursors.
//!
//! The host has no terminal and stores nothing on disk, so no input can do harm.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use turnkeep::adapters::memory::{MemoryHistory, MemoryJournal};
use turnkeep::{AgentLoop, Gateway, History, Host, NewSession};
use turnkeep_ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output};

use crate::pieces::{self, Trickle};
use crate::{Parser, expand, has, paused_runtime};

pub const PARSER: Parser = Parser {
    name: "gateway",
    check,
    seeds,
    words: "<session>|<private>|\"id\":|\"profile\":\"a\",|\"fence\":1,|\"mode\":\"interrupt\",|\r\n|\
        \"cursor\":|\"page\":|\"offset\":1,|, expected |\\u0000|\\ud800|1e999|ffffffffffffffff",
};

/// Each is a method and its parameters, with `@` for the session.
const CALLS: [&str; 5] = [
    r#"session.create {"request_id":"r","source":"a","model":"m","toolsets":[],"title":"t"}
session.resume {@,"cursor":"1.1.0.0"}
prompt.submit {@,"text":"<private>","input_id":"a","mode":"queue"}
session.interrupt {@,"turn_id":"a","fence":1}
session.messages {@,"limit":1,"page":"row_9"}
session.list {"limit":1,"page":"ff.a"}"#,
    r#"prompt.submit {@,"text":"b","input_id":"b"}
prompt.cancel {@,"input_id":"b"}
prompt.resolve {@,"input_id":"b","action":"resend"}
approval.respond {@,"approval_id":"a","answers":{"q":["<private>"]}}
session.update {@,"title":"t","model":"m"}
session.compact {@}
session.delete {@}"#,
    r#"prompt.btw {@,"text":"<private>","request_id":"r"}
prompt.background {@,"text":"b"}
preview.restart {@,"url":"u","context":"c"}
task.cancel {@,"task_id":"btw_2"}
session.detach {@}
model.list {}"#,
    r#"shell.run {@,"command":"<private>","pty":true}
execution.observe {@,"items":[{"execution_id":"e","source":"screen","page_bytes":4}]}
execution.read {@,"execution_id":"e","cursor":"1.0.0"}
execution.changes {@,"cursor":"1.0.0","execution_ids":["e"]}
execution.kill {@,"execution_id":"e"}
session.snapshot {@}"#,
    r#"session.create {"history":[{"role":"user","text":"<private>"}],"client_tools":[{"name":"t"}],"params":{"top_p":1}}
prompt.submit {@,"input_id":"a","attachments":[{"data":"YQ==","name":"n"}]}
session.timeline {@,"turn_id":"a"}
session.fork {@,"before_turn":"a","request_id":"f"}
session.equip {@,"client_tools":[{"name":"t","parameters":{}}]}
tool.respond {@,"call_key":"k","result":1}
session.list {"search":"a b"}"#,
];

const ERRORS: &str = "invalid_params unknown_method profile_mismatch not_found operation_conflict \
    stale_fence session_busy session_locked queue_full too_large invalid_cursor";

fn seeds() -> Vec<String> {
    let request = |(id, call): (usize, &str)| {
        let (method, params) = call.split_once(' ').unwrap();
        let params = params.replace('@', r#""session_id":"<session>""#);
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#) + "\n"
    };
    CALLS.map(|calls| calls.lines().enumerate().map(request).collect()).into()
}

fn check(input: &[u8]) {
    let (sent, received) = paused_runtime().block_on(serve(input));
    let mut answered = Vec::new();
    for line in received.lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        assert_eq!(message["jsonrpc"], "2.0");
        let kinds = ["method", "result", "error"].map(|key| message.get(key));
        assert_eq!(kinds.iter().flatten().count(), 1, "{line}");
        answered.extend(message.get("id").map(Value::to_string));
        if let Some(error) = message.get("error") {
            let is_stable = ERRORS.split(' ').any(|word| error["message"] == word);
            assert!(is_stable && error["code"].is_i64(), "{error}");
            // An error may name a folder, or an id that is short enough to be one.
            let is_quoted = error.to_string().contains("my diary") && !has(input, "diary");
            assert!(!is_quoted || has(input, "cwd"), "{error}");
        }
    }
    let owed = sent.split(|&byte| byte == b'\n').filter_map(answer_id);
    // Read back as the answers were, since that can change the last digit of a fraction.
    let reread = |id: Value| serde_json::from_str::<Value>(&id.to_string()).unwrap().to_string();
    let mut owed: Vec<String> = owed.map(reread).collect();
    owed.sort();
    answered.sort();
    assert_eq!(answered, owed, "each request gets one answer");
}

/// The id that the answer to `line` has, unless it gets none.
fn answer_id(line: &[u8]) -> Option<Value> {
    if line.trim_ascii().is_empty() {
        return None;
    }
    let message: Value = serde_json::from_slice(line).unwrap_or_default();
    match message.get("id") {
        None if message["jsonrpc"] == "2.0" && message["method"].is_string() => None,
        Some(id) if id.is_number() || id.is_string() => Some(id.clone()),
        _ => Some(Value::Null),
    }
}

/// What was sent for `input`, and what came back.
async fn serve(input: &[u8]) -> (Vec<u8>, String) {
    let provider = Arc::new(AgentLoop::new("terse", Terse));
    let history = History::new(Arc::new(MemoryHistory::new()));
    let host = Host::builder(provider, Arc::new(MemoryJournal::new())).history(history).build();
    let new = NewSession::new().request_id("first".parse().unwrap());
    let (session, _) = host.create_session(new).await.unwrap();
    let sent = expand(input, "<session>", session.session_id.as_str(), usize::MAX);
    let sent = expand(&sent, "<private>", &"my diary ".repeat(60), usize::MAX);

    let (gateway, mut received) = (Gateway::builder(host).build(), Vec::new());
    gateway.serve_lines(Trickle::new(&pieces::split(&sent)), &mut received).await.unwrap();
    gateway.shutdown().await;
    (sent, String::from_utf8(received).unwrap())
}

pub struct Terse;

#[async_trait]
impl Model for Terse {
    async fn generate(&self, _: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        output.send(ModelEvent::Text("ok".into())).await;
        Ok(())
    }
}
