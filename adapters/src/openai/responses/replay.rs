//! The parts of a response that its server wants back, gathered into one replay value.
//!
//! Reasoning is filed under the item that followed it, `message` or one of `calls` by position, so
//! it can never go back without that item. The value is stored, so its keys stay.

use serde_json::{Map, Value, json};

pub(super) const CALLS: &str = "calls";
pub(super) const MESSAGE: &str = "message";
pub(super) const PHASE: &str = "phase";
pub(super) const REASONING: &str = "reasoning";

/// Takes the items of a response in order.
#[derive(Default)]
pub(super) struct Replay {
    unfiled: Vec<Value>,
    before_message: Vec<Value>,
    phase: Option<String>,
    before_calls: Vec<Vec<Value>>,
}

impl Replay {
    pub(super) fn reasoning(&mut self, item: Option<Value>) {
        self.unfiled.extend(item);
    }

    /// Several messages go back as one, with the phase of the last.
    pub(super) fn message(&mut self, phase: Option<String>) {
        self.before_message.append(&mut self.unfiled);
        self.phase = phase;
    }

    pub(super) fn call(&mut self) {
        self.before_calls.push(std::mem::take(&mut self.unfiled));
    }

    pub(super) fn into_fields(mut self) -> Map<String, Value> {
        // Reasoning in plain text is stored once already, and only a call needs it back.
        if self.before_calls.is_empty() {
            self.before_message.retain(is_sealed);
        }
        let mut fields = Map::new();
        let mut message = filed(self.before_message);
        message.extend(self.phase.map(|phase| (PHASE.into(), phase.into())));
        if !message.is_empty() {
            fields.insert(MESSAGE.into(), message.into());
        }
        if self.before_calls.iter().any(|reasoning| !reasoning.is_empty()) {
            fields.insert(CALLS.into(), self.before_calls.into_iter().map(filed).collect());
        }
        fields
    }
}

/// A reasoning item as it may go back, unless it would be a bare id.
pub(super) fn returnable(item: &Value) -> Option<Value> {
    if !is_sealed(item) && item["content"][0].is_null() {
        return None;
    }
    let mut fields = item.as_object()?.clone();
    // Servers refuse the `status` that they sent themselves.
    fields.retain(|key, value| key != "status" && !value.is_null());
    fields.entry("summary").or_insert(json!([]));
    Some(fields.into())
}

fn is_sealed(item: &Value) -> bool {
    item["encrypted_content"].as_str().is_some_and(|sealed| !sealed.is_empty())
}

fn filed(reasoning: Vec<Value>) -> Map<String, Value> {
    (!reasoning.is_empty()).then(|| (REASONING.into(), reasoning.into())).into_iter().collect()
}
