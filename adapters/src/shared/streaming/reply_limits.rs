//! What a reply holds back until it has ended, and the limits on that.

use std::borrow::Cow;

use serde_json::Value;
use turnkeep_ports::model::{ModelError, RawCall};

use crate::shared::http::errors::protocol;

pub(crate) const CALL_LIMIT: usize = 256;

/// As much as the text of one turn, since reasoning that must go back counts too.
pub(crate) const BYTE_LIMIT: usize = 64 << 20;

/// Counts one reply's calls, and the bytes of those and of its replay data.
#[derive(Default)]
pub(crate) struct Budget {
    calls: usize,
    bytes: usize,
}

impl Budget {
    pub(crate) fn add_call(&mut self) -> Result<(), ModelError> {
        self.calls += 1;
        if self.calls > CALL_LIMIT {
            return Err(protocol(format!(
                "the reply is over the limit of {CALL_LIMIT} tool calls"
            )));
        }
        Ok(())
    }

    pub(crate) fn add_bytes(&mut self, bytes: usize) -> Result<(), ModelError> {
        self.bytes += bytes;
        if self.bytes > BYTE_LIMIT {
            let limit = BYTE_LIMIT >> 20;
            let message =
                format!("the reply is over the limit of {limit} MiB of calls and reasoning");
            return Err(protocol(message));
        }
        Ok(())
    }

    pub(crate) fn add_json(&mut self, json: &Value) -> Result<(), ModelError> {
        self.add_bytes(weight(json))
    }
}

/// Arguments as text, also where the server sent an object.
pub(crate) fn argument_text(arguments: &Value) -> Cow<'_, str> {
    match arguments {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// Keeps a call that was cut off before its arguments from passing for one that has none.
pub(crate) fn cut_short(mut call: RawCall) -> RawCall {
    if call.arguments.trim().is_empty() {
        call.arguments = "{".to_owned();
    }
    call
}

/// Roughly the memory that `json` takes, which for many small values is far more than its text.
fn weight(json: &Value) -> usize {
    size_of::<Value>()
        + match json {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(fields) => fields.iter().map(|(key, it)| key.len() + weight(it)).sum(),
            _ => 0,
        }
}
