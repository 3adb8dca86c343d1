//! The client API as JSON-RPC 2.0, over WebSocket, lines of text or HTTP, and as chat protocols.
//!
//! Each transport has a folder, and only translates: `rpc` is what those that speak JSON-RPC share.

#[cfg(feature = "axum-0-8")]
mod access;
mod builder;
mod handle;
#[cfg(feature = "http")]
mod http;
mod lines;
#[cfg(feature = "jwt")]
mod peers;
#[cfg(feature = "axum-0-8")]
mod routes;
mod rpc;
#[cfg(test)]
mod schema;
#[cfg(test)]
mod typescript;
#[cfg(feature = "axum-0-8")]
mod websocket;

pub use builder::GatewayBuilder;
pub use handle::Gateway;
#[cfg(feature = "cli")]
pub(crate) use {http::Admitted, lines::LineReader};
