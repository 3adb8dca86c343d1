//! MCP servers through the program: real ones, a scripted one, and the conformance suite.

mod config;
mod real;

use serde_json::{Value, json};

use crate::support::sandbox::Sandbox;

/// Writes the scripted server into the sandbox, and gives its entry. It needs Node.js and no package.
pub fn scripted_server(sandbox: &Sandbox, args: &[&str]) -> Value {
    let script = sandbox.root.join("server.mjs");
    std::fs::write(&script, include_str!("server.mjs")).unwrap();
    let args = [&[script.as_str()], args].concat();
    json!({"command": "node", "args": args, "env": {"CALLS": sandbox.root.join("calls")}})
}

/// Writes `servers` as the file that these flags name.
pub fn flags_for(sandbox: &Sandbox, servers: Value) -> [&'static str; 2] {
    sandbox.write("servers.json", json!({"mcpServers": servers}).to_string());
    ["--mcp-config", "servers.json"]
}

/// The calls that the scripted server has had.
pub fn calls(sandbox: &Sandbox) -> Vec<Value> {
    let lines = std::fs::read_to_string(sandbox.root.join("calls")).unwrap_or_default();
    lines.lines().map(|line| line.parse().unwrap()).collect()
}
