//! The steps of the agent's script.

use serde_json::{Value, json};

pub fn update(kind: &str, mut fields: Value) -> Value {
    fields["sessionUpdate"] = json!(kind);
    json!({"update": fields})
}

pub fn chunk(kind: &str, text: &str) -> Value {
    update(kind, json!({"content": {"type": "text", "text": text}}))
}

pub fn say(text: &str) -> Value {
    chunk("agent_message_chunk", text)
}

pub fn await_cancel() -> Value {
    json!({"wait": "cancel"})
}

pub fn fail(code: i32, message: &str) -> Value {
    json!({"fail": {"code": code, "message": message}})
}

/// The tool call `id`, which runs a command.
pub fn command(id: &str, input: Value) -> Value {
    json!({"toolCallId": id, "title": "Shell", "kind": "execute", "rawInput": input})
}

/// The call `id` has this status, and all of this output so far.
pub fn progress(id: &str, status: &str, output: &str) -> Value {
    let content = json!([{"type": "content", "content": {"type": "text", "text": output}}]);
    update("tool_call_update", json!({"toolCallId": id, "status": status, "content": content}))
}
