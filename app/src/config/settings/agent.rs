//! The settings of an agent that is a program.

use turnkeep_ports::expand_home;

use std::env;

use crate::config::error::SettingsError;
use crate::config::file::{Profile, SandboxMode};
use crate::config::home::current_folder;
use crate::config::overrides::Overrides;
use crate::config::provider_kind::ProviderKind;

const CODEX: &str = "codex";

pub(crate) struct AgentSettings {
    /// As a session remembers it.
    pub command: String,
    pub program: String,
    pub args: Vec<String>,
    pub sandbox: Option<SandboxMode>,
    pub mode: Option<String>,
    pub auth_method: Option<String>,
}

impl AgentSettings {
    pub(super) fn is_on_path() -> bool {
        let path = env::var_os("PATH");
        path.iter().flat_map(env::split_paths).any(|folder| folder.join(CODEX).is_file())
    }

    /// Refuses settings that the agent would ignore.
    pub(super) fn check(
        kind: ProviderKind,
        overrides: &Overrides,
        profile: &Profile,
    ) -> Result<(), SettingsError> {
        let wants_no_tools =
            overrides.wants_no_tools() || profile.toolsets.as_ref().is_some_and(Vec::is_empty);
        let (cause, hint) = match kind {
            _ if overrides.toolsets.is_some() && !wants_no_tools => {
                ("an agent has tools of its own, so --tools does not apply", "leave it out")
            }
            _ if profile.allow_network || profile.allow_unix_sockets => (
                "`allow_network` and `allow_unix_sockets` are for turnkeep's sandbox, not an agent's",
                "set them in the agent's own configuration",
            ),
            ProviderKind::Codex if wants_no_tools => (
                "Codex has tools of its own, which cannot be switched off",
                "use `sandbox = \"read-only\"` with `approve = \"deny\"`",
            ),
            ProviderKind::Codex if profile.mode.is_some() || profile.auth_method.is_some() => (
                "`mode` and `auth_method` are for an ACP agent, and the provider is `codex`",
                "add `provider = \"acp\"` to the profile, or remove them",
            ),
            ProviderKind::Acp if wants_no_tools || profile.sandbox.is_some() => (
                "an ACP agent's tools and sandbox are its own",
                "name a `mode`, or set them in the agent's configuration or by its arguments",
            ),
            _ => return Ok(()),
        };
        Err(SettingsError::new(cause).with_hint(hint))
    }

    pub(super) fn configured_command(kind: ProviderKind, profile: &Profile) -> String {
        let default = (kind == ProviderKind::Codex).then(|| CODEX.to_owned());
        profile.provider_command.clone().or(default).unwrap_or_default()
    }

    pub(super) fn run_by(mut command: String, profile: &Profile) -> Result<Self, SettingsError> {
        let unclosed = || SettingsError::new("the provider command has an unclosed quote");
        let words = shlex::split(&command).ok_or_else(unclosed)?;
        // No shell sees the command's words.
        let is_in_home = |word: &String| word.starts_with("~/");
        let has_home = words.iter().any(is_in_home);
        let expanded =
            |word| if is_in_home(&word) { expand_home(word).into_string() } else { word };
        let mut words = words.into_iter().map(expanded);
        let mut program = words.next().ok_or_else(|| {
            SettingsError::new("there is no provider command")
                .with_hint("name the program with --provider-command, or in a profile")
        })?;
        let args: Vec<String> = words.collect();
        // A session remembers the command, and may be continued from another folder.
        let is_relative = program.contains('/') && !program.starts_with('/');
        if is_relative {
            program = current_folder()?.join(program.trim_start_matches("./")).into_string();
        }
        if is_relative || has_home {
            let words = [&program].into_iter().chain(&args).map(String::as_str);
            command = shlex::try_join(words)
                .map_err(|_| SettingsError::new("the provider command holds a NUL"))?;
        }
        let (mode, auth_method) = (profile.mode.clone(), profile.auth_method.clone());
        Ok(Self { command, program, args, sandbox: profile.sandbox, mode, auth_method })
    }
}
