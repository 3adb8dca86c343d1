use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::ids::{ApprovalId, RowId, TaskId, UserId};

/// Something that a provider may do only with a person's word, or a question that it asks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Approval {
    /// The approval.
    pub approval_id: ApprovalId,
    /// What it is about.
    pub kind: ApprovalKind,
    /// The tool row that waits for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_id: Option<RowId>,
    /// The side agent that waits for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    /// One line for a person.
    pub summary: String,
    /// The exact command or diff.
    pub detail: String,
    /// The folder that a command would run in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub cwd: Option<Utf8PathBuf>,
    /// The choices that are allowed.
    pub choices: Vec<Choice>,
    /// What a question asks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// Whether it stays pending with nobody watching, and through restarts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits: bool,
    /// When it is declined for want of an answer, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_ms: Option<u64>,
    /// Whether the command would run in the host's sandbox.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sandboxed: bool,
    /// The tool that [`Choice::Session`] would allow, whatever it is called with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Whether the policy answered at once, so that nobody need be asked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub automatic: bool,
    /// Whether it stands for a [`ToolRequest`](super::ToolRequest).
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub is_for_client: bool,
}

/// What an approval is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalKind {
    /// Running a command.
    Command,
    /// Changing files.
    FileChange,
    /// Calling another tool.
    Tool,
    /// No permission, but answers.
    Question,
}

/// One thing that a provider wants to know.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Question {
    /// The key of its answer.
    pub id: String,
    /// The question.
    pub text: String,
    /// Suggested answers.
    pub options: Vec<String>,
}

impl Question {
    /// A question with suggested answers.
    pub fn new(id: impl Into<String>, text: impl Into<String>, options: Vec<String>) -> Self {
        Self { id: id.into(), text: text.into(), options }
    }
}

/// A yes or no.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Choice {
    /// Yes, this time.
    Once,
    /// Yes, and for the rest of the session to the identical command in that folder, or to the
    /// approval's [`tool`](Approval::tool).
    Session,
    /// No.
    Deny,
}

/// The answer to an approval or a question.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// One of the approval's choices.
    Choice(Choice),
    /// Answers by question id.
    Answers(BTreeMap<String, Vec<String>>),
}

/// The answer that won.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Settlement {
    /// The answer.
    #[serde(flatten)]
    pub decision: Decision,
    /// Who gave it.
    pub by: Decider,
    /// Which user that was, if the client had a user's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
}

/// Who settled an approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decider {
    /// A client.
    Client,
    /// The policy, its timeout, or an earlier [`Choice::Session`].
    Policy,
    /// Nobody: its turn ended, or the provider took it back.
    Closed,
}

/// How a host answers approvals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalPolicy {
    /// Ask the session's subscribers, and decline if it has none.
    #[default]
    Ask,
    /// Allow everything. Questions are still asked.
    Allow,
    /// Decline everything.
    Deny,
    /// Wait for an answer, with or without a subscriber.
    Wait,
    /// Run commands in a sandbox, and ask nothing about them or about changes to the working
    /// folder. Anything else waits for an answer, as under [`Wait`](Self::Wait).
    Auto,
}

impl ApprovalPolicy {
    /// Whether an approval stays pending with nobody watching.
    #[doc(hidden)]
    pub fn waits(self) -> bool {
        matches!(self, Self::Wait | Self::Auto)
    }
}
