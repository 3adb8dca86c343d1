//! Every built-in adapter and fake runs the public contract suites.

mod codex;
mod local;
mod models;
mod scripted;
