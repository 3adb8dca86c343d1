//! JSON-RPC over any transport that carries whole messages both ways.

mod buffer;
mod connection;
pub(super) mod dispatch;
#[cfg(test)]
mod tests;

pub(super) use buffer::Outbound;
#[cfg(feature = "axum-0-8")]
pub(super) use connection::Ending;
pub(super) use connection::{MessageWriter, OnLag, RpcConnection};
