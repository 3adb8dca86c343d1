//! Every built-in adapter and fake runs the public contract suites.

mod broken;
mod codex;
mod faults;
mod local;
mod models;
mod scripted;
