//! Any server that speaks the OpenAI API.

mod chat;
mod endpoint;
mod errors;
mod frames;
mod http;
mod loose;
mod models;
mod sse;

pub use chat::ChatModel;
pub use endpoint::{ConfigError, Endpoint};
