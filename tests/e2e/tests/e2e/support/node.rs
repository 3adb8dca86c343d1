//! Scripts that a test drives in Node.js.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::gateway::Gateway;
use crate::support::sandbox::{PROGRAM, Sandbox};

/// Gives `sandbox` the packages that `variable` names, and `turnkeep` on its `PATH`.
pub fn with_node(mut sandbox: Sandbox, variable: &str) -> Sandbox {
    let modules = env::var(variable).expect("run it with `cargo xtask real`");
    let bin = sandbox.root.join("bin");
    std::fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(PROGRAM, bin.join("turnkeep")).unwrap();
    sandbox.set("PATH", &format!("{bin}:{modules}/.bin:/usr/bin:/bin"));
    sandbox.set("TURNKEEP_TOKEN", &"t".repeat(40));
    std::os::unix::fs::symlink(modules, sandbox.root.join("node_modules")).unwrap();
    sandbox
}

/// Kills it, and starts another at the same address.
pub fn restart<'a>(sandbox: &'a Sandbox, gateway: Gateway) -> Gateway<'a> {
    let address = gateway.address().to_owned();
    gateway.signal(Signal::KILL);
    Gateway::spawn(
        sandbox,
        sandbox.command(PROGRAM, &["serve", "--listen", &address, "--on-restart", "continue"]),
    )
}

/// A page's first block in this language.
pub fn pasted<'a>(page: &'a str, language: &str) -> &'a str {
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

/// A program that takes and gives a line of JSON at a time.
pub struct Talker {
    pub child: Child,
    lines: BufReader<ChildStdout>,
}

impl Talker {
    pub fn start(sandbox: &Sandbox, program: &str, args: &[&str]) -> Self {
        let mut child = sandbox.command(program, args).stderr(Stdio::inherit()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// A script, whose functions [`call`](Self::call) then calls.
    pub fn script(sandbox: &Sandbox, gateway: &Gateway, script: &str, more: &str) -> Self {
        sandbox.write("obey.mjs", include_str!("obey.mjs"));
        sandbox.write("client.mjs", script);
        let url = format!("http://{}", gateway.address());
        Self::start(sandbox, "node", &["client.mjs", &url, &gateway.token, more])
    }

    pub fn write(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn read(&mut self) -> Value {
        serde_json::from_str(&(&mut self.lines).lines().next().expect("it ended").unwrap()).unwrap()
    }

    pub fn call(&mut self, function: &str, args: Value) -> Value {
        self.write(&json!([function, args]));
        self.read()
    }
}

impl Drop for Talker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
