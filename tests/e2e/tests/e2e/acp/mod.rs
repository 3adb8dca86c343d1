//! The ACP adapter.

mod misbehaving;
mod real;
