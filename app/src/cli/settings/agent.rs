//! The settings of an agent that is a program.

use std::env;

use crate::cli::config::{Profile, SandboxMode};
use crate::cli::home::current_folder;
use crate::cli::problem::Problem;

const CODEX: &str = "codex";

pub(crate) struct Agent {
    /// As a session remembers it.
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

    pub(super) fn run_by(mut command: String, profile: &Profile) -> Result<Self, Problem> {
        let unclosed = || Problem::configuration("the provider command has an unclosed quote");
        let mut words = shlex::split(&command).ok_or_else(unclosed)?.into_iter();
        let mut program =
            words.next().ok_or_else(|| Problem::configuration("the provider command is blank"))?;

        let args: Vec<String> = words.collect();
        // A session remembers the command, and may be continued from another folder.
        if program.contains('/') && !program.starts_with('/') {
            program = current_folder()?.join(program.trim_start_matches("./")).into_string();
            let words = [&program].into_iter().chain(&args).map(String::as_str);
            command = shlex::try_join(words)
                .map_err(|_| Problem::configuration("the provider command holds a NUL"))?;
        }
        Ok(Self { command, program, args, sandbox: profile.sandbox })
    }
}
