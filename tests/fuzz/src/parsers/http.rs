//! Requests of the AI SDK and of AG-UI. Each line is a method, a path and a body, for one gateway.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::Request;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use serde_json::Value;
use turnkeep::adapters::memory::MemoryJournal;
use turnkeep::{AgentLoop, Gateway, Host};

use super::gateway::Terse;
use crate::{Parser, paused_runtime};

pub const PARSER: Parser = Parser {
    name: "http",
    check,
    seeds: || CHATS.map(String::from).into(),
    words: "\"trigger\":\"regenerate-message\",|\"messageId\":\"m\",|\"profile\":\"a\",|assistant|user|null|\
        output-error|output-denied|cancelled|\\ud800|/stream|/messages|/stop|DELETE|%00",
};

const CHATS: [&str; 2] = [
    r#"POST /ai-sdk/chat {"id":"c","tools":{"t":{"inputSchema":{}}},"messages":[{"id":"m","role":"user","parts":[{"type":"text","text":"a"},{"type":"file","url":"data:text/plain;base64,YQ=="}]}]}
POST /ai-sdk/chat {"id":"c","messages":[{"id":"reply-m","role":"assistant","parts":[{"type":"text","text":"o"},{"toolCallId":"row_1","state":"approval-responded","approval":{"id":"a","approved":true}}]}]}
POST /ai-sdk/chat {"id":"c","messageId":"m","message":{"id":"m","role":"user","parts":[{"type":"text","text":"b"}]}}
GET /ai-sdk/chat/c/messages
GET /ai-sdk/chat/c/stream
DELETE /ai-sdk/chat/c"#,
    r#"POST /ag-ui {"threadId":"t","runId":"r","tools":[{"name":"t"}],"messages":[{"id":"m","role":"user","content":[{"text":"a"},{"source":{"type":"data","value":"YQ=="}}]}]}
POST /ag-ui {"threadId":"t","runId":"r","resume":[{"interruptId":"a","status":"resolved","payload":true}],"messages":[{"id":"m","role":"user"},{"id":"row_7","role":"assistant","content":"o","toolCalls":[{"id":"c"}]},{"id":"x","role":"tool","toolCallId":"c"}]}
POST /ag-ui/t/stop"#,
];

fn check(input: &[u8]) {
    paused_runtime().block_on(async {
        let host =
            Host::builder(Arc::new(AgentLoop::new("terse", Terse)), Arc::new(MemoryJournal::new()));
        let gateway = Gateway::builder(host.build()).token("t").build();
        let service = TowerToHyperService::new(gateway.router::<()>());
        for line in input.split(|&byte| byte == b'\n') {
            let mut words = line.splitn(3, |&byte| byte == b' ');
            let [method, path, body] = [(); 3].map(|()| words.next().unwrap_or_default());
            let request =
                Request::builder().method(method).uri(path).header("authorization", "Bearer t");
            // A watcher's stream has no end.
            let Some(request) = request
                .body(Body::from(body.to_vec()))
                .ok()
                .filter(|it| !it.uri().path().contains("events"))
            else {
                continue;
            };
            let response = service.call(request).await.unwrap();
            let is_stream =
                response.headers().get("content-type").is_some_and(|it| it == "text/event-stream");
            assert!(!response.status().is_server_error(), "{response:?}");
            let body = tokio::time::timeout(
                Duration::from_hours(1),
                to_bytes(response.into_body(), usize::MAX),
            );
            let body = body.await.expect("a reply ends").unwrap();
            if is_stream {
                check_stream(str::from_utf8(&body).unwrap());
            }
        }
        gateway.shutdown().await;
    });
}

fn check_stream(text: &str) {
    let data =
        text.lines().filter_map(|line| line.strip_prefix("data: ")).filter(|it| *it != "[DONE]");
    let kinds: Vec<Value> =
        data.map(|it| serde_json::from_str::<Value>(it).unwrap()["type"].take()).collect();
    let is_end = |kind: &&Value| {
        ["finish", "abort", "error", "RUN_FINISHED", "RUN_ERROR"].iter().any(|end| *kind == end)
    };
    assert!(kinds[0] == "start" || kinds[0] == "RUN_STARTED", "{text}");
    assert!(
        kinds.iter().filter(is_end).count() == 1 && kinds.last().is_some_and(|it| is_end(&it)),
        "{text}"
    );
}
