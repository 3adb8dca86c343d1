//! The client API as data: its methods, their types, and their form in JSON-RPC. It does no I/O.
//!
//! To add a method, give it a row in [`methods`] and types in [`params`] and [`results`], write its
//! handler in `service/handlers`, and run `cargo xtask schema`.

mod data;
mod decode;
mod detached;
pub mod envelope;
mod fault;
#[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
pub mod following;
pub mod methods;
pub mod params;
pub mod results;
mod scope;

pub use self::data::Data;
pub use decode::{decode_params, encode_params};
pub use detached::Detached;
#[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
pub use fault::INLINE_MESSAGE_BYTES;
pub use fault::{Explanation, Fault, MESSAGE_BYTES, MethodError};
pub use scope::AccessScope;
