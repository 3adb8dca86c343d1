//! A sandbox with a Codex home of its own.

use std::ops::{Deref, DerefMut};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, thread};

use camino::Utf8PathBuf;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use turnkeep::adapters::codex::{CodexProvider, Program};
use turnkeep::adapters::fs::FileJournal;
use turnkeep::{Delivery, Host, NewSession};
use turnkeep_testkit::openai::{Gate, Reply, Request};

use super::processes::Process;
use crate::support::client::Client;
use crate::support::network::assert_only_loopback;
use crate::support::sandbox::{Ran, Running, Sandbox};

const PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it asserts that no request to the model held a message twice.
pub struct Rig {
    sandbox: Sandbox,
    pub codex_home: Utf8PathBuf,
}

/// A command that runs until it is ended, and holds a named pipe open meanwhile.
pub struct EndlessCommand(pipe::Receiver);

impl Rig {
    pub fn new() -> Self {
        Self::with_provider_settings("")
    }

    pub fn with_provider_settings(settings: &str) -> Self {
        assert_only_loopback();
        let mut sandbox = Sandbox::unconfigured();
        let folders = ["CODEX_HOME", "HOME", "TMPDIR"].map(|name| (name, sandbox.root.join(name)));
        for (name, folder) in &folders {
            fs::create_dir(folder).unwrap();
            sandbox.set(name, folder.as_str());
        }
        sandbox.set("PATH", &env::var("PATH").unwrap());
        let [(_, codex_home), ..] = folders;
        let mut config = include_str!("config.toml").replace("SERVER", &sandbox.server.base_url());
        // This version lacks these features, and would begin each session with a warning.
        if program().contains("/0.157.1/") {
            for name in ["api_key_cyber_access_programs", "daemon_updates", "model_catalog_lookup"]
            {
                config = config.replace(&format!("{name} = false"), "");
            }
        }
        fs::write(codex_home.join("config.toml"), config + settings).unwrap();
        Self { sandbox, codex_home }
    }

    /// A host on the file journal, whose Codex gets the sandbox's environment and no other.
    pub fn host(&self) -> Host {
        let bare = Program::new(program()).env_clear();
        let program = self.env.iter().fold(bare, |program, (name, value)| program.env(name, value));
        let journal = FileJournal::new(self.home.join("sessions"));
        Host::builder(Arc::new(CodexProvider::new(program)), Arc::new(journal)).build()
    }

    pub async fn client(&self) -> Client {
        Client::create(self.host(), NewSession::new().cwd(&self.folder)).await
    }

    /// Starts `turnkeep run` on Codex.
    pub fn start_run(&self, args: &[&str]) -> Running<'_> {
        self.start_run_with(&format!("'{}'", program()), args)
    }

    /// [`start_run`](Self::start_run), losing the lines of Codex's output that `sed` selects so.
    pub fn start_run_losing(&self, selection: &str, args: &[&str]) -> Running<'_> {
        let filtered = format!(r#"sh -c '"$0" "$@" | sed -u "{selection} d"' '{}'"#, program());
        self.start_run_with(&filtered, args)
    }

    pub fn prompt(&self, args: &[&str]) -> Ran {
        self.start_run(args).finish()
    }

    /// The model's latest request, as `role: text`, without what Codex adds.
    pub fn model_saw(&self) -> Vec<String> {
        conversation(self.server.requests().last().unwrap())
    }

    pub fn last_tool_result(&self) -> String {
        self.server.requests().last().unwrap().tool_results().pop().unwrap()
    }

    /// Where timing decides a message's fate, its receipt must still be true.
    #[track_caller]
    pub fn assert_receipts_match_the_model(&self, client: &Client) {
        let seen = self.model_saw();
        for receipt in &client.view.submissions {
            let is_seen = seen.contains(&format!("user: {}", receipt.text));
            let agrees = match receipt.state {
                Delivery::Accepted { .. } => is_seen,
                Delivery::Rejected { .. } => !is_seen,
                Delivery::Unknown { .. } => true,
                Delivery::Queued { .. } | Delivery::Sent => false,
            };
            assert!(agrees, "{}: {}, but the model saw {seen:?}", receipt.text, client.states());
        }
    }

    pub fn processes(&self) -> Vec<Process> {
        Process::all_in(&self.folder)
    }

    /// `kill -9` of the binary itself, which npm's launcher may have started as its child.
    pub fn kill_codex(&self) {
        let mut binaries = self.processes();
        binaries.retain(|process| process.name == "codex");
        assert!(!binaries.is_empty(), "no Codex is running");
        binaries.iter().for_each(Process::kill);
    }

    /// Scripts the model to call an [`EndlessCommand`], and to be left waiting for it.
    pub fn push_endless_command(&self) -> EndlessCommand {
        let pipe = self.folder.join("alive");
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        self.server.push(command("exec > alive; echo; exec sleep 600"));
        EndlessCommand(pipe::OpenOptions::new().open_receiver(pipe).unwrap())
    }

    fn start_run_with(&self, codex: &str, args: &[&str]) -> Running<'_> {
        self.start(&[&["run", "--provider", "codex", "--provider-command", codex], args].concat())
    }
}

impl EndlessCommand {
    pub async fn started(&mut self) {
        let read = tokio::time::timeout(PATIENCE, self.0.read_u8()).await;
        read.expect("the command did not start").unwrap();
    }

    pub async fn ended(&mut self) {
        let read = tokio::time::timeout(PATIENCE, self.0.read(&mut [0])).await;
        assert_eq!(read.expect("the command is still running").unwrap(), 0);
    }
}

/// A reply that says `text`, and then never goes on.
pub fn stalled(text: &str) -> Reply {
    Reply::stream().delta(text).wait(&Gate::new())
}

pub fn command(cmd: &str) -> Reply {
    let arguments = json!({ "cmd": cmd, "yield_time_ms": 30_000 });
    Reply::stream().function_call("exec_command", arguments).finish()
}

/// Codex's own messages are in tags, such as `<environment_context>`, and may well repeat.
pub fn conversation(request: &Request) -> Vec<String> {
    let mut messages = request.messages();
    messages
        .retain(|(role, text)| matches!(&**role, "user" | "assistant") && !text.starts_with('<'));
    messages.iter().map(|(role, text)| format!("{role}: {text}")).collect()
}

impl Drop for Rig {
    fn drop(&mut self) {
        // A failed test leaves nothing running either.
        self.processes().iter().for_each(Process::kill);
        if thread::panicking() {
            return;
        }
        for messages in self.server.requests().iter().map(conversation) {
            for (index, message) in messages.iter().enumerate() {
                assert!(!messages[..index].contains(message), "twice in {messages:?}");
            }
        }
    }
}

impl Deref for Rig {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

fn program() -> String {
    env::var("TURNKEEP_TEST_CODEX").expect("run these tests with `cargo xtask real codex`")
}
