//! The PostgreSQL stores. All but the tests of URLs need a real server.

mod connections;
mod contracts;
mod dumps;
mod forwarding;
mod gateways;
mod hosts;
mod leases;
mod migrations;
mod moving;
mod pickup;
mod programs;
mod readers;
mod relay;
mod rig;
mod rows;
pub mod server;
mod soak;
mod urls;
