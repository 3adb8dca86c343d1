//! The parts of a response that its server wants back, gathered into one replay value.
//!
//! Reasoning is filed under the item that followed it, `message` or one of `calls` by position, so
//! it can never go back without that item. The host joins a response's messages into one text, so
//! where their phase changes, `earlier` has the parts before the last, each with the byte at which
//! it ends. The value is stored, so its keys stay.

use serde_json::{Map, Value, json};

pub(super) const CALLS: &str = "calls";
pub(super) const EARLIER: &str = "earlier";
pub(super) const END: &str = "end";
pub(super) const MESSAGE: &str = "message";
pub(super) const PHASE: &str = "phase";
pub(super) const REASONING: &str = "reasoning";

/// What joins two messages, or two pieces of reasoning.
pub(super) const PARAGRAPH: &str = "\n\n";

/// Takes the items of a response in order.
#[derive(Default)]
pub(super) struct Replay {
    unfiled: Vec<Value>,
    messages: Vec<Message>,
    before_calls: Vec<Vec<Value>>,
}

struct Message {
    reasoning: Vec<Value>,
    phase: Option<String>,
    end: usize,
}

impl Replay {
    pub(super) fn reasoning(&mut self, item: Option<Value>) {
        self.unfiled.extend(item);
    }

    /// A message that ends at the byte `end` of the reply. Those of one phase go back as one.
    pub(super) fn message(&mut self, phase: Option<String>, end: usize) {
        let joined = self.messages.pop_if(|last| last.phase == phase);
        let mut reasoning = joined.map(|last| last.reasoning).unwrap_or_default();
        reasoning.append(&mut self.unfiled);
        self.messages.push(Message { reasoning, phase, end });
    }

    pub(super) fn call(&mut self) {
        self.before_calls.push(std::mem::take(&mut self.unfiled));
    }

    pub(super) fn into_fields(mut self) -> Map<String, Value> {
        let has_calls = !self.before_calls.is_empty();
        let describe = |Message { mut reasoning, phase, .. }: Message| {
            // Reasoning in plain text is stored once already, and only a call needs it back.
            reasoning.retain(|item| has_calls || is_sealed(item));
            let mut fields = filed(reasoning);
            fields.extend(phase.map(|phase| (PHASE.into(), phase.into())));
            fields
        };
        let mut fields = Map::new();
        if let Some(last) = self.messages.pop().map(describe).filter(|last| !last.is_empty()) {
            fields.insert(MESSAGE.into(), last.into());
        }
        if !self.messages.is_empty() {
            let with_end = |message: Message| {
                let end = (END.to_owned(), Value::from(message.end));
                describe(message).into_iter().chain([end]).collect::<Value>()
            };
            fields.insert(EARLIER.into(), self.messages.into_iter().map(with_end).collect());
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
