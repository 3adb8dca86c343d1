use super::{Approval, Error, Receipt, Turn};

/// All that was said in answer to one message.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The text of the turn's replies, with a blank line between them.
    pub text: String,
    /// The turn, which has ended.
    pub turn: Turn,
}

/// Why a message has no whole reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplyError {
    /// The host refused the request. Repeating it under the same input id is safe.
    #[error(transparent)]
    Refused(#[from] Error),
    /// The message is rejected or unknown, as its receipt says.
    #[error("the message was not accepted{}", because(.0.state.failure()))]
    NotAccepted(Box<Receipt>),
    /// The turn was interrupted or failed. This is what it had said.
    #[error("the turn ended as {}{}", .0.turn.status.as_str(), because(.0.turn.failure.as_ref()))]
    Unfinished(Box<Reply>),
    /// The session waits for this approval, and nobody is watching. Answer it, and ask again.
    #[error("the session waits for `{}`", .0.approval_id)]
    Waiting(Box<Approval>),
}

fn because(failure: Option<&crate::failure::Failure>) -> String {
    failure.map(|failure| format!(": {failure}")).unwrap_or_default()
}
