//! An editor's requests to `turnkeep acp`. They are only read, since one can name a program to start.

use serde_json::Value;
use turnkeep::cli::parsers::acp_refusal;

use crate::{PRIVATE, Parser, with_private};

pub const PARSER: Parser = Parser {
    name: "acp",
    check,
    seeds: || REQUESTS.lines().map(|it| format!(r#"{{"jsonrpc":"2.0","id":1,{it}}}"#)).collect(),
    words: "\"§\"|session/load|session/resume|session/close|initialize|audio|null|\\ud800|iVBORw0KGgo=|JVBERi0=|\\u0000",
};

const REQUESTS: &str = r#""method":"session/new","params":{"cwd":"/a","mcpServers":[{"name":"a","command":"b","args":["§"],"env":[{"name":"A","value":"§"}]},{"name":"b","url":"§","headers":[]}]}
"method":"session/prompt","params":{"sessionId":"a","prompt":[{"type":"text","text":"§"},{"type":"resource_link","uri":"file:///a"},{"type":"resource","resource":{"uri":"file:///b","text":"§"}}]}
"method":"session/prompt","params":{"sessionId":"a","prompt":[{"type":"image","data":"R0lGODlhAQABAAAAACw="},{"type":"resource","resource":{"uri":"b","blob":"YQ=="}}]}
"method":"session/list","params":{"cwd":"/a","cursor":"§"}
"method":"session/set_config_option","params":{"sessionId":"a","configId":"model","value":"§"}
"method":"session/cancel","params":{"sessionId":"a"}"#;

fn check(input: &[u8]) {
    let Some(refusal) = acp_refusal(&with_private(input)) else { return };
    let refusal: Value = serde_json::from_str(&refusal).unwrap();
    // The answer to a bad envelope has the error inside it.
    let error = refusal.get("error").unwrap_or(&refusal);
    let is_the_editors_fault = matches!(error["code"].as_i64(), Some(-32700 | -32602..=-32600));
    assert!(is_the_editors_fault && error["message"].is_string(), "{refusal}");
    assert!(!error.to_string().contains(PRIVATE), "{refusal}");
}

#[test]
fn every_seeded_request_is_read() {
    for seed in (PARSER.seeds)() {
        assert_eq!(acp_refusal(seed.as_bytes()), None);
    }
}
