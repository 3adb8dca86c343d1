//! What an AG-UI client posts. Only the user's last message counts, and what came after it.

use serde::Deserialize;
use serde_json::Value;

use super::PROTOCOL;
use super::events::Events;
use crate::gateway::http::chat::{Answer, Message, Request, Tool, id_of};
use crate::protocol::Fault;
use crate::protocol::following::Known;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunInput {
    thread_id: String,
    run_id: String,
    messages: Vec<AgMessage>,
    tools: Option<Vec<Tool>>,
    resume: Option<Vec<Resume>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AgMessage {
    id: String,
    role: String,
    #[serde(default)]
    content: Value,
    tool_calls: Option<Vec<Call>>,
    tool_call_id: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Call {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resume {
    interrupt_id: String,
    status: String,
    #[serde(default)]
    payload: Value,
}

impl RunInput {
    pub fn read(self) -> Result<(Request, Events), Fault> {
        let Self { thread_id, run_id, mut messages, tools, resume } = self;
        let asked = messages.iter().rposition(|message| message.role == "user");
        let asked =
            asked.ok_or_else(|| Fault::invalid_params("`messages` has none of the user's"))?;
        let (later, asked) = (messages.split_off(asked + 1), messages.swap_remove(asked));
        let mut events = Events::new(thread_id.clone(), run_id);
        let tools = tools.map(|tools| tools.into_iter().map(Into::into).collect());
        let mut request = Request::new(PROTOCOL, thread_id, id_of(&asked.id)?, tools);
        // The same message again changes nothing, so a run that goes on can bring it too.
        if later.iter().all(|message| !matches!(message.role.as_str(), "assistant" | "tool")) {
            request.message = Some(message(&asked.content)?);
        }
        for AgMessage { id, content, tool_calls, tool_call_id, error, .. } in later {
            if let Some(call) = tool_call_id {
                events.held.insert(call.clone(), Known::Whole);
                request.results.push((call, error.map_or(Ok(content), Err)));
                continue;
            }
            events.held.entry(id).or_insert(Known::Begun(content.as_str().map_or(0, str::len)));
            for call in tool_calls.into_iter().flatten() {
                events.held.entry(call.id).or_insert(Known::Begun(0));
            }
        }
        for Resume { interrupt_id, status, payload } in resume.into_iter().flatten() {
            let answer =
                match (status.as_str(), payload.as_bool().or(payload["approved"].as_bool())) {
                    ("cancelled", _) | (_, Some(false)) => Answer::No,
                    ("resolved", Some(true)) => Answer::Yes(payload["answers"].clone()),
                    ("resolved", None) if payload["answers"].is_object() => {
                        Answer::Yes(payload["answers"].clone())
                    }
                    _ => {
                        return Err(Fault::invalid_params(
                            "a resolved interrupt's `payload` needs `approved`, true or false",
                        ));
                    }
                };
            request.answers.push((id_of(&interrupt_id)?, answer));
        }
        Ok((request, events))
    }
}

fn message(content: &Value) -> Result<Message, Fault> {
    let mut message =
        Message { text: content.as_str().unwrap_or_default().to_owned(), ..Message::default() };
    for part in content.as_array().into_iter().flatten() {
        let (source, text) = (&part["source"], |value: &Value| value.as_str().map(str::to_owned));
        let (media_type, name) = (text(&source["mimeType"]), text(&part["metadata"]["filename"]));
        match (part["text"].as_str(), source["type"].as_str(), source["value"].as_str()) {
            (Some(text), ..) => message.add_text(text),
            (_, Some("data"), Some(data)) => message.add_file(data, media_type, name)?,
            (_, Some("url"), Some(url)) => message.add_url(url, media_type, name)?,
            _ => {
                return Err(Fault::invalid_params(
                    "a part of a message needs `text`, or a `source` with its data",
                ));
            }
        }
    }
    Ok(message)
}
