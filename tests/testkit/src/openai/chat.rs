//! The Chat Completions API: which requests it takes, and how it words a reply.

use serde_json::{Value, json};

use super::Request;
use super::reply::{Call, CallKind, Step};
use super::request::text_of;
use super::response::Format;

/// Refuses what a strict server or chat template refuses.
pub(super) fn check(request: &Request) -> Result<(), String> {
    let body = request.json();
    if body["model"].as_str().is_none_or(str::is_empty) {
        return Err("'model' is required".into());
    }
    let Some(messages @ [.., last]) = body["messages"].as_array().map(Vec::as_slice) else {
        return Err("'messages' is required".into());
    };
    if let Some(name) = null_field(body) {
        return Err(format!("'{name}' must not be null"));
    }
    let mut previous = "";
    for (index, message) in messages.iter().enumerate() {
        let role = message["role"].as_str().unwrap_or_default();
        if role == previous && matches!(role, "user" | "assistant") {
            return Err(format!("messages[{index}] is a second {role} message in a row"));
        }
        let blank = text_of(&message["content"]).trim().is_empty();
        if role == "assistant" && blank && message["tool_calls"][0].is_null() {
            return Err(format!("messages[{index}] is an empty assistant message"));
        }
        previous = role;
    }
    if last["role"] == "assistant" {
        return Err("the last message must not be from the assistant".into());
    }
    Ok(())
}

/// The chunks of one streamed completion.
pub(super) struct Chunks {
    /// The request's number, which keeps call ids apart within a conversation.
    number: usize,
    messages: usize,
    deltas: usize,
    calls: usize,
}

impl Chunks {
    pub(super) fn answering(request: &Request, number: usize) -> Self {
        let messages = request.json()["messages"].as_array().map_or(0, Vec::len);
        Self { number, messages, deltas: 0, calls: 0 }
    }

    fn delta(&mut self, field: &str, quoted: &str, out: &mut String) {
        self.deltas += 1;
        for piece in [HEAD, CHOICE, field, quoted, "},\"finish_reason\":null}]}\n\n"] {
            out.push_str(piece);
        }
    }

    fn call(&mut self, call: &Call, out: &mut String) {
        let (kind, field) = match call.kind {
            CallKind::Function => ("function", "arguments"),
            CallKind::Custom => ("custom", "input"),
        };
        let calls = json!([{
            "index": self.calls,
            "id": format!("call_{}_{}", self.number, self.calls),
            "type": kind,
            kind: { "name": call.name, field: call.input },
        }]);
        self.calls += 1;
        self.delta("\"tool_calls\":", &calls.to_string(), out);
    }

    fn finish(&self, out: &mut String) {
        let usage = json!({
            "prompt_tokens": self.messages,
            "completion_tokens": self.deltas,
            "total_tokens": self.messages + self.deltas,
        });
        let reason = if self.calls == 0 { "stop" } else { "tool_calls" };
        out.extend([HEAD, CHOICE, "},\"finish_reason\":\"", reason, "\"}]}\n\n"]);
        out.extend([HEAD, "],\"usage\":", &usage.to_string(), "}\n\ndata: [DONE]\n\n"]);
    }
}

impl Format for Chunks {
    fn write(&mut self, step: &Step, out: &mut String) {
        match step {
            Step::Start => out.extend([HEAD, CHOICE, "\"role\":\"assistant\"}}]}\n\n"]),
            Step::Text(text) => self.delta("\"content\":", &text.quoted, out),
            Step::Reasoning(text) => self.delta("\"reasoning_content\":", &text.quoted, out),
            Step::Call(call) => self.call(call, out),
            Step::Finish => self.finish(out),
            Step::Wait(_) | Step::Raw(_) => {}
        }
    }
}

const HEAD: &str = concat!(
    r#"data: {"id":"chatcmpl-scripted","object":"chat.completion.chunk","created":1,"#,
    r#""model":"scripted","choices":["#,
);
const CHOICE: &str = r#"{"index":0,"delta":{"#;

fn null_field(value: &Value) -> Option<&str> {
    match value {
        Value::Array(items) => items.iter().find_map(null_field),
        Value::Object(fields) => fields.iter().find_map(|(name, value)| {
            if value.is_null() { Some(name.as_str()) } else { null_field(value) }
        }),
        _ => None,
    }
}
