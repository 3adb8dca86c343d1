//! A chunk of a stream, or a whole completion. Every field is optional and may have any type.

use serde::Deserialize;
use serde_json::{Map, Value};
use turnkeep_ports::Usage;

use crate::openai::loose::Loose;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Chunk<'a> {
    pub(super) choices: Loose<'a, Choice<'a>>,
    pub(super) usage: Loose<'a, Counts<'a>>,
    pub(super) error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Choice<'a> {
    pub(super) delta: Loose<'a, Delta<'a>>,
    pub(super) message: Loose<'a, Delta<'a>>,
    pub(super) finish_reason: Loose<'a>,
    pub(super) native_finish_reason: Loose<'a>,
    pub(super) error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Delta<'a> {
    pub(super) content: Loose<'a, Part<'a>>,
    pub(super) refusal: Loose<'a>,
    pub(super) reasoning: Loose<'a>,
    pub(super) reasoning_content: Loose<'a>,
    pub(super) reasoning_details: Loose<'a, Map<String, Value>>,
    pub(super) extra_content: Option<Value>,
    pub(super) tool_calls: Loose<'a, CallDelta<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct CallDelta<'a> {
    pub(super) index: Loose<'a>,
    pub(super) id: Loose<'a>,
    pub(super) function: Loose<'a, Function<'a>>,
    pub(super) extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Function<'a> {
    pub(super) name: Loose<'a>,
    pub(super) arguments: Value,
}

/// An item of `content`, where that is a list.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Part<'a> {
    #[serde(rename = "type")]
    pub(super) kind: Loose<'a>,
    pub(super) text: Loose<'a>,
    pub(super) thinking: Loose<'a, Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Counts<'a> {
    prompt_tokens: Loose<'a>,
    completion_tokens: Loose<'a>,
    prompt_tokens_details: Loose<'a, Details<'a>>,
    completion_tokens_details: Loose<'a, Details<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Details<'a> {
    cached_tokens: Loose<'a>,
    reasoning_tokens: Loose<'a>,
}

impl Counts<'_> {
    pub(super) fn usage(&self) -> Usage {
        let count = |field: &Loose<'_>| field.count().unwrap_or(0);
        let mut usage = Usage::new(count(&self.prompt_tokens), count(&self.completion_tokens));
        if let Some(details) = self.prompt_tokens_details.object() {
            usage.cached_input_tokens = count(&details.cached_tokens);
        }
        if let Some(details) = self.completion_tokens_details.object() {
            usage.reasoning_tokens = count(&details.reasoning_tokens);
        }
        usage
    }
}
