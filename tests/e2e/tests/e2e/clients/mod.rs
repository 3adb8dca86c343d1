//! Clients that were not written for turnkeep: curl, the AI SDK, AG-UI and editors.

mod http;
mod real;

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout};

use serde_json::Value;

use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

/// A response that curl is reading.
pub struct Curl {
    child: Child,
    lines: BufReader<ChildStdout>,
    pub head: String,
}

impl Curl {
    /// With the admin's token.
    pub fn start(sandbox: &Sandbox, gateway: &Gateway, path: &str, more: &[&str]) -> Self {
        let bearer = format!("Authorization: Bearer {}", gateway.token);
        Self::bare(sandbox, gateway, path, &[&["-H", &bearer], more].concat())
    }

    pub fn bare(sandbox: &Sandbox, gateway: &Gateway, path: &str, more: &[&str]) -> Self {
        let url = format!("http://{}{path}", gateway.address());
        // The head goes to stdout at once only in this way.
        let args = [&["-sN", "-D-", "-m60", "-HExpect:", &url], more].concat();
        let mut child = sandbox.command("curl", &args).spawn().unwrap();
        let (mut lines, mut head) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        while lines.read_line(&mut head).unwrap() > 2 {}
        Self { child, lines, head: head.to_lowercase() }
    }

    pub fn status(&self) -> u16 {
        self.head[9..12].parse().unwrap()
    }

    pub fn body(mut self) -> String {
        std::io::read_to_string(&mut self.lines).unwrap()
    }

    /// The events up to one of this type, each with the id that it came under.
    pub fn until(&mut self, kind: &str) -> Vec<(Option<String>, Value)> {
        let (mut events, mut id) = (Vec::new(), None);
        for line in (&mut self.lines).lines().map(Result::unwrap) {
            id = line.strip_prefix("id: ").map(str::to_owned).or(id);
            if let Some(data) = line.strip_prefix("data: ") {
                events.push((id.take(), serde_json::from_str::<Value>(data).unwrap()));
                if events.last().unwrap().1["type"] == kind {
                    return events;
                }
            }
        }
        panic!("no `{kind}` after {events:?}");
    }
}

impl Drop for Curl {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
