//! Requests to a model's server, and what its failures mean.

mod client;
pub(crate) mod errors;
mod network;
mod proxy;
mod server;
mod transport;

pub use self::server::ConfigError;
pub(crate) use self::server::Server;
pub(crate) use self::transport::{Refusal, Response, Transport};
