//! What the chat protocols share: a request acts on the chat's session, and its answer is one reply.

mod acting;
mod reply;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use turnkeep_domain::surrogates::mend;

pub(super) use self::acting::{act, remove, stop};
#[cfg(feature = "ai-sdk")]
pub(super) use self::reply::data_url;
pub(super) use self::reply::{Dialect, Ending, Reply, push, push_text};
use super::visit::Visit;
use crate::protocol::params::{AttachmentParams, ClientTool};
use crate::protocol::{Data, Fault, INLINE_MESSAGE_BYTES, decode_params};
use crate::{ApprovalId, InputId};

/// What a request asks for, in any protocol.
pub(super) struct Request {
    /// It is also the `source` of its sessions.
    pub protocol: &'static str,
    pub chat: String,
    /// The message whose reply it wants.
    pub input: InputId,
    /// That message, unless the request only goes on with its reply.
    pub message: Option<Message>,
    pub answers: Vec<(ApprovalId, Answer)>,
    /// By the id that the call has on the wire. Those that are not waited for are passed over.
    pub results: Vec<(String, Result<Value, String>)>,
    pub tools: Option<Vec<ClientTool>>,
}

#[derive(Clone, Default)]
pub(super) struct Message {
    pub text: String,
    pub files: Vec<AttachmentParams>,
    pub again: Again,
}

/// What it means if the session has a message of this id.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Again {
    /// With other content, it is a mistake.
    #[default]
    Repeat,
    /// It takes that one's place, unless it is the same and still the last.
    Edit,
    #[cfg_attr(not(feature = "ai-sdk"), expect(dead_code, reason = "AG-UI cannot say so"))]
    Regenerate,
}

pub(super) enum Answer {
    No,
    /// With the answers to its questions, if it has any: by their ids, or in their order.
    Yes(Value),
}

impl Request {
    pub fn new(
        protocol: &'static str,
        chat: String,
        input: InputId,
        tools: Option<Vec<ClientTool>>,
    ) -> Self {
        Self {
            protocol,
            chat,
            input,
            message: None,
            answers: Vec::new(),
            results: Vec::new(),
            tools,
        }
    }
}

impl Message {
    pub fn add_text(&mut self, text: &str) {
        self.text.extend([if self.text.is_empty() { "" } else { "\n\n" }, text]);
    }

    pub fn add_file(
        &mut self,
        base64: &str,
        media_type: Option<String>,
        name: Option<String>,
    ) -> Result<(), Fault> {
        let data = Data::try_from(base64.to_owned())
            .map_err(|why| Fault::invalid_params(format!("a file: {why}")))?;
        self.files.push(AttachmentParams {
            data: Some(data),
            media_type,
            name,
            ..Default::default()
        });
        Ok(())
    }

    /// The gateway fetches nothing that a client names.
    pub fn add_url(
        &mut self,
        url: &str,
        media_type: Option<String>,
        name: Option<String>,
    ) -> Result<(), Fault> {
        let inline = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let remote = || Fault::invalid_params("a file must be a `data:` URL in base64");
        self.add_file(inline.ok_or_else(remote)?.1, media_type, name)
    }
}

/// A client's tool, whose other fields are its own business.
#[derive(serde::Deserialize)]
pub(super) struct Tool {
    #[serde(default)]
    name: String,
    description: Option<String>,
    #[serde(alias = "inputSchema")]
    parameters: Option<Map<String, Value>>,
}

#[cfg(feature = "ai-sdk")]
impl Tool {
    pub fn named(self, name: String) -> ClientTool {
        Self { name, ..self }.into()
    }
}

impl From<Tool> for ClientTool {
    fn from(Tool { name, description, parameters }: Tool) -> Self {
        Self { name, description, parameters }
    }
}

/// Reads a request's JSON, and takes the `profile` that it may name.
pub(super) async fn parse<T: DeserializeOwned>(
    visit: &mut Visit,
    body: axum::body::Body,
) -> Result<T, Fault> {
    let bytes = visit.read(body, INLINE_MESSAGE_BYTES).await?;
    let text = str::from_utf8(&bytes).map_err(Fault::not_json)?;
    let json = serde_json::from_str(&mend(text)).map_err(Fault::not_json)?;
    let (profile, request) = decode_params(json, |_| Ok(()))?;
    visit.profile = profile.or(visit.profile.take());
    Ok(request)
}

pub(super) fn id_of<T: std::str::FromStr<Err = crate::InvalidId>>(text: &str) -> Result<T, Fault> {
    Ok(text.parse().map_err(crate::Error::from)?)
}
