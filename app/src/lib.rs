//! A durable host for AI agent conversations.
//!
//! A [`Host`] stands between clients and a provider. Nothing that it acknowledges is lost, nothing
//! is delivered twice, every failure says why, and no log holds a prompt or a secret.
//!
//! ```
//! # #[cfg(all(feature = "demo", feature = "memory"))]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use std::sync::Arc;
//! use turnkeep::adapters::{demo::DemoModel, memory::MemoryJournal};
//! use turnkeep::{AgentLoop, EventKind, Host, NewSession, Prompt};
//!
//! let provider = Arc::new(AgentLoop::new("demo", DemoModel::new()));
//! let host = Host::builder(provider, Arc::new(MemoryJournal::new())).build();
//! let (session, mut events) = host.create_session(NewSession::new()).await?;
//! host.submit(&session.session_id, Prompt::new("Hello")).await?;
//! loop {
//!     match events.next().await?.kind {
//!         EventKind::MessageDelta { text, .. } => print!("{text}"),
//!         EventKind::TurnComplete(_) | EventKind::InputRejected(_) => break,
//!         _ => {}
//!     }
//! }
//! host.shutdown().await;
//! # Ok(())
//! # }
//! # #[cfg(not(all(feature = "demo", feature = "memory")))]
//! # fn main() {}
//! ```
#![warn(missing_docs)]

pub mod adapters;
mod agent;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod client;
#[cfg(feature = "config")]
mod compose;
#[cfg(feature = "config")]
pub mod config;
#[cfg(feature = "gateway")]
mod gateway;
pub mod history;
mod host;
#[cfg(feature = "gateway")]
mod protocol;
#[cfg(feature = "gateway")]
mod service;
mod tools;

/// Who a [`Gateway`]'s users are, and what they may do.
#[cfg(feature = "axum-0-8")]
pub mod auth {
    pub use crate::protocol::AccessScope;
    #[cfg(feature = "jwt")]
    pub use crate::service::JwtSecret;
    pub use crate::service::{
        Action, AuthError, Authenticator, Authorizer, Credentials, Shares, User, Verdict,
    };
}

pub use agent::AgentLoop;
#[cfg(feature = "gateway")]
pub use gateway::{Gateway, GatewayBuilder};
pub use history::History;
pub use host::{
    Archive, Host, HostBuilder, Interrupt, NewFork, NewSession, Resumed, SessionInfo, Subscription,
    SubscriptionEnd,
};
#[doc(inline)]
pub use turnkeep_domain::{
    attachment::{Attachment, AttachmentError, MediaType},
    client::{
        AgentCommand, Approval, ApprovalKind, ApprovalPolicy, Choice, CommandOutput, Cursor,
        Decider, Decision, Delivery, Error, ErrorKind, Event, EventKind, Isolation, MessagePage,
        Mode, NewTask, Prompt, Question, Receipt, Reply, ReplyError, Resolution, Row, RowKind,
        RowStatus, RunningCommand, SessionChanges, Settlement, ShellRun, Snapshot, Task, TaskKind,
        TaskResult, ToolRequest, ToolUse, Toolset, Turn, TurnStatus, WaitingFor,
    },
    conversation::{Content, Part, Usage},
    expense::{ContextUse, Cost, Prices},
    failure::{Failure, FailureReason},
    ids::{
        ApprovalId, CallKey, Digest, ExecutionId, Fence, InputId, InvalidId, RequestId, RowId,
        SessionId, TaskId, TurnId, UserId,
    },
    machine::{OnRestart, StopOutcome},
    params::{Effort, InvalidParam, Params, Temperature, TopP},
    provider::Capabilities,
    redaction::{Cause, MaskStream, RedactionRule, Redactor},
    rejection::{Category, RejectionKind, Retry, classify},
};
pub use turnkeep_ports as ports;
