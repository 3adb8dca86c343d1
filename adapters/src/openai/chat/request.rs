//! The body of a request. Absent fields are left out, since some servers refuse null.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use turnkeep_ports::ProviderError;
use turnkeep_ports::model::ModelRequest;
use turnkeep_ports::tool::ToolSpec;

use super::replay::{CALLS, EXTRA_CONTENT, REASONING_CONTENT, REASONING_DETAILS};
use crate::openai::history::{self, Entry, Function, Said};

pub(super) fn body(request: &ModelRequest) -> Result<Vec<u8>, ProviderError> {
    let instructions = request.instructions.as_deref().and_then(history::unless_blank);
    let system = instructions.map(|content| Message::System { content });
    let conversation = history::entries(&request.messages)?.into_iter().map(Message::from);
    history::to_json(&Body {
        model: request.model.as_deref(),
        messages: system.into_iter().chain(conversation).collect(),
        tools: request.tools.iter().map(Tool::from).collect(),
        stream: true,
        stream_options: StreamOptions { include_usage: true },
    })
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    stream: bool,
    stream_options: StreamOptions,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System { content: &'a str },
    User { content: Cow<'a, str> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: Cow<'a, str> },
}

#[derive(Serialize)]
struct Assistant<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
    #[serde(skip_serializing_if = "Value::is_null")]
    reasoning_content: &'a Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    reasoning_details: &'a Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: &'a Value,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: &'a str,
    function: Function,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: &'a Value,
}

impl<'a> From<&'a ToolSpec> for Tool<'a> {
    fn from(ToolSpec { name, description, parameters, .. }: &'a ToolSpec) -> Self {
        Self::Function { name, description, parameters }
    }
}

impl<'a> From<Entry<'a>> for Message<'a> {
    fn from(entry: Entry<'a>) -> Self {
        match entry {
            Entry::User(content) => Self::User { content },
            Entry::Assistant(said) => Self::Assistant(said.into()),
            Entry::Result { call_id, text } => Self::Tool { tool_call_id: call_id, content: text },
        }
    }
}

impl<'a> From<Said<'a>> for Assistant<'a> {
    fn from(Said { text, calls, replay }: Said<'a>) -> Self {
        let tool_calls = calls.iter().enumerate().map(|(position, call)| ToolCall {
            id: &call.id,
            function: call.into(),
            extra_content: &replay[CALLS][position][EXTRA_CONTENT],
        });
        Self {
            content: text,
            tool_calls: tool_calls.collect(),
            reasoning_content: &replay[REASONING_CONTENT],
            reasoning_details: &replay[REASONING_DETAILS],
            extra_content: &replay[EXTRA_CONTENT],
        }
    }
}
