//! A chunk of a stream, or a whole completion. Every field is optional and may have any type.

use serde::Deserialize;
use serde_json::{Map, Value};
use turnkeep_ports::Usage;

use crate::shared::lenient_json::LenientJson;
use crate::shared::streaming::template::Template;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Chunk<'a> {
    pub(super) choices: LenientJson<'a, Choice<'a>>,
    pub(super) usage: LenientJson<'a, Counts<'a>>,
    pub(super) error: Option<Value>,
    /// Random characters that hide the length of the text.
    pub(super) obfuscation: LenientJson<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Choice<'a> {
    pub(super) delta: LenientJson<'a, Delta<'a>>,
    pub(super) message: LenientJson<'a, Delta<'a>>,
    pub(super) finish_reason: LenientJson<'a>,
    pub(super) native_finish_reason: LenientJson<'a>,
    pub(super) error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Delta<'a> {
    pub(super) content: LenientJson<'a, Part<'a>>,
    pub(super) refusal: LenientJson<'a>,
    pub(super) reasoning: LenientJson<'a>,
    pub(super) reasoning_content: LenientJson<'a>,
    pub(super) reasoning_details: LenientJson<'a, Map<String, Value>>,
    pub(super) extra_content: Option<Value>,
    pub(super) tool_calls: LenientJson<'a, CallDelta<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct CallDelta<'a> {
    pub(super) index: LenientJson<'a>,
    pub(super) id: LenientJson<'a>,
    pub(super) function: LenientJson<'a, Function<'a>>,
    pub(super) extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Function<'a> {
    pub(super) name: LenientJson<'a>,
    pub(super) arguments: Value,
}

/// An item of `content`, where that is a list.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Part<'a> {
    #[serde(rename = "type")]
    pub(super) kind: LenientJson<'a>,
    pub(super) text: LenientJson<'a>,
    pub(super) thinking: LenientJson<'a, Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Counts<'a> {
    prompt_tokens: LenientJson<'a>,
    completion_tokens: LenientJson<'a>,
    prompt_tokens_details: LenientJson<'a, Details<'a>>,
    completion_tokens_details: LenientJson<'a, Details<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Details<'a> {
    cached_tokens: LenientJson<'a>,
    reasoning_tokens: LenientJson<'a>,
}

impl Counts<'_> {
    pub(super) fn usage(&self) -> Usage {
        let count = |field: &LenientJson<'_>| field.count().unwrap_or(0);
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

impl Chunk<'_> {
    /// The template of `json`, which was parsed as this chunk, if it carried text and nothing else.
    pub(super) fn template(&self, json: &str) -> Option<Template> {
        let choice = self.choices.object()?;
        let delta = choice.delta.object()?;
        let others = [
            &choice.finish_reason,
            &choice.native_finish_reason,
            &delta.refusal,
            &delta.reasoning,
            &delta.reasoning_content,
        ];
        let only_text = others.iter().all(|field| field.text().is_empty())
            && delta.tool_calls.object().is_none()
            && delta.reasoning_details.object().is_none()
            && delta.extra_content.is_none()
            && self.usage.object().is_none();
        let text = only_text.then(|| delta.content.text())?;
        Template::of(json, text, self.obfuscation.text(), |it| it.is_ascii_alphanumeric())
    }
}

#[test]
fn chunks_with_other_padding_share_a_template() {
    let padded =
        |it| format!(r#"{{"choices":[{{"delta":{{"content":"a"}}}}],"obfuscation":"{it}"}}"#);
    let first = padded("Zx9");
    let template = serde_json::from_str::<Chunk<'_>>(&first).unwrap().template(&first).unwrap();
    assert!(template.fill(&padded("q")).is_some());
}
