//! JSON-RPC's envelopes.

use serde::Serialize;
use serde_json::{Map, Value};
use turnkeep_domain::surrogates::mend;

use super::fault::Fault;

pub struct RpcRequest {
    /// A notification has none, and gets no answer.
    pub id: Option<Value>,
    pub method: String,
    pub params: Value,
}

impl RpcRequest {
    /// Reads a request, or gives the message that refuses it.
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let invalid = |id: &Value, detail| refusal(id, &Fault::invalid_request(detail));
        let parsed = serde_json::from_slice(text).or_else(|error| match str::from_utf8(text) {
            Ok(text) => serde_json::from_str(&mend(text)),
            Err(_) => Err(error),
        });
        // A syntax error names a place and quotes nothing, and the parser bounds the nesting.
        let mut fields: Map<String, Value> = match parsed {
            Ok(Value::Object(fields)) => fields,
            Ok(_) => return Err(invalid(&Value::Null, "a request is one object, never a batch")),
            Err(error) => return Err(refusal(&Value::Null, &Fault::not_json(error))),
        };
        let id = fields.remove("id");
        let answer_id = match &id {
            None => &Value::Null,
            Some(id @ (Value::Null | Value::Number(_) | Value::String(_))) => id,
            Some(_) => return Err(invalid(&Value::Null, "`id` must be a string or a number")),
        };
        if fields.get("jsonrpc").and_then(Value::as_str) != Some("2.0") {
            return Err(invalid(answer_id, "`jsonrpc` must be \"2.0\""));
        }
        let Some(Value::String(method)) = fields.remove("method") else {
            return Err(invalid(answer_id, "`method` must be a string"));
        };
        Ok(Self { id, method, params: fields.remove("params").unwrap_or_default() })
    }
}

/// The answer with a `result` that is JSON already.
pub fn answer(id: &Value, result: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#)
}

pub fn refusal(id: &Value, fault: &Fault) -> String {
    serde_json::json!({"jsonrpc": "2.0", "id": id, "error": fault}).to_string()
}

/// What [`event`] was given, out of what it made.
#[cfg(feature = "http")]
pub fn bare_event(notification: &str) -> &str {
    let inside = notification.strip_prefix(r#"{"jsonrpc":"2.0","method":"event","params":"#);
    inside.and_then(|inside| inside.strip_suffix('}')).unwrap_or(notification)
}

pub fn event(event: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct Notification<T> {
        jsonrpc: &'static str,
        method: &'static str,
        params: T,
    }
    serde_json::to_string(&Notification { jsonrpc: "2.0", method: "event", params: event })
        .unwrap_or_else(|_| refusal(&Value::Null, &Fault::unencodable()))
}
