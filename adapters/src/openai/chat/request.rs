//! The body of a request. Absent fields are left out, since some servers refuse null.

use std::borrow::Cow;

use serde::Serialize;
use turnkeep_ports::model::ModelRequest;
use turnkeep_ports::{ProviderError, Role};

pub(super) fn body(request: &ModelRequest) -> Result<Vec<u8>, ProviderError> {
    let body = Body {
        model: request.model.as_deref(),
        messages: messages(request),
        stream: true,
        stream_options: StreamOptions { include_usage: true },
    };
    serde_json::to_vec(&body).map_err(|error| ProviderError::internal("JSON", error.to_string()))
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    messages: Vec<Message<'a>>,
    stream: bool,
    stream_options: StreamOptions,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Cow<'a, str>,
}

/// Strict chat templates refuse a blank message, and two in a row with the same role.
fn messages(request: &ModelRequest) -> Vec<Message<'_>> {
    let system = request.instructions.iter().map(|text| ("system", Cow::from(text)));
    let conversation = request.messages.iter().map(|message| {
        let role = if message.role == Role::Assistant { "assistant" } else { "user" };
        (role, message.content.text())
    });
    let mut merged: Vec<Message<'_>> = Vec::new();
    for (role, content) in system.chain(conversation) {
        match merged.last_mut() {
            _ if role != "user" && content.trim().is_empty() => {}
            Some(last) if last.role == role => last.content.to_mut().extend(["\n\n", &content]),
            _ => merged.push(Message { role, content }),
        }
    }
    merged
}
