//! Why a method gave no result, and the same as a JSON-RPC error.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use turnkeep_domain::client::{Conceal, Concealment};

use crate::{Error, ErrorKind, Failure};

/// The longest message that a client may send.
pub const MESSAGE_BYTES: usize = 8 << 20;
/// The same in a protocol that cannot send a file in pieces.
#[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
pub const INLINE_MESSAGE_BYTES: usize = 32 << 20;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const SERVER_ERROR: i32 = -32000;

/// Why a method gave no result.
#[derive(Debug, thiserror::Error)]
pub enum MethodError {
    #[error(transparent)]
    Refused(#[from] Error),
    /// The provider was asked, and failed.
    #[error("{0}")]
    Failed(Failure),
}

impl MethodError {
    pub fn invalid_params(detail: &str) -> Self {
        Error::new(ErrorKind::InvalidParams, detail).into()
    }
}

impl Conceal for MethodError {
    fn conceal(&mut self, concealment: Concealment) {
        match self {
            Self::Refused(error) => error.conceal(concealment),
            Self::Failed(failure) => failure.conceal(concealment),
        }
    }
}

/// Why a request was refused.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Fault {
    /// JSON-RPC's code.
    code: i32,
    /// The stable word.
    pub message: String,
    pub data: Explanation,
}

/// A refusal in words for a person.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Explanation {
    /// What exactly was wrong.
    pub detail: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// How many milliseconds to wait before asking again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
}

impl Explanation {
    pub fn new(detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), hint: None, retry_after_ms: None }
    }

    /// The error that was sent as this, unless `word` is no refusal that this version knows.
    pub fn to_error(&self, word: &str) -> Option<Error> {
        let mut error = Error::new(ErrorKind::deserialize(Value::from(word)).ok()?, &self.detail);
        error.hint.clone_from(&self.hint);
        error.retry_after = self.retry_after_ms.map(Duration::from_millis);
        Some(error)
    }
}

impl Fault {
    pub fn invalid_params(detail: impl Into<String>) -> Self {
        Error::new(ErrorKind::InvalidParams, detail).into()
    }

    pub fn invalid_request(detail: &str) -> Self {
        Self { code: INVALID_REQUEST, ..Self::invalid_params(detail) }
    }

    pub fn not_json(why: impl std::fmt::Display) -> Self {
        Self {
            code: PARSE_ERROR,
            ..Self::invalid_params(format!("the message is not JSON: {why}"))
        }
    }

    pub fn over(limit: usize) -> Self {
        let detail = format!("a message is at most {} MiB", limit >> 20);
        Error::new(ErrorKind::TooLarge, detail).into()
    }

    pub fn unencodable() -> Self {
        let data = Explanation::new("the answer could not be encoded");
        Self { code: INTERNAL_ERROR, message: "internal".to_owned(), data }
    }
}

impl From<MethodError> for Fault {
    fn from(error: MethodError) -> Self {
        match error {
            MethodError::Refused(error) => error.into(),
            MethodError::Failed(failure) => failure.into(),
        }
    }
}

impl From<Error> for Fault {
    fn from(Error { kind, detail, hint, retry_after, .. }: Error) -> Self {
        let code = match kind {
            ErrorKind::InvalidParams => INVALID_PARAMS,
            ErrorKind::UnknownMethod => METHOD_NOT_FOUND,
            _ => SERVER_ERROR,
        };
        let retry_after_ms = retry_after.map(|wait| wait.as_micros().div_ceil(1000) as u64);
        Self { code, message: kind.to_string(), data: Explanation { detail, hint, retry_after_ms } }
    }
}

impl From<Failure> for Fault {
    fn from(Failure { reason, cause, .. }: Failure) -> Self {
        let detail = cause.map_or_else(|| "the provider failed".to_owned(), |c| c.to_string());
        Self { code: SERVER_ERROR, message: reason.to_string(), data: Explanation::new(detail) }
    }
}
