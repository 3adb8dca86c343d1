//! Why a call gave no result.

use crate::protocol::MethodError;
use crate::{Error, Failure, FailureReason};

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The service refused the request, or ended a subscription for this reason.
    #[error(transparent)]
    Refused(#[from] Error),
    #[error("the provider failed: {reason}")]
    ProviderFailed { reason: FailureReason, cause: Option<String> },
    /// A gateway refused with a word that this version does not know.
    #[error("{detail}")]
    UnknownRefusal { detail: String, hint: Option<String> },
    #[error("no gateway is running for this home")]
    NoGateway,
    /// No answer came. The gateway may still have acted on the request.
    #[error("{0}")]
    Unavailable(String),
    /// The parser's own message is left out, since it may quote a prompt.
    #[error("the gateway's answer was not understood")]
    NotUnderstood,
    #[error("the session no longer has the events that were shown")]
    Gap,
    #[error("{0}")]
    Internal(String),
}

impl From<MethodError> for ClientError {
    fn from(error: MethodError) -> Self {
        match error {
            MethodError::Refused(error) => error.into(),
            MethodError::Failed(Failure { reason, cause, .. }) => {
                Self::ProviderFailed { reason, cause: cause.map(|cause| cause.to_string()) }
            }
        }
    }
}
