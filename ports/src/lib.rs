//! The traits that a turnkeep adapter implements, and the types that cross them.
//!
//! With the `mocks` feature, each trait has a `mockall` mock beside it.
#![warn(missing_docs)]

mod attachments;
pub mod history;
mod indexed;
pub mod journal;
#[doc(hidden)]
pub mod mcp;
pub mod model;
mod paths;
pub mod process;
pub mod provider;
mod seekable;
pub mod terminal;
pub mod tool;

pub use async_trait::async_trait;
#[doc(hidden)]
pub use paths::expand_home;
pub use turnkeep_domain::attachment::{Attachment, AttachmentError, Base64, MediaType};
pub use turnkeep_domain::conversation::{Call, Content, Message, Part, Role, Usage};
pub use turnkeep_domain::expense::{ContextUse, Cost};
pub use turnkeep_domain::failure::{Failure, FailureReason, ProviderError};
pub use turnkeep_domain::ids::{
    CallKey, Digest, ExecutionId, Fence, HostId, InputId, InvalidId, SessionId, TurnId, UserId,
};
pub use turnkeep_domain::params::{Effort, InvalidParam, Params, Temperature, TopP};
pub use turnkeep_domain::redaction::{Cause, MaskStream, RedactionRule, Redactor};
pub use turnkeep_domain::support::Support;
