use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::attachment::Attachment;
use crate::conversation::Usage;
use crate::expense::{ContextUse, Cost};
use crate::failure::Failure;
use crate::ids::{CallKey, ExecutionId, InputId, RowId, TurnId};

/// One item of the transcript.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Row {
    /// The row.
    pub id: RowId,
    /// What it shows.
    pub kind: RowKind,
    /// The turn that it belongs to.
    pub turn_id: TurnId,
    /// Whether it is finished, and how.
    pub status: RowStatus,
    /// When it was added, in milliseconds since the Unix epoch.
    #[serde(default)]
    pub created_ms: u64,
    /// Its text so far.
    pub text: String,
    /// The message that a user row shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_id: Option<InputId>,
    /// The files of a user row's message, or of a tool row's result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The call that a tool row shows.
    #[serde(flatten)]
    pub tool: Option<ToolUse>,
}

/// What a row shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RowKind {
    /// An accepted message, or `/compact`.
    User,
    /// A reply.
    Assistant,
    /// The model's reasoning.
    Reasoning,
    /// A tool call and its result.
    Tool,
    /// A remark by the host.
    Notice,
}

/// Whether a row is finished, and how.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RowStatus {
    /// More may come.
    Streaming,
    /// Whole.
    Complete,
    /// Cut short by a Stop, a steer or a crash.
    Interrupted,
    /// Cut short by a failure.
    Error,
}

/// A tool call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ToolUse {
    /// The tool.
    pub name: String,
    /// What it was called with.
    pub arguments: Map<String, Value>,
    /// What it gave back, once it has.
    pub result: Option<String>,
    /// The model's id for the call, where the host builds the model's context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The key that the tool is given, where the host runs the tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_key: Option<CallKey>,
    /// The command that it ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<ExecutionId>,
    /// What it changed in files, as a unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// A turn and its outcome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Turn {
    /// The turn.
    pub turn_id: TurnId,
    /// Whether it has ended, and how.
    pub status: TurnStatus,
    /// When it began, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_ms: Option<u64>,
    /// When it ended, likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_ms: Option<u64>,
    /// Its tokens, once it has ended, if the provider counts them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// How full it left the context, where the size of that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextUse>,
    /// What it cost, if its agent says so or the host has prices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// Its last answer as JSON text, if that had to fit a schema and does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub json: Option<String>,
    /// The ended turn that it goes on from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<TurnId>,
    /// Whether a reply in it stopped at the model's limit on output. It is set when the turn ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Why it failed, or what cut it off. A turn that a person stopped has none.
    #[serde(flatten)]
    pub failure: Option<Failure>,
}

/// Whether a turn has ended, and how.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TurnStatus {
    /// Not ended.
    Running,
    /// Ended normally.
    Complete,
    /// Ended by a Stop, a crash, a shutdown or lost storage.
    Interrupted,
    /// Failed.
    Error,
}

impl TurnStatus {
    /// The word itself, as in logs and JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Complete => "complete",
            Self::Interrupted => "interrupted",
            Self::Error => "error",
        }
    }
}
