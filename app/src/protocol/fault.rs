//! Why a method gave no result, and the same as a JSON-RPC error.

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Failure};

/// The longest message that a client may send.
pub const MESSAGE_BYTES: usize = 8 << 20;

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

    pub fn oversized() -> Self {
        let detail = format!("a message is at most {} MiB", MESSAGE_BYTES >> 20);
        Error::new(ErrorKind::TooLarge, detail).into()
    }

    pub fn unencodable() -> Self {
        let data = Explanation { detail: "the answer could not be encoded".to_owned(), hint: None };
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
    fn from(Error { kind, detail, hint, .. }: Error) -> Self {
        let code = match kind {
            ErrorKind::InvalidParams => INVALID_PARAMS,
            ErrorKind::UnknownMethod => METHOD_NOT_FOUND,
            _ => SERVER_ERROR,
        };
        Self { code, message: kind.to_string(), data: Explanation { detail, hint } }
    }
}

impl From<Failure> for Fault {
    fn from(Failure { reason, cause, .. }: Failure) -> Self {
        let detail = cause.map_or_else(|| "the provider failed".to_owned(), |c| c.to_string());
        let data = Explanation { detail, hint: None };
        Self { code: SERVER_ERROR, message: reason.to_string(), data }
    }
}
