//! The programs that are measured: how each is called, and what it must print.

use std::fs;
use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::memory;
use super::server::{Api, Server};
use crate::error::{Context, Result, ensure};
use crate::process::{self, Captured};
use crate::workspace::PRODUCT;

const PROMPT: &str = "Count for me.";

/// What the report calls the binary of an earlier commit.
pub const BASELINE: &str = "baseline";

/// The contenders that are not sought on the `PATH`.
pub struct Programs {
    pub product: Utf8PathBuf,
    pub baseline: Option<Utf8PathBuf>,
    pub codex: Option<Utf8PathBuf>,
}

impl Programs {
    /// For another process. One that is absent is an empty argument.
    pub fn into_args(self) -> [Utf8PathBuf; 3] {
        [self.product, self.baseline.unwrap_or_default(), self.codex.unwrap_or_default()]
    }

    pub fn from_args(product: &str, baseline: &str, codex: &str) -> Self {
        let optional = |path: &str| (!path.is_empty()).then(|| path.into());
        Self { product: product.into(), baseline: optional(baseline), codex: optional(codex) }
    }
}

/// A program that streams one reply to its standard output.
pub struct Contender {
    kind: Kind,
    program: Utf8PathBuf,
}

impl Contender {
    /// The product and its baseline, then each peer at hand that speaks `api`.
    pub fn all(api: Api, given: &Programs) -> Vec<Self> {
        let on_path = |kind: Kind| (kind, process::find_program(kind.name()));
        let mut programs = vec![
            (Kind::Turnkeep(api), Some(given.product.clone())),
            (Kind::Baseline(api), given.baseline.clone()),
        ];
        match api {
            Api::Chat | Api::PaddedChat => programs.extend([Kind::Aichat, Kind::Curl].map(on_path)),
            Api::Responses => programs.push((Kind::Codex, given.codex.clone())),
            // In place of the baseline, which may be from before this provider.
            Api::Anthropic => programs[1] = on_path(Kind::Curl),
        }
        let found = |(kind, program): (Kind, Option<_>)| Some(Self { kind, program: program? });
        programs.into_iter().filter_map(found).collect()
    }

    pub fn product(api: Api, program: &Utf8Path) -> Self {
        Self { kind: Kind::Turnkeep(api), program: program.to_owned() }
    }

    /// The name of its program.
    pub fn name(&self) -> &'static str {
        self.kind.name()
    }

    /// Its version, as it states it.
    pub fn version(&self, home: &Utf8Path) -> String {
        let output =
            process::capture(Command::new(&self.program).env("HOME", home).arg("--version"));
        let stated = output.map(|output| output.stdout).unwrap_or_default();
        stated.split_whitespace().nth(1).unwrap_or("(no version)").to_owned()
    }

    /// The time of one whole process, whose output was right.
    pub fn time(&self, server: &Server, home: &Utf8Path) -> Result<Duration> {
        let output = process::capture(&mut self.command(server, home)?)?;
        self.verify(&output, server)?;
        Ok(output.elapsed)
    }

    /// The peak memory of one process, whose output was right.
    pub fn peak_mib(&self, server: &Server, home: &Utf8Path) -> Result<f64> {
        let (output, peak) = memory::measure(&self.command(server, home)?)?;
        self.verify(&output, server)?;
        Ok(peak)
    }

    /// Has `outer` start one process, whose output must be right.
    pub fn run_under(&self, outer: Command, server: &Server, home: &Utf8Path) -> Result {
        let mut command = process::wrap(outer, &self.command(server, home)?);
        self.verify(&process::capture(&mut command)?, server)
    }

    fn command(&self, server: &Server, home: &Utf8Path) -> Result<Command> {
        let base_url = &server.base_url;
        let mut command = process::clean_command(&self.program, home);
        match self.kind {
            Kind::Turnkeep(api) | Kind::Baseline(api) => command
                .env("TURNKEEP_HOME", home.join(self.name()))
                .args(["run", "--base-url", base_url, "--model", "m", "--provider"])
                .arg(match api {
                    Api::Chat | Api::PaddedChat => "openai",
                    Api::Responses => "openai-responses",
                    Api::Anthropic => "anthropic",
                })
                .arg(PROMPT),
            Kind::Aichat => {
                command.env("AICHAT_CONFIG_DIR", aichat_config(home, base_url)?).arg(PROMPT)
            }
            // npm's launcher finds Node.js on the `PATH`.
            Kind::Codex => command
                .env("PATH", process::setting("PATH").unwrap_or_default())
                .env("CODEX_HOME", codex_config(home, base_url)?)
                .args(["exec", "--skip-git-repo-check", PROMPT]),
            Kind::Curl => {
                let messages = json!([{"role": "user", "content": PROMPT}]);
                let request = json!({"model": "m", "stream": true, "messages": messages});
                command
                    .args(["--disable", "--silent", "--show-error", "--fail", "--no-buffer"])
                    .args(["--header", "Content-Type: application/json"])
                    .args(["--data", &request.to_string(), &format!("{base_url}/chat/completions")])
            }
        };
        Ok(command)
    }

    fn verify(&self, output: &Captured, server: &Server) -> Result {
        let (name, Captured { status, stdout, stderr, .. }) = (self.name(), output);
        ensure(status.success(), format!("{name} ended with {status}: {stderr}"))?;
        let expected = match self.kind {
            Kind::Turnkeep(_) | Kind::Baseline(_) | Kind::Aichat | Kind::Codex => &server.reply,
            Kind::Curl => &server.body,
        };
        ensure(
            stdout.trim_end() == expected.trim_end(),
            format!("{name} printed {} bytes that are not the reply: {stdout:.80}", stdout.len()),
        )
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Turnkeep(Api),
    Baseline(Api),
    Aichat,
    Codex,
    Curl,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Turnkeep(_) => PRODUCT,
            Self::Baseline(_) => BASELINE,
            Self::Codex => "codex",
            Self::Aichat => "aichat",
            Self::Curl => "curl",
        }
    }
}

fn aichat_config(home: &Utf8Path, base_url: &str) -> Result<Utf8PathBuf> {
    let client = json!({"type": "openai-compatible", "name": "local", "api_base": base_url, "models": [{"name": "m"}]});
    // JSON is YAML too.
    let config = json!({"model": "local:m", "stream": true, "clients": [client]}).to_string();
    configure(home.join("aichat"), "config.yaml", &config)
}

/// The tests' settings, which switch off all that would use the network.
fn codex_config(home: &Utf8Path, base_url: &str) -> Result<Utf8PathBuf> {
    let config = include_str!("../../../tests/e2e/tests/e2e/codex_real/config.toml");
    configure(home.join("codex"), "config.toml", &config.replace("SERVER", base_url))
}

/// Writes once for each server: a write before every run would be paid for by turnkeep's syncs.
fn configure(folder: Utf8PathBuf, name: &str, config: &str) -> Result<Utf8PathBuf> {
    let file = folder.join(name);
    if !fs::read_to_string(&file).is_ok_and(|current| current == config) {
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&file, config))
            .context(format!("cannot write {file}"))?;
    }
    Ok(folder)
}
