//! The program in an empty environment, with a home, a folder and a scripted server of its own.

use std::fmt;
use std::fs;
use std::io::{Read, Write};
use std::process::{Child, Command, Output, Stdio};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use turnkeep_testkit::openai::ScriptedServer;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_turnkeep-under-test");

pub struct Sandbox {
    pub server: ScriptedServer,
    pub root: Utf8PathBuf,
    pub home: Utf8PathBuf,
    pub folder: Utf8PathBuf,
    pub env: Vec<(String, String)>,
    _temp: TempDir,
}

/// What a finished run printed. It displays with paths, ports and ids made stable.
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    scrubs: Vec<(String, &'static str)>,
}

pub struct Running<'a> {
    pub child: Child,
    sandbox: &'a Sandbox,
    printed: Vec<u8>,
}

impl Sandbox {
    /// With `OPENAI_BASE_URL` naming the server.
    pub fn new() -> Self {
        let mut sandbox = Self::unconfigured();
        sandbox.set("OPENAI_BASE_URL", &sandbox.server.base_url());
        sandbox
    }

    pub fn unconfigured() -> Self {
        // An isolated command has a `/tmp` of its own, which would hide all around its folder.
        let usual = env!("CARGO_TARGET_TMPDIR");
        let parent = if usual.starts_with("/tmp/") { "/var/tmp" } else { usual };
        let temp = tempfile::tempdir_in(parent).unwrap();
        let root = Utf8Path::from_path(temp.path()).unwrap().canonicalize_utf8().unwrap();
        let (home, folder) = (root.join("home"), root.join("folder"));
        fs::create_dir(&folder).unwrap();
        let env = vec![("TURNKEEP_HOME".to_owned(), home.to_string())];
        Self { server: ScriptedServer::start().unwrap(), root, home, folder, env, _temp: temp }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.push((name.to_owned(), value.to_owned()));
    }

    pub fn configure(&self, config: impl AsRef<[u8]>) {
        fs::create_dir_all(&self.home).unwrap();
        fs::write(self.home.join("config.toml"), config).unwrap();
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(self.env.iter().cloned()).current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.pipe(args, b"")
    }

    pub fn pipe(&self, args: &[&str], input: &[u8]) -> Ran {
        let mut child = self.command(PROGRAM, args).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // The program may refuse the input before it has read it all.
            scope.spawn(move || stdin.write_all(input));
            self.ran(child.wait_with_output().unwrap())
        })
    }

    pub fn start(&self, args: &[&str]) -> Running<'_> {
        self.watch(self.command(PROGRAM, args))
    }

    pub fn watch(&self, mut command: Command) -> Running<'_> {
        Running { child: command.spawn().unwrap(), sandbox: self, printed: Vec::new() }
    }

    pub fn ran(&self, output: Output) -> Ran {
        let address = self.server.base_url().replace("/v1", "");
        let mut scrubs = vec![(self.root.to_string(), "ROOT"), (address, "SERVER")];
        let sessions = fs::read_dir(self.home.join("sessions")).into_iter().flatten();
        scrubs.extend(
            sessions.map(|entry| (entry.unwrap().file_name().into_string().unwrap(), "ID")),
        );
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
            scrubs,
        }
    }

    /// Newest first.
    pub fn sessions(&self) -> Vec<String> {
        let list = self.run(&["sessions", "--json"]).last_json();
        list.as_array().unwrap().iter().map(|s| s["session_id"].as_str().unwrap().into()).collect()
    }

    pub fn show(&self) -> Ran {
        self.run(&["show", &self.sessions()[0]])
    }

    pub fn snapshot(&self) -> Value {
        self.run(&["show", &self.sessions()[0], "--json"]).last_json()
    }

    pub fn journal(&self, session: &str) -> Utf8PathBuf {
        self.home.join("sessions").join(session).join("journal.jsonl")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.join("logs/turnkeep.log")).unwrap()
    }

    /// The last request's messages, as `role: text`.
    pub fn context(&self) -> Vec<String> {
        let messages = talk(self.server.requests().last().unwrap());
        messages.iter().map(|(role, text)| format!("{role}: {text}")).collect()
    }

    /// Every file in the home, with its content.
    pub fn files(&self) -> Vec<(Utf8PathBuf, String)> {
        let (mut folders, mut files) = (vec![self.home.clone()], Vec::new());
        while let Some(folder) = folders.pop() {
            for path in folder.read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path()) {
                if path.is_dir() {
                    folders.push(path);
                } else {
                    let content = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
                    files.push((path, content));
                }
            }
        }
        files.sort();
        files
    }
}

impl Running<'_> {
    /// Reads stdout until it has `text`.
    pub fn expect(&mut self, text: &str) {
        let mut chunk = [0; 4096];
        while !String::from_utf8_lossy(&self.printed).contains(text) {
            let length = self.child.stdout.as_mut().unwrap().read(&mut chunk).unwrap();
            assert!(length > 0, "stdout ended without {text:?}");
            self.printed.extend(&chunk[..length]);
        }
    }

    pub fn signal(self, signal: Signal) -> Ran {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.finish()
    }

    pub fn finish(self) -> Ran {
        let mut output = self.child.wait_with_output().unwrap();
        output.stdout = [self.printed, output.stdout].concat();
        self.sandbox.ran(output)
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{self}");
        self
    }

    #[track_caller]
    pub fn assert_fails(&self, status: i32, words: &str) {
        assert!(self.status == Some(status) && self.stderr.contains(words), "{self}");
    }

    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn last_json(&self) -> Value {
        self.events().pop().unwrap_or_else(|| panic!("{self}"))
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text =
            self.status.map_or("killed\n".to_owned(), |status| format!("exit {status}\n"));
        for (name, printed) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !printed.is_empty() {
                text += &format!("[{name}]\n{printed}");
            }
        }
        f.write_str(
            &self.scrubs.iter().fold(text, |text, (real, stable)| text.replace(real, stable)),
        )
    }
}

/// A request's messages, without what its system prompt says of the folder and the system.
pub fn talk(request: &turnkeep_testkit::openai::Request) -> Vec<(String, String)> {
    let mut messages = request.messages();
    for (_, text) in messages.iter_mut().filter(|(role, _)| role == "system") {
        let Some((before, rest)) = text.split_once("Working folder: ") else { continue };
        let after = rest.split_once("(UTC).").unwrap().1;
        *text = format!("{}{after}", before.trim_end()).trim_start().to_owned();
    }
    messages.retain(|(role, text)| role != "system" || !text.is_empty());
    messages
}
