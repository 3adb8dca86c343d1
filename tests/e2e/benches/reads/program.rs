//! The binaries that are measured, and their processes.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::peer::Peer;
use crate::targets::at_most;

/// A binary that needs far too much memory aborts at 4 GiB, and leaves no core file.
const CAPPED: &str = r#"ulimit -c 0 && ulimit -d 4194304 && exec "$0" "$@""#;

#[derive(Clone)]
pub struct Program {
    path: Utf8PathBuf,
    pub base_url: String,
    pub is_baseline: bool,
}

pub struct Home {
    pub path: Utf8PathBuf,
    /// Where its sessions work. At first this is the home itself.
    pub folder: Utf8PathBuf,
    _guard: TempDir,
}

/// It is killed when dropped.
pub struct Process(Child);

pub struct Gateway {
    pub process: Process,
    address: String,
    bearer: String,
}

impl Home {
    /// The system's temporary folder may be in memory, where a sync costs nothing.
    pub fn new() -> Self {
        let guard = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = Utf8Path::from_path(guard.path()).unwrap().canonicalize_utf8().unwrap();
        Self { folder: path.clone(), path, _guard: guard }
    }
}

impl Program {
    /// The baseline, if there is one, and the working files' binary.
    pub fn all(base_url: &str) -> Vec<Self> {
        let program = |path: String, is_baseline| Self {
            path: path.into(),
            base_url: base_url.to_owned(),
            is_baseline,
        };
        let baseline = std::env::var("TURNKEEP_BENCH_BASELINE").map(|path| program(path, true));
        let ours = program(env!("CARGO_BIN_EXE_turnkeep-under-test").to_owned(), false);
        baseline.into_iter().chain([ours]).collect()
    }

    /// A baseline may take seconds for each round.
    pub fn rounds(&self) -> usize {
        if self.is_baseline { 1 } else { 21 }
    }

    pub fn say(&self, line: &str) {
        println!("- {}{line}", if self.is_baseline { "baseline: " } else { "" });
    }

    /// Only the working files' binary is held to a target.
    pub fn at_most(&self, what: &str, value: f64, target: f64) {
        match self.is_baseline {
            true => self.say(&format!("{what}: {value:.2}")),
            false => at_most(what, value, target),
        }
    }

    pub fn start(&self, home: &Home, args: &[&str]) -> Process {
        self.start_writing(home, args, Stdio::null())
    }

    pub fn start_writing(&self, home: &Home, args: &[&str], stdout: impl Into<Stdio>) -> Process {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", CAPPED, self.path.as_str()]).args(args);
        command.args(["--model", "any", "--base-url", &self.base_url]);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("TURNKEEP_HOME", &home.path);
        command.current_dir(&home.folder).stdin(Stdio::null());
        Process(command.stdout(stdout).stderr(Stdio::null()).spawn().unwrap())
    }

    pub fn serve(&self, home: &Home, more: &[&str]) -> Gateway {
        let mut process = self.start(home, &[&["serve", "--listen", "127.0.0.1:0"], more].concat());
        loop {
            let text = fs::read(home.path.join("gateway.json")).unwrap_or_default();
            let card: Value = serde_json::from_slice(&text).unwrap_or_default();
            if card["pid"] == process.0.id() {
                let [url, token] = ["url", "token"].map(|field| card[field].as_str().unwrap());
                let address = url.trim_start_matches("ws://").trim_end_matches('/').to_owned();
                return Gateway { process, address, bearer: format!("Bearer {token}") };
            }
            assert_eq!(process.0.try_wait().unwrap(), None, "the gateway did not start");
            sleep(Duration::from_millis(1));
        }
    }
}

impl Gateway {
    pub fn connect(&self) -> Peer {
        Peer::connect(&self.address, &[("authorization", &self.bearer)]).unwrap()
    }

    /// Lets it shut down in order, and gives its peak memory.
    pub fn stop(self) -> f64 {
        let peak = self.process.peak_mib().unwrap();
        kill_process(Pid::from_child(&self.process.0), Signal::TERM).unwrap();
        self.process.watch().max(peak)
    }
}

impl Process {
    /// Nothing once it has ended.
    pub fn resident_mib(&self) -> Option<f64> {
        self.mib("VmRSS:")
    }

    pub fn peak_mib(&self) -> Option<f64> {
        self.mib("VmHWM:")
    }

    /// All that it has read so far, from files and sockets.
    pub fn read_mib(&self) -> f64 {
        let counts = fs::read_to_string(format!("/proc/{}/io", self.0.id())).unwrap();
        let bytes = counts.split_once("rchar:").unwrap().1.split_whitespace().next().unwrap();
        bytes.parse::<f64>().unwrap() / f64::from(1 << 20)
    }

    pub fn wait(mut self) {
        assert!(self.0.wait().unwrap().success(), "the program failed");
    }

    /// Waits for its end, and gives the last peak that was seen before that.
    pub fn watch(self) -> f64 {
        let mut last = 0.0;
        while let Some(peak) = self.peak_mib() {
            last = peak;
            sleep(Duration::from_micros(200));
        }
        self.wait();
        last
    }

    fn mib(&self, field: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        let kib = status.split_once(field)?.1.split_whitespace().next()?;
        Some(kib.parse::<f64>().ok()? / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
