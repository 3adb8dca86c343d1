//! How soon the REPL is ready, and how its drawing grows with a reply.
#![allow(clippy::unwrap_used)]

#[path = "../commands/targets.rs"]
#[allow(dead_code, reason = "shared with the other benchmarks")]
mod targets;

use std::io::{Read, Write};
use std::process::Child;
use std::time::{Duration, Instant};

use pty_process::Size;
use pty_process::blocking::{Command, Pty, open};
use serde_json::json;
use targets::at_most;
use tempfile::TempDir;
use turnkeep_testkit::openai::{Reply, ScriptedServer};

const DELTAS: usize = 20_000;
const MARKDOWN: &str = "## A heading\n\nSome **bold words** and `code` in a sentence that is long \
    enough to wrap at least once on a screen of eighty columns.\n\n- an item\n- another item\n\n\
    ```rust\nlet total = parts.iter().sum();\n```\n\n";
const ONE_LINE: &str = "words with **no end** of line ";

fn main() {
    let server = ScriptedServer::start().unwrap();
    at_most(
        "the first prompt, in ms from the start",
        median_ms(51, || Repl::start(&server).1),
        30.0,
    );
    for (name, text) in [("Markdown", MARKDOWN), ("one line", ONE_LINE)] {
        let [short, long] = [DELTAS, 10 * DELTAS].map(|deltas| {
            let body = stream_of(text, deltas);
            median_ms(11, || drawing_time(&server, &body))
        });
        at_most(&format!("{DELTAS} deltas of {name}, in ms"), short, 1000.0);
        at_most(&format!("ten times that ({long:.0} ms), as a multiple"), long / short, 12.0);
    }
}

/// From Enter until the turn's last line is drawn.
fn drawing_time(server: &ScriptedServer, body: &str) -> Duration {
    server.push(Reply::raw(200, [body]).header("content-type", "text/event-stream"));
    let (mut repl, _) = Repl::start(server);
    let started = Instant::now();
    repl.pty.write_all(b"Go\r").unwrap();
    let drawn = repl.read_until("tokens: 1 in");
    assert!(drawn > body.matches("data: ").count(), "the reply was not drawn");
    started.elapsed()
}

fn stream_of(text: &str, deltas: usize) -> String {
    let delta = |word: &str| json!({"choices": [{"index": 0, "delta": {"content": word}}]});
    let end = json!({
        "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1, "completion_tokens": deltas},
    });
    let chunks = text.split_inclusive(' ').cycle().take(deltas).map(delta).chain([end]);
    chunks.map(|chunk| format!("data: {chunk}\n\n")).collect::<String>() + "data: [DONE]\n\n"
}

fn median_ms(runs: usize, time: impl Fn() -> Duration) -> f64 {
    let mut times: Vec<Duration> = (0..runs).map(|_| time()).collect();
    times.select_nth_unstable(runs / 2).1.as_secs_f64() * 1000.0
}

struct Repl {
    pty: Pty,
    child: Child,
    _home: TempDir,
}

impl Repl {
    fn start(server: &ScriptedServer) -> (Self, Duration) {
        let (home, (pty, its_end)) =
            (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), open().unwrap());
        pty.resize(Size::new(24, 80)).unwrap();
        let command = Command::new(env!("CARGO_BIN_EXE_turnkeep-under-test")).env_clear();
        let command = command.env("TURNKEEP_HOME", home.path()).args([
            "--model",
            "any",
            "--base-url",
            &server.base_url(),
        ]);
        let started = Instant::now();
        let mut repl = Self { child: command.spawn(its_end).unwrap(), pty, _home: home };
        repl.read_until("❯");
        (repl, started.elapsed())
    }

    /// Gives the number of bytes read.
    fn read_until(&mut self, text: &str) -> usize {
        let (mut recent, mut chunk, mut total) = (Vec::new(), vec![0; 65_536], 0);
        while !String::from_utf8_lossy(&recent).contains(text) {
            recent.drain(..recent.len().saturating_sub(text.len()));
            let length = self.pty.read(&mut chunk).unwrap();
            assert!(length > 0, "the REPL ended");
            recent.extend(&chunk[..length]);
            total += length;
        }
        total
    }
}

impl Drop for Repl {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
