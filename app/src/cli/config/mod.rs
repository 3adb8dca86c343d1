//! `config.toml`. Names and choices may be in any letter case.
//!
//! No error repeats a value, since a mistake there is often a pasted key.

mod field;

use std::time::Duration;
use std::{fs, io};

use camino::Utf8Path;
use clap::ValueEnum;
use toml::de::DeTable;

use self::field::{Field, Mistake, fields, suggest};
use super::args::{Approve, ProviderKind};
use super::problem::Problem;
use super::text_file;
use crate::Toolset;
use crate::history::Limits;

const TOP_KEYS: &[&str] = &["default_profile", "profiles", "history"];
const HISTORY_KEYS: &[&str] = &["output_mib", "session_mib", "session_commands", "keep_hours"];
const PROFILE_KEYS: &[&str] = &[
    "provider",
    "model",
    "base_url",
    "api_key_env",
    "api_key_header",
    "headers",
    "provider_command",
    "sandbox",
    "instructions",
    "toolsets",
    "mask_output",
    "approve",
    "context_window",
    "idle_timeout_seconds",
];

#[derive(Default)]
pub(crate) struct Config {
    pub default_profile: Option<String>,
    pub profiles: Vec<Profile>,
    pub history: Limits,
}

#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub name: String,
    pub provider: Option<ProviderKind>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub api_key_header: Option<String>,
    pub headers: Vec<(String, String)>,
    pub provider_command: Option<String>,
    pub sandbox: Option<SandboxMode>,
    pub instructions: Option<String>,
    pub toolsets: Option<Vec<Toolset>>,
    pub mask_output: Option<bool>,
    pub approve: Option<Approve>,
    pub context_window: Option<u64>,
    pub idle_timeout_seconds: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum SandboxMode {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}

impl Config {
    /// A missing file is an empty configuration.
    pub(super) fn load(path: &Utf8Path) -> Result<Self, Problem> {
        let unreadable = |why: String| Problem::configuration(format!("cannot read {path}: {why}"));
        let bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Err(error) => return Err(unreadable(error.to_string())),
        };
        let text = text_file::decode(&bytes).map_err(|error| unreadable(error.to_string()))?;
        Self::parse(&text).map_err(|Mistake { offset, cause, hint }| {
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            // Text that is copied from a web page often has one, and it looks like any other.
            let has_no_break_space =
                text.lines().nth(line - 1).is_some_and(|line| line.contains('\u{a0}'));
            let hint = hint.or(has_no_break_space
                .then(|| "the line has a no-break space; type a plain one".to_owned()));
            Problem { hint, ..Problem::configuration(format!("{path}, line {line}: {cause}")) }
        })
    }

    pub(super) fn profile(&self, name: &str) -> Result<&Profile, Problem> {
        let wanted = name.trim().to_lowercase();
        let found = self.profiles.iter().find(|profile| profile.name.to_lowercase() == wanted);
        found.ok_or_else(|| {
            let names: Vec<&str> = self.profiles.iter().map(|profile| &*profile.name).collect();
            let hint = match names.is_empty() {
                true => format!("add [profiles.{name}] to config.toml"),
                false => suggest(&wanted, &names),
            };
            Problem::configuration(format!("there is no profile `{name}`")).with_hint(hint)
        })
    }

    fn parse(text: &str) -> Result<Self, Mistake> {
        let table = DeTable::parse(text).map_err(|error| Mistake {
            offset: error.span().map_or(0, |span| span.start),
            cause: format!("this is not TOML: {}", error.message()),
            hint: None,
        })?;
        let mut config = Self::default();
        for field in fields(table.get_ref())? {
            match field.key.as_str() {
                "default_profile" => config.default_profile = Some(field.word()?),
                "profiles" => {
                    let profiles = field.table()?;
                    config.profiles =
                        profiles.iter().map(Profile::parse).collect::<Result<_, _>>()?;
                }
                "history" => config.history = history_limits(&field)?,
                key if PROFILE_KEYS.contains(&key) => {
                    return Err(field
                        .mistake("belongs to a profile")
                        .hint("put it under [profiles.NAME]"));
                }
                _ => return Err(field.unknown(TOP_KEYS)),
            }
        }
        Ok(config)
    }
}

impl Profile {
    fn parse(section: &Field<'_>) -> Result<Self, Mistake> {
        let mut profile = Self { name: section.name.to_owned(), ..Self::default() };
        for field in section.table()? {
            match field.key.as_str() {
                "provider" => profile.provider = Some(field.choice()?),
                "model" => profile.model = Some(field.word()?),
                "base_url" => profile.base_url = Some(field.word()?),
                "api_key_env" => profile.api_key_env = Some(field.variable_name()?),
                "api_key_header" => profile.api_key_header = Some(field.word()?),
                "provider_command" => profile.provider_command = Some(field.word()?),
                "sandbox" => profile.sandbox = Some(field.choice()?),
                "instructions" => profile.instructions = Some(field.text()?.to_owned()),
                "toolsets" => profile.toolsets = Some(toolsets(&field)?),
                "mask_output" => profile.mask_output = Some(field.switch()?),
                "approve" => profile.approve = Some(field.choice()?),
                "context_window" => profile.context_window = Some(field.count()?),
                "idle_timeout_seconds" => profile.idle_timeout_seconds = Some(field.count()?),
                "headers" => {
                    for header in field.table()? {
                        profile.headers.push((header.name.to_owned(), header.word()?));
                    }
                }
                "api_key" => {
                    let hint = "put the key in a variable, and name that in `api_key_env`";
                    return Err(field.mistake("is not read from a file").hint(hint));
                }
                "default_profile" => {
                    let hint = "move it above the first [profiles.NAME]";
                    return Err(field.mistake("is inside a profile").hint(hint));
                }
                _ => return Err(field.unknown(PROFILE_KEYS)),
            }
        }
        Ok(profile)
    }
}

fn toolsets(field: &Field<'_>) -> Result<Vec<Toolset>, Mistake> {
    #[derive(Clone, ValueEnum)]
    enum Name {
        Terminal,
    }
    field.list()?.iter().map(|item| item.choice().map(|Name::Terminal| Toolset::Terminal)).collect()
}

fn history_limits(section: &Field<'_>) -> Result<Limits, Mistake> {
    let mut limits = Limits::default();
    for field in section.table()? {
        match field.key.as_str() {
            "output_mib" => limits.output_bytes = field.count()? << 20,
            "session_mib" => limits.scope_bytes = field.count()? << 20,
            "session_commands" => {
                limits.scope_records = field.count()?.try_into().unwrap_or(usize::MAX)
            }
            "keep_hours" => limits.max_age = Duration::from_hours(field.count()?),
            _ => return Err(field.unknown(HISTORY_KEYS)),
        }
    }
    Ok(limits)
}
