//! Calls of the tools that a session's client runs.
//!
//! Such a call is stored as an approval that has the call's key for its id, so it waits, expires and
//! outlives its host as any approval does. Clients never see it as one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Decision;
use crate::ids::{CallKey, RowId};

/// A call that waits for a client to run it, and to give its result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ToolRequest {
    /// The call. It is the same after a restart, so use it as an idempotency key.
    pub call_key: CallKey,
    /// The tool.
    pub name: String,
    /// What the model passed: any JSON object, whatever the tool's schema says.
    pub arguments: Map<String, Value>,
    /// The tool row that waits for it.
    pub row_id: RowId,
    /// When it fails for want of an answer, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_ms: Option<u64>,
}

/// What came of such a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ToolAnswer {
    /// What the tool gave.
    Result(String),
    /// Why it failed.
    Error(String),
}

impl ToolAnswer {
    /// The answer that is stored as `answers`.
    pub fn of(answers: &BTreeMap<String, Vec<String>>) -> Option<Self> {
        let text = |name: &str| answers.get(name).map(|texts| texts.concat());
        text("result").map(Self::Result).or_else(|| text("error").map(Self::Error))
    }
}

impl From<ToolAnswer> for Decision {
    fn from(answer: ToolAnswer) -> Self {
        let (name, text) = match answer {
            ToolAnswer::Result(text) => ("result", text),
            ToolAnswer::Error(text) => ("error", text),
        };
        Self::Answers([(name.to_owned(), vec![text])].into())
    }
}
