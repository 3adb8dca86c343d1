//! What the methods give. A doc comment here becomes a description in the schema.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use turnkeep_domain::client::{Conceal, Concealment};
use turnkeep_domain::history::Execution;

use super::data::Data;
use super::scope::AccessScope;
use crate::{
    AgentCommand, ApprovalPolicy, Attachment, ExecutionId, Failure, Isolation, MediaType,
    OnRestart, SessionId, Snapshot, StopOutcome, TaskId, Toolset, TurnId, Usage, UserId,
};

/// An empty object.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Nothing {}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ResumeResult {
    /// Whether the events go on from the cursor. If not, this object is also a snapshot.
    pub resumed: bool,
    #[serde(flatten)]
    pub snapshot: Option<Snapshot>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CompactResult {
    pub turn_id: TurnId,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct InterruptResult {
    pub outcome: StopOutcome,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SessionPage {
    /// The latest changed first.
    pub sessions: Vec<ListedSession>,
    /// The `page` that goes on from here, if there are more.
    pub next_page: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ListedSession {
    pub session_id: SessionId,
    pub title: Option<String>,
    #[cfg_attr(test, schemars(with = "String"))]
    pub cwd: Utf8PathBuf,
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
    /// When it last changed, in milliseconds since the Unix epoch.
    pub updated_ms: u64,
    pub has_queued_work: bool,
    /// Whether it has work in hand that waits for nobody.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub running: bool,
    /// Whether an approval or a question had no answer yet. The session's snapshot has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_pending_approvals: bool,
    /// The line that matches `search` best.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matching_line: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StartedTask {
    pub task_id: TaskId,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunResult {
    pub execution_id: ExecutionId,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExecutionList {
    /// The oldest first.
    pub executions: Vec<Execution>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GatewayInfo {
    /// The version of turnkeep.
    pub version: String,
    pub profile: Option<String>,
    pub provider: String,
    /// The model of new sessions that name none, once that is known.
    pub model: Option<String>,
    /// The provider's server, with secrets masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    pub approve: ApprovalPolicy,
    pub on_restart: Option<OnRestart>,
    /// The least that its sessions have.
    pub isolation: Option<Isolation>,
    /// Those of sessions that name none, if the profile has chosen any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toolsets: Option<Vec<Toolset>>,
    /// The profiles that the caller's token allows.
    #[serde(default)]
    pub profiles: Vec<String>,
    /// The caller, unless that is the admin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    /// The caller's scopes.
    pub scopes: Option<Vec<AccessScope>>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Renewed {
    /// When the connection will now end, in milliseconds since the Unix epoch.
    pub expires_ms: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UsageReport {
    /// In the order of owner and model.
    pub usage: Vec<ModelUsage>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ModelUsage {
    pub owner: Option<UserId>,
    /// Null where an agent chose it.
    pub model: Option<String>,
    #[serde(flatten)]
    pub tokens: Usage,
    /// The text of replies that their provider gave no count for, as when they were stopped.
    pub uncounted_bytes: u64,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ModelList {
    pub models: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CommandList {
    pub commands: Vec<AgentCommand>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct McpServerList {
    pub servers: Vec<ListedServer>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ListedServer {
    pub name: String,
    /// As a model sees them.
    pub tools: Vec<String>,
    /// Why some or all are missing.
    pub failure: Option<Failure>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UploadResult {
    /// Null until the last piece.
    pub attachment: Option<Attachment>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AttachmentPage {
    pub media_type: MediaType,
    /// The length of the whole file.
    pub size: u64,
    /// Up to 4 MiB of it.
    pub data: Data,
    /// The `offset` that goes on from here, if there is more.
    pub next_offset: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Timeline {
    pub moments: Vec<Moment>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Moment {
    /// In milliseconds since the Unix epoch.
    pub at_ms: u64,
    pub event: crate::Event,
}

/// Every result says which of its fields tell of the machine, so a new one has to as well.
macro_rules! conceal {
    ($($result:ty: [$($field:ident)?]),* $(,)?) => {$(
        impl Conceal for $result {
            fn conceal(&mut self, _concealment: Concealment) {
                $(self.$field.conceal(_concealment);)?
            }
        }
    )*};
}

conceal! {
    Nothing: [], CompactResult: [], InterruptResult: [], StartedTask: [], RunResult: [],
    Renewed: [], UsageReport: [], ModelList: [], CommandList: [], UploadResult: [],
    AttachmentPage: [], Timeline: [moments],
    ResumeResult: [snapshot], SessionPage: [sessions], ListedSession: [cwd],
    ExecutionList: [executions], McpServerList: [servers], ListedServer: [failure],
}

impl Conceal for Moment {
    fn conceal(&mut self, concealment: Concealment) {
        self.event.kind.conceal(concealment);
    }
}

impl Conceal for GatewayInfo {
    fn conceal(&mut self, _: Concealment) {
        self.base_url = None;
    }
}
