//! Every limit, just under it and far over it. Those too slow for a debug build are in the soak.
#![cfg(target_os = "linux")]

mod gateway;
mod http;
mod input;
mod providers;
mod requests;
mod rig;
mod tools;
