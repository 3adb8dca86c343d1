//! Why a message was not delivered, and whether sending its text again can help.

use serde::{Deserialize, Serialize};

use crate::failure::{Failure, FailureReason};

/// Sorts a rejection into a category. [`Category::retry`] gives the advice that goes with it.
pub fn classify(kind: RejectionKind, reason: Option<FailureReason>) -> Category {
    use FailureReason as Reason;
    match (kind, reason) {
        (RejectionKind::Withdrawn, _) => Category::Withdrawn,
        (RejectionKind::StartFailed, _) => Category::StartFailed,
        (RejectionKind::Undelivered, _) | (RejectionKind::Refused, None) => Category::Undelivered,
        (RejectionKind::Refused, Some(reason)) => match reason {
            Reason::Auth | Reason::BillingWall | Reason::ModelNotFound => Category::Account,
            Reason::BadRequest | Reason::ContextOverflow | Reason::ContentFilter => {
                Category::Content
            }
            Reason::RateLimited
            | Reason::Overloaded
            | Reason::ServerError
            | Reason::Network
            | Reason::Timeout
            | Reason::StreamCut
            | Reason::ProviderExited => Category::Transport,
            // A wrong address or a broken adapter: the provider does not work as it is set up.
            Reason::Protocol | Reason::Internal => Category::StartFailed,
            Reason::HostRestarted | Reason::StorageUnavailable => Category::Undelivered,
        },
    }
}

/// What ended a message's delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RejectionKind {
    /// Stop or cancel.
    Withdrawn,
    /// The provider could not be started.
    StartFailed,
    /// The provider refused it, or failed before taking it.
    Refused,
    /// The host restarted or the session closed. A kind from a newer version reads as this.
    // Serde needs it last, so it has a number that a new variant will not shift.
    #[serde(other)]
    Undelivered = 255,
}

/// The class of a rejection, for a client that decides what to do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Category {
    /// Stop or cancel. Not a failure.
    Withdrawn,
    /// A rate limit, an overload, or a server or network error.
    Transport,
    /// The provider could not be started, or does not speak the expected protocol.
    StartFailed,
    /// The key, the billing or the model name.
    Account,
    /// The provider refused this message: malformed, too long or filtered.
    Content,
    /// The host restarted or the session closed.
    // Serde needs it last, so it has a number that a new variant will not shift.
    #[serde(other)]
    Undelivered = 255,
}

/// When sending the same text again, under a new id, can succeed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Retry {
    /// At once.
    Now,
    /// After a wait.
    Later,
    /// Only once the message or the settings have changed.
    AfterChange,
}

impl Category {
    /// The advice for this category.
    pub fn retry(self) -> Retry {
        match self {
            Self::Withdrawn | Self::Undelivered => Retry::Now,
            Self::Transport => Retry::Later,
            Self::StartFailed | Self::Account | Self::Content => Retry::AfterChange,
        }
    }

    /// The word itself, as in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Withdrawn => "withdrawn",
            Self::Undelivered => "undelivered",
            Self::Transport => "transport",
            Self::StartFailed => "start_failed",
            Self::Account => "account",
            Self::Content => "content",
        }
    }
}

/// A rejection as it is stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub kind: RejectionKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

impl Rejection {
    pub const WITHDRAWN: Self = Self { kind: RejectionKind::Withdrawn, failure: None };

    pub fn new(kind: RejectionKind, failure: Failure) -> Self {
        Self { kind, failure: Some(failure) }
    }

    pub fn category(&self) -> Category {
        classify(self.kind, self.failure.as_ref().map(|failure| failure.reason))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use FailureReason as Reason;
    use RejectionKind as Kind;

    #[test]
    fn each_rejection_has_its_category_and_advice() {
        for (kind, reason, category, retry) in [
            (Kind::Withdrawn, None, Category::Withdrawn, Retry::Now),
            (Kind::Undelivered, Some(Reason::HostRestarted), Category::Undelivered, Retry::Now),
            (Kind::StartFailed, Some(Reason::Auth), Category::StartFailed, Retry::AfterChange),
            (Kind::Refused, Some(Reason::RateLimited), Category::Transport, Retry::Later),
            (Kind::Refused, Some(Reason::Overloaded), Category::Transport, Retry::Later),
            (Kind::Refused, Some(Reason::ServerError), Category::Transport, Retry::Later),
            (Kind::Refused, Some(Reason::Network), Category::Transport, Retry::Later),
            (Kind::Refused, Some(Reason::Auth), Category::Account, Retry::AfterChange),
            (Kind::Refused, Some(Reason::BillingWall), Category::Account, Retry::AfterChange),
            (Kind::Refused, Some(Reason::ModelNotFound), Category::Account, Retry::AfterChange),
            (Kind::Refused, Some(Reason::BadRequest), Category::Content, Retry::AfterChange),
            (Kind::Refused, Some(Reason::ContextOverflow), Category::Content, Retry::AfterChange),
            (Kind::Refused, Some(Reason::ContentFilter), Category::Content, Retry::AfterChange),
            (Kind::Refused, Some(Reason::Protocol), Category::StartFailed, Retry::AfterChange),
        ] {
            let found = classify(kind, reason);
            assert_eq!((found, found.retry()), (category, retry), "{kind:?} {reason:?}");
        }
    }

    #[test]
    fn a_kind_from_a_newer_version_reads_as_undelivered() {
        let rejection: Rejection = serde_json::from_str(r#"{"kind":"not_invented_yet"}"#).unwrap();
        assert_eq!(rejection.category(), Category::Undelivered);
    }
}
