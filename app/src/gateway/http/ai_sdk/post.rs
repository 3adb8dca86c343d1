//! What `DefaultChatTransport` posts. Only its last message counts.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use super::PROTOCOL;
use crate::gateway::http::chat::{Again, Answer, Message, Request, Tool, id_of};
use crate::protocol::Fault;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Post {
    id: String,
    #[serde(default)]
    messages: Vec<UiMessage>,
    /// From a client that sends only its last.
    message: Option<UiMessage>,
    trigger: Option<String>,
    message_id: Option<String>,
    #[serde(alias = "client_tools")]
    tools: Option<Tools>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of tools, or an object of them by name")]
enum Tools {
    Listed(Vec<Tool>),
    Named(BTreeMap<String, Tool>),
}

#[derive(Deserialize)]
struct UiMessage {
    id: String,
    role: String,
    parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part {
    r#type: String,
    text: String,
    url: String,
    media_type: Option<String>,
    filename: Option<String>,
    tool_call_id: Option<String>,
    state: String,
    output: Value,
    error_text: String,
    approval: Option<PartApproval>,
}

#[derive(Deserialize)]
struct PartApproval {
    id: String,
    approved: Option<bool>,
    reason: Option<String>,
}

/// What the client has of a reply that it asks to go on. The SDK appends to that.
#[derive(Default)]
pub struct Held {
    pub message_id: Option<String>,
    pub text_bytes: usize,
    pub reasoning_bytes: usize,
    pub calls: HashMap<String, HeldCall>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HeldCall {
    Open,
    Approved,
    Denied,
    Ended,
}

impl Post {
    pub fn read(mut self) -> Result<(Request, Held), Fault> {
        let last = self.message.take().or_else(|| self.messages.pop());
        let last = last.ok_or_else(|| Fault::invalid_params("`messages` is empty"))?;
        let asker = self.messages.iter().rfind(|it| it.role == "user").map(|it| it.id.as_str());
        let input = match last.role.as_str() {
            "user" => Some(last.id.as_str()),
            "assistant" => last.id.strip_prefix("reply-").or(asker),
            _ => None,
        };
        let input = input.ok_or_else(|| {
            Fault::invalid_params("the last message must be the user's, or its reply")
        })?;
        let tools = self.tools.map(|tools| match tools {
            Tools::Listed(tools) => tools.into_iter().map(Into::into).collect(),
            Tools::Named(tools) => tools.into_iter().map(|(name, tool)| tool.named(name)).collect(),
        });
        let mut request = Request::new(PROTOCOL, self.id, id_of(input)?, tools);
        if last.role == "assistant" {
            let held = take_reply(last, &mut request)?;
            return Ok((request, held));
        }
        let message = request.message.insert(Message::default());
        if self.trigger.as_deref() == Some("regenerate-message") {
            message.again = Again::Regenerate;
        } else if self.message_id == Some(last.id) {
            message.again = Again::Edit;
        }
        for part in last.parts {
            match part.r#type.as_str() {
                "text" => message.add_text(&part.text),
                "file" => message.add_url(&part.url, part.media_type, part.filename)?,
                // The page's own data, which is not for a model.
                _ => {}
            }
        }
        Ok((request, Held::default()))
    }
}

fn take_reply(reply: UiMessage, request: &mut Request) -> Result<Held, Fault> {
    let mut held = Held { message_id: Some(reply.id), ..Held::default() };
    for part in reply.parts {
        let Some(call) = part.tool_call_id else {
            match part.r#type.as_str() {
                "text" => held.text_bytes += part.text.len(),
                "reasoning" => held.reasoning_bytes += part.text.len(),
                _ => {}
            }
            continue;
        };
        let state = match (part.state.as_str(), part.approval) {
            ("approval-responded", Some(PartApproval { id, approved: Some(true), reason })) => {
                request.answers.push((id_of(&id)?, Answer::Yes(reason.into())));
                HeldCall::Approved
            }
            ("approval-responded", Some(PartApproval { id, .. })) => {
                request.answers.push((id_of(&id)?, Answer::No));
                HeldCall::Denied
            }
            (state @ ("output-available" | "output-error"), _) => {
                let result =
                    if state == "output-error" { Err(part.error_text) } else { Ok(part.output) };
                request.results.push((call.clone(), result));
                HeldCall::Ended
            }
            ("output-denied", _) => HeldCall::Ended,
            _ => HeldCall::Open,
        };
        held.calls.insert(call, state);
    }
    Ok(held)
}
