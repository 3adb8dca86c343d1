//! The same protocol on standard input and output.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::ChildStdout;

use serde_json::{Value, json};

use super::rig::{each, hold_next_reply, sandbox};
use crate::support::gateway::card;
use crate::support::sandbox::{Running, Sandbox};

struct Piped<'a> {
    running: Running<'a>,
    lines: Lines<BufReader<ChildStdout>>,
}

impl<'a> Piped<'a> {
    fn start(sandbox: &'a Sandbox) -> Self {
        let mut running = sandbox.start(&["serve", "--stdio"]);
        Self { lines: BufReader::new(running.child.stdout.take().unwrap()).lines(), running }
    }

    fn write(&mut self, line: &[u8]) {
        self.running.child.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        self.write(request.to_string().as_bytes());
        self.until(|message| message["id"] == method)["result"].take()
    }

    /// Every line on the way has to be JSON.
    fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let mut messages = self.lines.by_ref().map(|line| line.unwrap().parse().unwrap());
        messages.find(is_wanted).expect("the output ended")
    }
}

#[test]
fn a_conversation_works_on_stdio_and_the_end_of_input_ends_the_turn_cleanly() {
    let sandbox = sandbox();
    let (mut piped, gate) = (Piped::start(&sandbox), hold_next_reply(&sandbox));
    let session = piped.call("session.create", json!({}))["session_id"].take();
    let receipt = piped.call("prompt.submit", json!({"session_id": session, "text": "One\ntwo"}));
    assert_eq!(receipt["text"], "One\ntwo");
    gate.open();
    let end = piped.until(|message| message["params"]["type"] == "turn.complete");
    assert!(end["method"] == "event" && end["params"]["payload"]["status"] == "complete");
    assert_eq!(card(&sandbox), None);

    let gate = hold_next_reply(&sandbox);
    piped.call("prompt.submit", json!({"session_id": session, "text": "More"}));
    gate.wait_reached();
    while piped.call("session.snapshot", json!({"session_id": session}))["live_turn_id"].is_null() {
    }
    piped.running.finish().ok();
    assert_eq!(each(&sandbox.snapshot()["turns"], "status"), ["complete", "interrupted"]);
    assert!(sandbox.log().contains("status=interrupted"));
}

#[test]
fn a_bad_line_gets_its_error_and_the_next_one_is_served() {
    let sandbox = sandbox();
    let mut piped = Piped::start(&sandbox);
    let oversized = vec![b'x'; (8 << 20) + 1];
    let lines: [(&[u8], &str); 3] =
        [(b"{", "invalid_params"), (b"\xff\xfe", "invalid_params"), (&oversized, "too_large")];
    for (line, word) in lines {
        piped.write(line);
        let answer = piped.until(|_| true);
        assert!(answer["id"].is_null() && answer["error"]["message"] == word, "{answer}");
        assert_eq!(piped.call("session.list", json!({}))["sessions"], json!([]));
    }
    piped.running.finish().ok();
}

#[test]
fn requests_that_are_piped_in_are_all_answered_before_the_exit() {
    let sandbox = sandbox();
    let create =
        |id| format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": "session.create"}));
    let input: String = (0..5).map(create).collect();
    let answers = sandbox.pipe(&["serve", "--stdio"], input.as_bytes()).ok().events();
    assert_eq!(answers.iter().filter(|answer| answer["result"].is_object()).count(), 5);
    assert_eq!(sandbox.sessions().len(), 5);
}
