//! A search through many ordinary sessions, as this program writes them.

use std::process::Command;
use std::time::Instant;

use serde_json::json;

use crate::program::{Home, Program};
use crate::{median, ms, scaled};

const TURNS: usize = 10;

pub fn measure(program: &Program) {
    if program.is_baseline {
        return;
    }
    let home = Home::new();
    let gateway = program.serve(&home, &[]);
    let mut peer = gateway.connect();
    let id = peer.call("session.create", json!({}))["session_id"].take();
    for _ in 0..TURNS {
        peer.call("prompt.submit", json!({"session_id": id, "text": "Which tree comes first?"}));
        peer.until("turn.complete");
    }
    gateway.stop();
    // A copy cannot use its original's checkpoint, so every journal is read whole.
    let (sessions, count) = (home.path.join("sessions"), scaled(1_000));
    let script =
        format!("for n in $(seq 2 {count}); do cp -r {} copy$n; done", id.as_str().unwrap());
    assert!(
        Command::new("sh").args(["-c", &script]).current_dir(sessions).status().unwrap().success()
    );
    for (words, what) in [("quince", "none"), ("plum", "all")] {
        let time = |_| {
            let start = Instant::now();
            program.start(&home, &["sessions", "--search", words]).wait();
            ms(start.elapsed())
        };
        let what =
            format!("a search in {count} sessions of {TURNS} turns that finds {what}, in ms");
        program.at_most(&what, median((0..5).map(time)), 1000.0);
    }
}
