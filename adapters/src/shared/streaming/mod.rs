//! Reads a model's answer as it arrives: bytes become frames, and frames become events.
//!
//! An adapter supplies the second step for its API, as an [`answer::Fold`].

pub(crate) mod answer;
pub(crate) mod events;
pub(crate) mod frames;
pub(crate) mod reply_limits;
mod sse;
pub(crate) mod template;
