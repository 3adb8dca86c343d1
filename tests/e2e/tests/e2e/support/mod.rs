//! What the tests share.

pub mod calls;
pub mod client;
pub mod codex;
pub mod files;
pub mod gateway;
pub mod lifeline;
pub mod logs;
pub mod network;
pub mod node;
pub mod peer;
pub mod sandbox;
pub mod session;

pub use sandbox::talk;

/// Shaped like a real key, but made here so that no scanner finds one in the sources.
pub fn token() -> String {
    ["sk", "proj", &"Zq7".repeat(9)].join("-")
}

/// Says that the running test cannot run here. In CI that fails the whole run.
pub fn skip(why: &str) {
    let log = std::env::var("TURNKEEP_SKIP_LOG").unwrap_or("/dev/stderr".into());
    let mut log = std::fs::File::options().append(true).open(log).unwrap();
    let line = format!("{}: {why}\n", std::thread::current().name().unwrap());
    std::io::Write::write_all(&mut log, line.as_bytes()).unwrap();
}
