//! One handler for each row of the table of methods.

mod executions;
mod info;
mod lists;
mod prompts;
mod sessions;
mod tasks;
