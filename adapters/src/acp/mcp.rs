//! The host's MCP servers, as an agent is told of them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use turnkeep_ports::mcp::{McpServer, McpTransport};

/// The field `mcpServers`, and a notice for each server that the agent cannot reach.
pub(super) fn passed_on(servers: &[McpServer], capabilities: &Value) -> (Value, Vec<String>) {
    let (mut passed, mut notices) = (Vec::new(), Vec::new());
    for McpServer { name, transport, .. } in servers {
        match transport {
            McpTransport::Stdio { command, args, env } => {
                passed.push(
                    json!({"name": name, "command": command, "args": args, "env": pairs(env)}),
                );
            }
            McpTransport::Http { url, headers }
                if capabilities["mcpCapabilities"]["http"] == true =>
            {
                passed.push(
                    json!({"type": "http", "name": name, "url": url, "headers": pairs(headers)}),
                );
            }
            McpTransport::Http { .. } => {
                notices
                    .push(format!("The agent takes no MCP server over HTTP, so it lacks `{name}`"));
            }
        }
    }
    (passed.into(), notices)
}

fn pairs(fields: &BTreeMap<String, String>) -> Value {
    fields.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}
