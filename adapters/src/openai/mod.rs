//! Any server that speaks the OpenAI API.

mod answer;
mod chat;
mod endpoint;
mod errors;
mod frames;
mod held;
mod history;
mod http;
mod loose;
mod models;
mod outbox;
mod responses;
mod sse;

pub use chat::ChatModel;
pub use endpoint::{ConfigError, Endpoint};
pub use responses::ResponsesModel;
