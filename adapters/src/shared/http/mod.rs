//! Requests to a model's server, and what its failures mean.

pub(crate) mod client;
#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(crate) mod errors;
pub(crate) mod network;
mod proxy;
mod server;
#[cfg(any(feature = "anthropic", feature = "openai"))]
mod transport;

pub use self::server::ConfigError;
pub(crate) use self::server::Server;
#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(crate) use self::transport::{Refusal, Response, Transport};
