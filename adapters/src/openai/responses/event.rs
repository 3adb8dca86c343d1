//! An event of a stream. Every field is optional and may have any type.

use serde::Deserialize;
use serde_json::Value;
use turnkeep_ports::Usage;

use crate::shared::lenient_json::LenientJson;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Event<'a> {
    #[serde(rename = "type")]
    pub(super) kind: LenientJson<'a>,
    pub(super) item_id: LenientJson<'a>,
    pub(super) output_index: LenientJson<'a>,
    pub(super) summary_index: LenientJson<'a>,
    pub(super) delta: LenientJson<'a>,
    pub(super) arguments: Value,
    pub(super) item: Value,
    pub(super) response: Value,
}

pub(super) fn usage(counts: &Value) -> Usage {
    let count =
        |field| <LenientJson<'_>>::deserialize(field).ok().and_then(|it| it.count()).unwrap_or(0);
    let mut usage = Usage::new(count(&counts["input_tokens"]), count(&counts["output_tokens"]));
    usage.cached_input_tokens = count(&counts["input_tokens_details"]["cached_tokens"]);
    usage.reasoning_tokens = count(&counts["output_tokens_details"]["reasoning_tokens"]);
    usage
}

/// The string, or an empty one.
pub(super) fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}
