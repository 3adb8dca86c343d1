//! Loads the answers in `fixtures/openai`, ready to be pushed to a scripted server.

use serde_json::Value;
use turnkeep_ports::FailureReason;
use turnkeep_testkit::openai::Reply;

/// One answer, and what a client should make of it.
pub struct Case {
    pub name: String,
    pub reply: Reply,
    pub expect: Expect,
}

/// A `None` is not asserted, except that a case with no `failure_reason` succeeds.
pub struct Expect {
    pub text: Option<String>,
    pub reasoning: Option<String>,
    /// The name and arguments of each call that may run.
    pub tool_calls: Option<Vec<(String, Value)>>,
    pub failure_reason: Option<FailureReason>,
    /// Whether the host sends the same request again by itself.
    pub retry: Option<bool>,
}

/// Stands for the prompt in answers that quote it.
pub const PROMPT_CANARY: &str = "PROMPT-CANARY-plum-orchard";

/// Every case in `wire-cases.json`.
pub fn all() -> Vec<Case> {
    let cases: Vec<Value> = serde_json::from_slice(&fixture("wire-cases.json")).unwrap();
    assert!(!cases.is_empty());
    cases.iter().map(case).collect()
}

/// The body that llama.cpp sent in the named capture, under `status`.
pub fn capture(name: &str, status: u16) -> Reply {
    Reply::raw(status, [fixture(&format!("llama.cpp/{name}.body"))])
}

/// The names of all captures, sorted.
pub fn capture_names() -> Vec<String> {
    let files = std::fs::read_dir(format!("{FIXTURES}/llama.cpp")).unwrap();
    let name =
        |file: std::fs::DirEntry| file.file_name().into_string().unwrap().replace(".body", "");
    let mut names: Vec<String> = files.map(Result::unwrap).map(name).collect();
    names.sort();
    names
}

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/openai");

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{FIXTURES}/{name}")).unwrap()
}

fn case(json: &Value) -> Case {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let status = json["status"].as_u64().unwrap().try_into().unwrap();
    let mut reply = Reply::raw(status, json["chunks"].as_array().unwrap().iter().map(bytes));
    for (name, value) in json["headers"].as_object().unwrap() {
        reply = reply.header(name, value.as_str().unwrap());
    }
    let call = |call: &Value| (text(&call["name"]).unwrap(), call["arguments"].clone());
    let expect = &json["expect"];
    let expect = Expect {
        text: text(&expect["text"]),
        reasoning: text(&expect["reasoning"]),
        tool_calls: expect["tool_calls"].as_array().map(|calls| calls.iter().map(call).collect()),
        failure_reason: serde_json::from_value(expect["failure_reason"].clone()).unwrap(),
        retry: expect["retry"].as_bool(),
    };
    Case { name: text(&json["name"]).unwrap(), reply, expect }
}

fn bytes(chunk: &Value) -> Vec<u8> {
    let Some(hex) = chunk["hex"].as_str() else { return chunk.as_str().unwrap().into() };
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}
