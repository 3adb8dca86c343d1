//! The client in `docs/gateway.md`, run as the page has it.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use crate::support::sandbox::{PROGRAM, Sandbox};

const MANUAL: &str = include_str!("../../../../docs/gateway.md");

#[test]
fn the_sample_client_builds_the_transcript_that_is_stored() {
    let Some(python) = python() else { return };
    let (_, rest) = MANUAL.split_once("```python\n").unwrap();
    let (client, _) = rest.split_once("```").unwrap();
    let sandbox = Sandbox::new();
    let call = json!({"command": "echo oolong"});
    sandbox.server.push(Reply::stream().reasoning("Look").function_call("terminal", call).finish());
    sandbox.server.push(Reply::text(["It is ", "oolong 🍵"]));

    let args = ["-c", client, "Which tea?", PROGRAM, "serve", "--stdio"];
    let mut running = sandbox.watch(sandbox.command(&python, &args));
    running.child.stdin.take().unwrap().write_all(b"y\n").unwrap();
    let ran = running.finish().ok();

    let rows: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(rows, sandbox.snapshot()["messages"]);
    let kinds: Vec<&Value> = rows.as_array().unwrap().iter().map(|row| &row["kind"]).collect();
    assert_eq!(kinds, ["user", "reasoning", "tool", "assistant"]);
    assert!(rows[2]["execution_id"].is_string(), "the approved command did not run: {rows}");
    assert_eq!(rows[3]["text"], "It is oolong 🍵");
}

/// The interpreter itself, since a version manager's shim needs the user's environment.
fn python() -> Option<String> {
    let found = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    if let Some(found) = found.ok().filter(|found| found.status.success()) {
        return Some(String::from_utf8(found.stdout).unwrap().trim().to_owned());
    }
    crate::support::skip("python3 is not installed");
    None
}
