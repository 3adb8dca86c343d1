//! What an adapter says of a part of a message that it has no form for.
//!
//! `Part` can grow, and the compiler does not point another crate to a new kind. So each adapter
//! converts content in one `match`, whose last arm refuses the message instead of dropping the part.

use turnkeep_ports::{FailureReason, ProviderError};

pub(crate) fn unsupported_part() -> ProviderError {
    let message = "the message holds a kind of content that this provider cannot take";
    ProviderError::new(FailureReason::BadRequest, message)
}
