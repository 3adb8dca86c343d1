//! Why something failed: a stable word for programs, and a safe sentence for people.

use std::any::Any;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::conversation::Content;
use crate::redaction::{Cause, Redactor, UnsafeText};

/// The stable word for a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureReason {
    /// The key is missing or was refused.
    Auth,
    /// The account has no credit or quota left.
    BillingWall,
    /// Too many requests or tokens for now.
    RateLimited,
    /// The provider has no capacity for now.
    Overloaded,
    /// The conversation does not fit the model.
    ContextOverflow,
    /// The provider does not offer the model to this account.
    ModelNotFound,
    /// A moderation filter refused the prompt or the reply.
    ContentFilter,
    /// The provider called the request malformed.
    BadRequest,
    /// The provider failed on its side.
    ServerError,
    /// The provider could not be reached.
    Network,
    /// The provider stayed silent for too long.
    Timeout,
    /// The reply broke off.
    StreamCut,
    /// The answer was not in the protocol that was expected.
    Protocol,
    /// The provider's process ended or could not be started.
    ProviderExited,
    /// The host ended first.
    HostRestarted,
    /// The journal could not be written or read.
    StorageUnavailable,
    /// Anything else, such as an adapter's panic or a word from a newer version.
    // Serde needs it last, so it has a number that a new variant will not shift.
    #[serde(other)]
    Internal = 255,
}

impl FailureReason {
    /// The word itself, as in logs and JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auth => "auth",
            Self::BillingWall => "billing_wall",
            Self::RateLimited => "rate_limited",
            Self::Overloaded => "overloaded",
            Self::ContextOverflow => "context_overflow",
            Self::ModelNotFound => "model_not_found",
            Self::ContentFilter => "content_filter",
            Self::BadRequest => "bad_request",
            Self::ServerError => "server_error",
            Self::Network => "network",
            Self::Timeout => "timeout",
            Self::StreamCut => "stream_cut",
            Self::Protocol => "protocol",
            Self::ProviderExited => "provider_exited",
            Self::HostRestarted => "host_restarted",
            Self::StorageUnavailable => "storage_unavailable",
            Self::Internal => "internal",
        }
    }

    /// Whether waiting alone can cure it.
    pub fn is_passing(self) -> bool {
        matches!(
            self,
            Self::RateLimited
                | Self::Overloaded
                | Self::ServerError
                | Self::Network
                | Self::Timeout
                | Self::StreamCut
        )
    }
}

impl fmt::Display for FailureReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A failure that is safe to store, log and show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Failure {
    /// The stable word.
    #[serde(rename = "failure_reason")]
    pub reason: FailureReason,
    /// What happened, where anything is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(f, "{}: {cause}", self.reason),
            None => self.reason.fmt(f),
        }
    }
}

impl std::error::Error for Failure {}

impl From<FailureReason> for Failure {
    fn from(reason: FailureReason) -> Self {
        Self { reason, cause: None }
    }
}

/// A failure as an adapter reports it.
///
/// Its message may quote prompts and keys, so `Display` and `Debug` leave it out.
/// [`redact`](Self::redact) is the only way to read it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the provider failed: {reason}")]
pub struct ProviderError {
    reason: FailureReason,
    kind: Option<&'static str>,
    message: UnsafeText,
    private: Vec<Content>,
}

impl ProviderError {
    /// A classified failure.
    pub fn new(reason: FailureReason, message: impl Into<String>) -> Self {
        Self { reason, kind: None, message: UnsafeText::new(message), private: Vec::new() }
    }

    /// An `internal` failure. Its cause names the `kind`, then the message if there is one.
    pub fn internal(kind: &'static str, message: impl Into<String>) -> Self {
        Self { kind: Some(kind), ..Self::new(FailureReason::Internal, message) }
    }

    /// An `internal` failure from a caught panic.
    #[doc(hidden)]
    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::internal("panic", message.unwrap_or_default())
    }

    /// Puts `words` before the message, where the cap on a cause cannot cut them off.
    #[must_use]
    pub fn context(self, words: &str) -> Self {
        Self { message: self.message.prefixed(words), ..self }
    }

    /// Names private text that the message may quote, and that the journal does not have.
    #[must_use]
    pub fn may_quote(mut self, text: impl Into<Content>) -> Self {
        self.private.push(text.into());
        self
    }

    /// The stable word.
    pub fn reason(&self) -> FailureReason {
        self.reason
    }

    /// Makes the failure safe: removes secrets, and quotes of any text in `conversation`.
    pub fn redact<'a>(
        &'a self,
        redactor: &Redactor,
        conversation: impl IntoIterator<Item = &'a str>,
    ) -> Failure {
        let text = match self.kind {
            Some(kind) => &self.message.prefixed(kind),
            None => &self.message,
        };
        let private = self.private.iter().flat_map(Content::texts);
        Failure { reason: self.reason, cause: redactor.cause(text, private.chain(conversation)) }
    }
}
