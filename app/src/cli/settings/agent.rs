//! The settings of an agent that is a program.

use std::env;

use crate::cli::config::{Profile, SandboxMode};
use crate::cli::problem::Problem;

const CODEX: &str = "codex";

pub(crate) struct Agent {
    /// As it was typed.
    pub command: String,
    pub program: String,
    pub args: Vec<String>,
    pub sandbox: Option<SandboxMode>,
}

impl Agent {
    pub(super) fn is_on_path() -> bool {
        let path = env::var_os("PATH");
        path.iter().flat_map(env::split_paths).any(|folder| folder.join(CODEX).is_file())
    }

    pub(super) fn configured_command(profile: &Profile) -> String {
        profile.provider_command.clone().unwrap_or_else(|| CODEX.to_owned())
    }

    pub(super) fn run_by(command: String, profile: &Profile) -> Result<Self, Problem> {
        let unclosed = || Problem::configuration("the provider command has an unclosed quote");
        let mut words = shlex::split(&command).ok_or_else(unclosed)?.into_iter();
        let program =
            words.next().ok_or_else(|| Problem::configuration("the provider command is blank"))?;

        Ok(Self { command, program, args: words.collect(), sandbox: profile.sandbox })
    }
}
