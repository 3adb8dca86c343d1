//! The body of a request. The whole conversation goes with each, since the server stores nothing.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use turnkeep_ports::ProviderError;
use turnkeep_ports::model::ModelRequest;
use turnkeep_ports::tool::ToolSpec;

use super::extras::Extras;
use super::replay::{CALLS, EARLIER, END, MESSAGE, PARAGRAPH, PHASE, REASONING};
use crate::openai::history::{self, Entry, Function, Said};

pub(super) fn body(request: &ModelRequest, extras: Extras) -> Result<Vec<u8>, ProviderError> {
    let mut input = Vec::new();
    for entry in history::entries(&request.messages)? {
        match entry {
            Entry::User(content) => {
                input.push(Item::Message { role: "user", content, phase: None })
            }
            Entry::Assistant(said) => add_said(&mut input, said),
            Entry::Result { call_id, text } => {
                input.push(Item::FunctionCallOutput { call_id, output: text });
            }
        }
    }
    input.retain(|item| extras.replays_reasoning || !matches!(item, Item::Reasoning(_)));
    history::to_json(&Body {
        model: request.model.as_deref(),
        instructions: request.instructions.as_deref().and_then(history::unless_blank),
        input,
        tools: request.tools.iter().map(Tool::from).collect(),
        include: extras.asks_for_encrypted.then_some(["reasoning.encrypted_content"]),
        reasoning: extras.asks_for_summary.then_some(Reasoning { summary: "auto" }),
        store: false,
        stream: true,
    })
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Reasoning>,
    store: bool,
    stream: bool,
}

#[derive(Serialize)]
struct Reasoning {
    summary: &'static str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// This API is strict by default, which makes every optional argument required.
    strict: bool,
}

/// Messages and calls go without their item ids, which a server would try to look up.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    FunctionCall {
        call_id: &'a str,
        #[serde(flatten)]
        function: Function,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Cow<'a, str>,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

impl<'a> From<&'a ToolSpec> for Tool<'a> {
    fn from(ToolSpec { name, description, parameters, .. }: &'a ToolSpec) -> Self {
        Self { name, description, parameters, strict: false }
    }
}

fn add_said<'a>(input: &mut Vec<Item<'a>>, Said { text, calls, replay }: Said<'a>) {
    let reasoning_before =
        |item: &'a Value| item[REASONING].as_array().into_iter().flatten().map(Item::Reasoning);
    for (content, message) in text.map(|text| messages(text, replay)).unwrap_or_default() {
        input.extend(reasoning_before(message));
        let phase = message[PHASE].as_str();
        input.push(Item::Message { role: "assistant", content, phase });
    }
    for (position, call) in calls.iter().enumerate() {
        input.extend(reasoning_before(&replay[CALLS][position]));
        input.push(Item::FunctionCall { call_id: &call.id, function: call.into() });
    }
}

/// A reply's text, parted where its phase changed, each part with its replay data.
fn messages<'a>(text: Cow<'a, str>, replay: &'a Value) -> Vec<(Cow<'a, str>, &'a Value)> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for earlier in replay[EARLIER].as_array().into_iter().flatten() {
        let end = earlier[END].as_u64().and_then(|end| usize::try_from(end).ok()).unwrap_or(0);
        // The text may have been joined to an interrupted reply before it.
        let is_a_join = text.get(end..).is_some_and(|rest| rest.starts_with(PARAGRAPH));
        let Some(part) = text.get(start..end).filter(|_| is_a_join) else { break };
        parts.push((part.to_owned().into(), earlier));
        start = end + PARAGRAPH.len();
    }
    let rest = if start == 0 { text } else { text[start..].to_owned().into() };
    parts.push((rest, &replay[MESSAGE]));
    parts
}
