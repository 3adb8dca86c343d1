//! Reads the error bodies of OpenAI-style APIs, whether they come from a server or through an agent.
#![cfg_attr(
    not(feature = "openai"),
    allow(dead_code, reason = "an agent passes on only some kinds")
)]

mod complaint;
mod reason;

pub(crate) use complaint::Complaint;
pub(crate) use reason::classify;
