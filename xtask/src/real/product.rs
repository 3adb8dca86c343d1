//! Drives the built binary as a script would.

use std::io::Read;
use std::process::{Command, Stdio};

use camino::Utf8PathBuf;
use serde_json::Value;

use crate::error::{Context, Result, ensure};
use crate::process::{self, Captured};

/// The binary, with a home of its own and none of the user's environment.
pub struct Product {
    /// The program.
    pub binary: Utf8PathBuf,
    /// The folder that it runs in and stores under.
    pub home: Utf8PathBuf,
}

/// What one `run --json` printed.
pub struct Outcome {
    events: Vec<Value>,
    output: Captured,
}

impl Product {
    /// Runs `turnkeep run --json` with `args` and the variables `env`.
    pub fn run(&self, args: &[&str], env: &[(&str, &str)]) -> Result<Outcome> {
        let mut command = self.command();
        command.args(["run", "--json"]).args(args).envs(env.iter().copied());
        let output = process::capture(&mut command)?;
        let parse =
            |line: &str| serde_json::from_str(line).context(format!("not an event: {line}"));
        let events = output.stdout.lines().map(parse).collect::<Result<_>>()?;
        let outcome = Outcome { events, output };
        outcome.require(outcome.result()["type"] == "run.result", "a last line of `run.result`")?;
        Ok(outcome)
    }

    /// Kills `turnkeep run` with SIGKILL once it has printed `bytes` of its reply, and gives those.
    pub fn kill_after(&self, bytes: usize, args: &[&str], env: &[(&str, &str)]) -> Result<Vec<u8>> {
        let mut command = self.command();
        command.arg("run").args(args).envs(env.iter().copied()).stdout(Stdio::piped());
        let mut child = command.spawn().context("cannot start the program")?;
        let mut printed = vec![0; bytes];
        let read = child.stdout.as_mut().map(|stdout| stdout.read_exact(&mut printed));
        child.kill().and_then(|()| child.wait()).context("cannot kill the program")?;
        read.context("it has no stdout")?.context("its reply was too short to cut")?;
        Ok(printed)
    }

    /// The kind and text of the user's and the assistant's rows in a stored session.
    pub fn messages(&self, session_id: &str) -> Result<Vec<(String, String)>> {
        let shown = process::capture(self.command().args(["show", session_id, "--json"]))?;
        ensure(shown.status.success(), format!("`show` failed: {}", shown.stderr))?;
        let snapshot: Value =
            serde_json::from_str(&shown.stdout).context("`show` printed no JSON")?;
        let rows = snapshot["messages"].as_array().context("`show` printed no `messages`")?;
        Ok(rows
            .iter()
            .filter_map(|row| Some((row["kind"].as_str()?.into(), row["text"].as_str()?.into())))
            .filter(|(kind, _)| kind == "user" || kind == "assistant")
            .collect())
    }

    fn command(&self) -> Command {
        let mut command = process::clean_command(&self.binary, &self.home);
        command.env("TURNKEEP_HOME", self.home.join("turnkeep"));
        command
    }
}

impl Outcome {
    /// The reply, provided that the run completed and exited with 0.
    pub fn reply(&self) -> Result<&str> {
        let payload = &self.result()["payload"];
        let text = payload["text"].as_str().unwrap_or_default();
        let completed = self.output.status.success() && payload["status"] == "complete";
        self.require(completed && !text.trim().is_empty(), "a complete reply and exit status 0")?;
        Ok(text)
    }

    /// The cause, provided that the run failed for `reason` and exited with 1.
    pub fn failure(&self, reason: &str) -> Result<&str> {
        let payload = &self.result()["payload"];
        let cause = payload["cause"].as_str().unwrap_or_default();
        let failed = self.output.status.code() == Some(1) && payload["failure_reason"] == reason;
        let expected = format!("`{reason}` with a cause and exit status 1");
        self.require(failed && !cause.is_empty(), &expected)?;
        Ok(cause)
    }

    /// The session that the run used.
    pub fn session_id(&self) -> Result<&str> {
        self.result()["session_id"].as_str().context("`run.result` has no `session_id`")
    }

    /// How many tokens the server counted in the turn's request.
    pub fn input_tokens(&self) -> Result<u64> {
        let end = self.events.iter().rfind(|event| event["type"] == "turn.complete");
        end.and_then(|event| event["payload"]["usage"]["input_tokens"].as_u64())
            .context("no `turn.complete` event has `usage.input_tokens`")
    }

    fn result(&self) -> &Value {
        self.events.last().unwrap_or(&Value::Null)
    }

    fn require(&self, condition: bool, expected: &str) -> Result {
        let (Captured { status, stderr, .. }, last) = (&self.output, self.result());
        ensure(condition, format!("expected {expected}, got {status} after\n{last}\n{stderr}"))
    }
}
