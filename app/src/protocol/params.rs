//! What the methods take. A doc comment here becomes a description in the schema.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use turnkeep_domain::history::Source;

use super::data::Data;
use crate::{
    ApprovalId, ApprovalPolicy, Attachment, CallKey, Choice, Digest, Effort, ExecutionId, Fence,
    InputId, Isolation, Mode, Params, RequestId, Resolution, SessionId, TaskId, Temperature,
    Toolset, TopP, TurnId, UserId,
};

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SessionParams {
    pub session_id: SessionId,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CreateParams {
    pub request_id: Option<RequestId>,
    pub source: Option<String>,
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub cwd: Option<Utf8PathBuf>,
    pub model: Option<String>,
    pub toolsets: Option<Vec<Toolset>>,
    pub title: Option<String>,
    /// Whose it is. Only the admin can name somebody else.
    pub owner: Option<UserId>,
    /// Any JSON, up to 16 KiB.
    pub metadata: Option<Value>,
    /// They are added to the profile's.
    pub instructions: Option<String>,
    pub params: Option<KnownParams>,
    /// Where the profile's is stricter, that holds.
    pub isolation: Option<Isolation>,
    /// Tools that a client runs, on the event `tool.request`.
    pub client_tools: Option<Vec<ClientTool>>,
    /// With `false`, its model is told nothing of the folder, the system and `AGENTS.md`.
    pub project_context: Option<bool>,
    /// Earlier messages that it begins with, oldest first.
    pub history: Option<Vec<EarlierMessage>>,
    /// Only from a route in this process.
    #[serde(skip)]
    pub approvals_wait: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EarlierMessage {
    pub role: Speaker,
    /// It may be called `content`.
    #[serde(alias = "content")]
    pub text: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}

/// With `profile`, the fork goes on under that one.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ForkParams {
    pub session_id: SessionId,
    /// The first turn that is left out. The default leaves out none.
    pub before_turn: Option<TurnId>,
    pub model: Option<String>,
    pub request_id: Option<RequestId>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ClientTool {
    pub name: String,
    pub description: Option<String>,
    /// The JSON Schema of its arguments, which are an object. The default takes none.
    pub parameters: Option<Map<String, Value>>,
}

/// It has either `result` or `error`.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolParams {
    pub session_id: SessionId,
    pub call_key: CallKey,
    /// Text, or any other JSON but null, which the model gets as text.
    pub result: Option<Value>,
    pub error: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ResumeParams {
    pub session_id: SessionId,
    pub cursor: Option<String>,
    /// With `true`, the subscriber does not count as somebody to ask.
    pub watch_only: Option<bool>,
}

/// It has either `command`, with `args` and `env`, or `url`, with `headers`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct LentServer {
    pub name: String,
    pub command: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

/// The session must be idle, unless they are what it has.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EquipParams {
    pub session_id: SessionId,
    /// They replace those that it had.
    pub client_tools: Option<Vec<ClientTool>>,
    /// They join the profile's, are not stored, and last while the session has work or a subscriber.
    pub mcp_servers: Option<Vec<LentServer>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct UpdateParams {
    pub session_id: SessionId,
    pub title: Option<String>,
    pub model: Option<String>,
    pub default_model: Option<bool>,
    /// Those that are to change. The others stay.
    pub params: Option<KnownParams>,
    /// Forgets all the parameters that the session had.
    pub default_params: Option<bool>,
    /// The session's own policy, in the place of the profile's.
    pub approve: Option<ApprovalPolicy>,
    /// It cannot be looser than the profile's.
    pub isolation: Option<Isolation>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct InterruptParams {
    pub session_id: SessionId,
    pub turn_id: Option<TurnId>,
    pub fence: Option<Fence>,
    /// Ends only the turn, and withdraws no waiting message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_queue: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CommandsParams {
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub cwd: Option<Utf8PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ContinueParams {
    pub session_id: SessionId,
    /// The default is the last turn.
    pub turn_id: Option<TurnId>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ListParams {
    pub limit: Option<usize>,
    pub page: Option<String>,
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub cwd: Option<Utf8PathBuf>,
    pub source: Option<String>,
    pub owner: Option<UserId>,
    pub needs_approval: Option<bool>,
    /// Words, each of which must begin a word in the session's title, messages or replies.
    pub search: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct UsageParams {
    /// The period's first millisecond since the Unix epoch.
    pub from_ms: Option<u64>,
    /// The first one after it.
    pub to_ms: Option<u64>,
    pub owner: Option<UserId>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RenewParams {
    /// A new token for the same user.
    pub token: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TimelineParams {
    pub session_id: SessionId,
    pub turn_id: TurnId,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct MessagesParams {
    pub session_id: SessionId,
    pub limit: Option<usize>,
    pub page: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SubmitParams {
    pub session_id: SessionId,
    /// It may be left out of a message that has attachments.
    pub text: Option<String>,
    pub attachments: Option<Vec<AttachmentParams>>,
    /// The JSON Schema that the last answer must fit.
    pub schema: Option<Value>,
    pub input_id: Option<InputId>,
    pub mode: Option<Mode>,
    pub fence: Option<Fence>,
}

/// It has either `data` or `digest`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AttachmentParams {
    /// What the sender takes it for. Its content decides.
    pub media_type: Option<String>,
    pub data: Option<Data>,
    /// Names one that was uploaded to this session, or is in it already.
    pub digest: Option<Digest>,
    pub name: Option<String>,
    /// In the place of all those, from a client in this process.
    #[serde(skip)]
    pub ready: Option<Attachment>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct UploadParams {
    pub session_id: SessionId,
    /// The SHA-256 of the whole file.
    pub digest: Digest,
    /// The length of the whole file.
    pub size: usize,
    /// Where this piece begins. The default is 0.
    pub offset: Option<usize>,
    pub data: Data,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AttachmentRead {
    pub session_id: SessionId,
    pub digest: Digest,
    /// The default is 0.
    pub offset: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CancelParams {
    pub session_id: SessionId,
    pub input_id: InputId,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RetryParams {
    pub session_id: SessionId,
    pub input_id: InputId,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ResolveParams {
    pub session_id: SessionId,
    pub input_id: InputId,
    pub action: Resolution,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RespondParams {
    pub session_id: SessionId,
    pub approval_id: ApprovalId,
    pub choice: Option<Choice>,
    pub answers: Option<BTreeMap<String, Vec<String>>>,
    /// With the choice `deny`: there was no person to ask, and the model is told so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unattended: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TaskParams {
    pub session_id: SessionId,
    pub text: String,
    pub request_id: Option<RequestId>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PreviewParams {
    pub session_id: SessionId,
    pub url: String,
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub cwd: Option<Utf8PathBuf>,
    pub context: Option<String>,
    pub request_id: Option<RequestId>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CancelTaskParams {
    pub session_id: SessionId,
    pub task_id: TaskId,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RunParams {
    pub session_id: SessionId,
    pub command: String,
    pub pty: Option<bool>,
    pub background: Option<bool>,
    pub request_id: Option<RequestId>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct KillParams {
    pub session_id: SessionId,
    pub execution_id: ExecutionId,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ReadParams {
    pub session_id: SessionId,
    pub execution_id: ExecutionId,
    pub source: Option<Source>,
    pub cursor: Option<String>,
    pub offset: Option<u64>,
    pub page_bytes: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ObserveParams {
    pub session_id: SessionId,
    pub items: Vec<ItemParams>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ItemParams {
    pub execution_id: ExecutionId,
    pub source: Option<Source>,
    pub cursor: Option<String>,
    pub offset: Option<u64>,
    pub page_bytes: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ChangesParams {
    pub session_id: SessionId,
    pub cursor: String,
    pub execution_ids: Vec<ExecutionId>,
}

/// How a model is to answer. In a request, a name that is not known is a mistake.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct KnownParams {
    temperature: Option<Temperature>,
    top_p: Option<TopP>,
    max_output_tokens: Option<NonZeroU32>,
    effort: Option<Effort>,
}

impl From<Params> for KnownParams {
    fn from(Params { temperature, top_p, max_output_tokens, effort, .. }: Params) -> Self {
        Self { temperature, top_p, max_output_tokens, effort }
    }
}

impl From<KnownParams> for Params {
    fn from(known: KnownParams) -> Self {
        let mut params = Self::default();
        (params.temperature, params.top_p) = (known.temperature, known.top_p);
        (params.max_output_tokens, params.effort) = (known.max_output_tokens, known.effort);
        params
    }
}
