//! What an agent's program prints: JSON-RPC lines, and the Codex or ACP messages in them.

use std::future::pending;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use camino::Utf8Path;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use turnkeep::adapters::{acp::AcpProvider, codex::CodexProvider};
use turnkeep_ports::process::{Launched, Launcher, Process};
use turnkeep_ports::provider::{Outgoing, Provider, Report, Reporter, Setup};
use turnkeep_ports::{FailureReason, ProviderError};

use crate::pieces::{self, Trickle};
use crate::{Parser, has, paused_runtime};

pub const PARSER: Parser = Parser {
    name: "rpc",
    check,
    seeds: || {
        let codex = [CODEX_TURN, CODEX_TOOLS].map(|rest| format!("{CODEX_START}{rest}"));
        codex.into_iter().chain([ACP.to_owned()]).collect()
    },
    words: "\"id\":|\"method\":|\"params\":|\"result\":|\"error\":|\"jsonrpc\"|\r\n|failed|interrupted|\
        fileChange|mcpToolCall|webSearch|reasoning|contextCompaction|turn/plan/updated|\
        item/fileChange/requestApproval|serverRequest/resolved|agent_thought_chunk|cancelled|\
        config_option_update|resource_link|max_tokens",
};

const CODEX_START: &str = r#"{"id":1,"result":{}}
{"id":2,"result":{"requiresOpenaiAuth":false}}
{"id":3,"result":{"thread":{"id":"t"}}}
{"id":4,"result":{"turn":{"id":"u"}}}
{"method":"turn/started","params":{"threadId":"t","turn":{"id":"u"}}}
"#;

const CODEX_TURN: &str = r#"{"method":"item/completed","params":{"item":{"type":"userMessage","id":"i","clientId":"in"}}}
{"method":"item/agentMessage/delta","params":{"turnId":"u","itemId":"m","delta":"é"}}
{"method":"item/reasoning/summaryTextDelta","params":{"itemId":"r","summaryIndex":1,"delta":"a"}}
{"method":"thread/tokenUsage/updated","params":{"tokenUsage":{"total":{"inputTokens":9},"last":{"outputTokens":2}}}}
{"method":"error","params":{"willRetry":true,"error":{"message":"{\"error\":{\"code\":429}}","codexErrorInfo":{"httpConnectionFailed":{"httpStatusCode":500}}}}}
{"method":"turn/completed","params":{"turn":{"id":"u","status":"completed","items":[{"type":"agentMessage","id":"m","text":"é!"}]}}}
"#;

const CODEX_TOOLS: &str = r#"{"method":"item/started","params":{"item":{"type":"commandExecution","id":"c","command":"ls","cwd":"/"}}}
{"id":0,"method":"item/commandExecution/requestApproval","params":{"itemId":"c","command":"ls"}}
{"id":"q","method":"item/tool/requestUserInput","params":{"questions":[{"id":"a","question":"?","options":[{"label":"b"}]}]}}
{"method":"item/commandExecution/outputDelta","params":{"itemId":"c","delta":"a"}}
{"method":"item/completed","params":{"item":{"type":"commandExecution","id":"c","status":"completed","exitCode":1,"aggregatedOutput":"a"}}}
{"method":"item/started","params":{"item":{"type":"fileChange","id":"f","changes":[{"path":"a","kind":{"type":"add"},"diff":"+"}]}}}
{"id":7,"method":"unheard/of"}
"#;

const ACP: &str = r#"{"id":1,"result":{"protocolVersion":1}}
starting up
{"id":2,"result":{"sessionId":"s","configOptions":[{"id":"model","currentValue":"m","options":[{"value":"m"}]}]}}
{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"é"}}}}
{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"plan","entries":[{"content":"a","status":"completed"}]}}}
{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":"c","kind":"execute","status":"pending","rawInput":{"command":"ls"}}}}
{"id":0,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"c"},"options":[{"optionId":"y","kind":"allow_once"}]}}
{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"completed","content":[{"type":"diff","path":"a","oldText":"a","newText":"b"}]}}}
{"id":3,"result":{"stopReason":"end_turn","usage":{"inputTokens":9}}}
"#;

fn check(printed: &[u8]) {
    let is_acp = has(printed, "protocolVersion");
    let (whole, written) = converse(is_acp, &[printed]);
    let (split, _) = converse(is_acp, &pieces::split(printed));
    assert_eq!(format!("{split:?}"), format!("{whole:?}"), "in pieces");

    let written: Vec<Value> = written.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert!(written.iter().all(|message| message["jsonrpc"] == "2.0"));
    let Ok(reports) = whole else { return };
    let Some((Report::Exited(exit), earlier)) = reports.split_last() else {
        panic!("the exit is not reported last")
    };
    assert!(!earlier.iter().any(|report| matches!(report, Report::Exited(_))));
    if exit.reason() != FailureReason::Protocol {
        let asked = earlier.iter().filter(|report| matches!(report, Report::Asked(..))).count();
        let answered = written.iter().filter(|message| message.get("method").is_none()).count();
        assert!(asked + answered >= requests_in(printed), "a request was left hanging");
    }
}

fn requests_in(printed: &[u8]) -> usize {
    let lines = printed.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n"));
    let messages = lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    messages.filter(|message| message["method"].is_string() && !message["id"].is_null()).count()
}

/// What the adapter reports of an agent that is sent one message, and what it writes to that agent.
fn converse(is_acp: bool, pieces: &[&[u8]]) -> (Result<Vec<Report>, FailureReason>, String) {
    let (stdin, mut heard) = tokio::io::duplex(usize::MAX);
    let agent =
        Agent(Mutex::new(Some(Launched::new(stdin, Trickle::new(pieces), Life::default()))));
    let provider: Box<dyn Provider> = if is_acp {
        Box::new(AcpProvider::with_launcher(agent))
    } else {
        Box::new(CodexProvider::with_launcher(agent))
    };
    paused_runtime().block_on(async {
        let reports = reports_of(&*provider).await.map_err(|error| error.reason());
        let mut written = String::new();
        heard.read_to_string(&mut written).await.unwrap();
        (reports, written)
    })
}

async fn reports_of(provider: &dyn Provider) -> Result<Vec<Report>, ProviderError> {
    let (reporter, mut reports) = Reporter::channel();
    let connected =
        provider.connect(Setup::new("a".parse().unwrap(), "/".into()), reporter).await?;
    connected.connection.start(Outgoing::new("in".parse().unwrap(), "hello")).await;
    let mut all = Vec::new();
    while let Some(report) = reports.next().await {
        all.push(report);
    }
    Ok(all)
}

struct Agent(Mutex<Option<Launched>>);

#[async_trait]
impl Launcher for Agent {
    async fn launch(&self, _: &Utf8Path) -> Result<Launched, ProviderError> {
        Ok(self.0.lock().unwrap().take().expect("a new session needs one launch"))
    }
}

#[derive(Default)]
struct Life {
    is_over: AtomicBool,
}

#[async_trait]
impl Process for Life {
    fn kill(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }

    async fn exited(&self) -> String {
        if self.is_over.load(Ordering::Relaxed) { "a kill".into() } else { pending().await }
    }
}
