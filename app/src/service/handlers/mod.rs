//! One handler for each row of the table of methods.

mod attachments;
mod auth;
pub(super) mod equipping;
mod executions;
mod info;
mod lists;
mod prompts;
mod sessions;
mod tasks;
mod usage;
