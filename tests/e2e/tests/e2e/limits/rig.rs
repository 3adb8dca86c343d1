//! The program under a cap on its memory, and providers that never stop talking.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use crate::support::gateway::Gateway;
use crate::support::sandbox::{PROGRAM, Ran, Sandbox};

/// A run that lasts longer has not met its limit. The largest take minutes in a busy debug build.
const PATIENCE: Duration = Duration::from_secs(600);

/// Answers as Codex does until a turn has opened, and then runs `turn.sh`.
const AGENT: &str = r#"
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9][0-9]*\).*/\1/p')
    [ -z "$id" ] || echo "{\"id\":$id,\"result\":{\"thread\":{\"id\":\"a\"},\"turn\":{\"id\":\"b\"}}}"
    case $line in *'"turn/start"'*)
        input=$(printf %s "$line" | sed 's/.*"clientUserMessageId":\("[^"]*"\).*/\1/')
        echo '{"method":"turn/started","params":{"turn":{"id":"b"}}}'
        echo "{\"method\":\"item/completed\",\"params\":{\"item\":{\"type\":\"userMessage\",\"clientId\":$input}}}"
        . ./turn.sh
        echo '{"method":"turn/completed","params":{"turn":{"id":"b","status":"completed"}}}'
    esac
done
"#;

/// A sandbox whose every process may allocate only so much. Its model answers `Fine.`
pub struct Capped {
    pub sandbox: Sandbox,
    /// The most that any of those processes was seen to have resident.
    pub peak_mib: Cell<u64>,
    ulimit: String,
}

impl Capped {
    pub fn at_mib(cap: u64) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.set("PATH", "/usr/bin:/bin");
        // Stacks count against the cap, so their number must not follow the machine's cores.
        sandbox.set("TOKIO_WORKER_THREADS", "2");
        sandbox.server.set_fallback(|_| Reply::text(["Fine."]));
        let ulimit = format!("ulimit -c 0; ulimit -d {}", cap << 10);
        Self { sandbox, peak_mib: Cell::new(0), ulimit }
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.feed(args, io::empty())
    }

    pub fn feed(&self, args: &[&str], mut input: impl Read + Send) -> Ran {
        let script = format!(r#"{}; exec "$0" "$@""#, self.ulimit);
        let args = [&["-c", &script, PROGRAM], args].concat();
        let mut child = self.sandbox.command("/bin/sh", &args).spawn().unwrap();
        let (mut stdin, pid, start) = (child.stdin.take().unwrap(), child.id(), Instant::now());
        thread::scope(|scope| {
            scope.spawn(move || io::copy(&mut input, &mut stdin));
            let output = scope.spawn(|| child.wait_with_output().unwrap());
            while !output.is_finished() {
                self.note_peak(pid);
                if start.elapsed() > PATIENCE {
                    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), Signal::KILL).unwrap();
                    panic!("the program was still running after {PATIENCE:?}");
                }
                thread::sleep(Duration::from_millis(5));
            }
            self.sandbox.ran(output.join().unwrap())
        })
    }

    pub fn gateway(&self) -> Gateway<'_> {
        Gateway::after(&self.sandbox, &self.ulimit)
    }

    pub fn note_peak(&self, pid: u32) {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let kib = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
        let kib: u64 = kib.map_or(0, |kib| kib.parse().unwrap());
        self.peak_mib.update(|peak| peak.max(kib >> 10));
    }

    /// The latest session, as a new process reads it.
    pub fn shown(&self) -> Value {
        self.run(&["show", &self.sandbox.sessions()[0], "--json"]).ok().last_json()
    }

    /// Makes the provider a Codex whose turns are this shell script.
    pub fn use_agent(&self, turn: &str) {
        self.sandbox
            .configure("default_profile = 'p'\n[profiles.p]\nprovider_command = 'sh agent.sh'\napprove = 'deny'");
        fs::write(self.sandbox.folder.join("agent.sh"), AGENT).unwrap();
        fs::write(self.sandbox.folder.join("turn.sh"), turn).unwrap();
    }

    /// Has the server at `base_url` answer a session's second turn.
    #[track_caller]
    pub fn assert_server_is_refused(&self, base_url: &str, limit: &str) {
        self.run(&["run", "First"]).ok();
        self.assert_next_turn_fails(&["--base-url", base_url], limit);
        self.run(&["run", "-c", "Third", "--base-url", &self.sandbox.server.base_url()]).ok();
        assert_eq!(self.sandbox.context()[..2], ["user: First", "assistant: Fine."]);
    }

    /// Has the script `turn` answer a session's second turn.
    #[track_caller]
    pub fn assert_agent_is_refused(&self, turn: &str, limit: &str) {
        self.use_agent("");
        self.run(&["run", "First"]).ok();
        self.use_agent(turn);
        self.assert_next_turn_fails(&[], limit);
        self.use_agent("");
        self.run(&["run", "-c", "Third"]).ok();
    }

    #[track_caller]
    fn assert_next_turn_fails(&self, options: &[&str], limit: &str) {
        let ran = self.run(&[&["run", "-c", "Second"], options].concat());
        let last_words: Vec<&str> = ran.stderr.lines().rev().take(3).collect();
        let names_it = last_words.iter().any(|line| line.contains(limit));
        assert!(ran.status == Some(1) && names_it, "{:?}: {last_words:?}", ran.status);
        let shown = self.shown();
        assert!(shown["messages"][0]["text"] == "First" && shown["damage"].is_null());
        assert!(shown["last_failure"]["cause"].as_str().unwrap().contains(limit));
    }
}

/// The base URL of a server whose every answer is `start`, and then `piece(0)`, `piece(1)` and so on.
pub fn endless(status: u16, start: &str, piece: impl Fn(u64) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base_url = format!("http://{}/v1", listener.local_addr().unwrap());
    let start = format!("HTTP/1.1 {status} Endless\r\nconnection: close\r\n\r\n{start}");
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            // An answer that comes before the request is a protocol error.
            let _ = BufReader::new(&socket).skip_until(b'\n');
            let mut pieces = [start.clone()].into_iter().chain((0..).map(&piece));
            let _hung_up = pieces.try_for_each(|piece| socket.write_all(piece.as_bytes()));
        }
    });
    base_url
}

/// One event of Chat Completions.
pub fn chunk(delta: Value) -> String {
    format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]}))
}
