//! The client API over a host: who may do what, the defaults, and the order of one caller's requests.
//!
//! Every transport, and the client in this process, opens a [`ServiceConnection`] and calls methods on it.
//! A call is counted against its user's `shares`, checked against their `rights`, and then either
//! handled here or, by `forwarding`, sent to the gateway that holds its session.
#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "some of it is for transports that are left out")
)]

mod auth;
mod caller;
mod capacity;
#[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
mod chats;
mod connection;
mod context;
mod feeds;
mod forwarding;
mod handlers;
#[cfg(feature = "jwt")]
mod jwt;
mod line;
mod peers;
mod queue;
mod rights;
mod seat;
mod shared;
mod shares;
#[cfg(test)]
pub(crate) mod tests;
mod watching;

#[cfg(feature = "ai-sdk")]
pub(crate) use crate::host::unix_ms;
pub use auth::{Action, AuthError, Authenticator, Authorizer, Credentials, User, Verdict};
pub use caller::Caller;
pub use capacity::{DescriptorLimit, Limits, MemoryLimit};
#[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
pub use chats::Chat;
pub use connection::{Handled, ServiceConnection};
pub use context::Handler;
pub use feeds::{EventFeed, FeedChange, Feeds};
#[cfg(feature = "jwt")]
pub use jwt::JwtSecret;
pub use peers::{PeerError, PeerEvents, Peers};
pub use shared::{DefaultModel, Defaults, Policy, Service};
pub use shares::Shares;

// The host's types that appear in this module's signatures.
pub use crate::host::{Host, SharedEvent, Subscription, SubscriptionEnd};
