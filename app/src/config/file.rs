//! `config.toml`. A field of these structs is a key, and names and choices may be in any letter case.
//!
//! No error repeats a value, since a mistake there is often a pasted key.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::time::Duration;

use camino::Utf8Path;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use toml::de::DeTable;
use turnkeep_domain::command_prefix::CommandPrefix;

use super::de::{Key, Mistake, MistakeKind, from_table, keys_of};
use super::error::{SettingsError, suggest};
use super::mcp::ServerTable;
use super::provider_kind::ProviderKind;
use super::text::read;
use crate::history::Limits;
use crate::{
    ApprovalPolicy, Cost, Effort, Isolation, OnRestart, Params, Prices, Temperature, Toolset, TopP,
};

/// The fields of a request that turnkeep's own work rests on.
const OWN_FIELDS: [&str; 7] =
    ["model", "messages", "input", "system", "instructions", "tools", "stream"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    #[serde(deserialize_with = "word")]
    pub default_profile: Option<String>,
    #[serde(deserialize_with = "profiles")]
    pub profiles: Vec<Profile>,
    #[serde(deserialize_with = "history")]
    pub history: Limits,
    #[serde(deserialize_with = "mcp_servers")]
    pub mcp_servers: Vec<(String, ServerTable)>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Profile {
    #[serde(skip)]
    pub name: String,
    pub provider: Option<ProviderKind>,
    #[serde(deserialize_with = "word")]
    pub model: Option<String>,
    #[serde(deserialize_with = "word")]
    pub base_url: Option<String>,
    #[serde(deserialize_with = "variable_name")]
    pub api_key_env: Option<String>,
    #[serde(deserialize_with = "word")]
    pub api_key_header: Option<String>,
    #[serde(deserialize_with = "headers")]
    pub headers: Vec<(String, String)>,
    #[serde(deserialize_with = "word")]
    pub provider_command: Option<String>,
    pub sandbox: Option<SandboxMode>,
    #[serde(deserialize_with = "word")]
    pub mode: Option<String>,
    #[serde(deserialize_with = "word")]
    pub auth_method: Option<String>,
    pub instructions: Option<String>,
    pub toolsets: Option<Vec<Toolset>>,
    pub mcp_servers: Vec<String>,
    pub isolation: Option<Isolation>,
    pub allow_network: bool,
    pub allow_unix_sockets: bool,
    #[serde(deserialize_with = "command_prefixes")]
    pub allow_commands: Vec<CommandPrefix>,
    pub project_context: Option<bool>,
    pub mask_output: Option<bool>,
    pub approve: Option<ApprovalPolicy>,
    pub approval_timeout_seconds: Option<NonZeroU32>,
    pub on_restart: Option<OnRestart>,
    pub continue_within_minutes: Option<NonZeroU32>,
    pub context_window: Option<NonZeroU32>,
    pub idle_timeout_seconds: Option<NonZeroU32>,
    pub max_rounds: Option<NonZeroU32>,
    temperature: Option<Temperature>,
    top_p: Option<TopP>,
    max_output_tokens: Option<NonZeroU32>,
    effort: Option<Effort>,
    #[serde(deserialize_with = "extra_body")]
    pub extra_body: Map<String, Value>,
    #[serde(deserialize_with = "prices")]
    pub prices: Option<Prices>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PriceTable {
    input: f64,
    cached_input: Option<f64>,
    output: f64,
    currency: Option<String>,
}

impl Profile {
    pub(super) fn params(&self) -> Params {
        let mut params = Params::default();
        (params.temperature, params.top_p) = (self.temperature, self.top_p);
        (params.max_output_tokens, params.effort) = (self.max_output_tokens, self.effort);
        params
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SandboxMode {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HistoryTable {
    output_mib: Option<u32>,
    session_mib: Option<u32>,
    session_commands: Option<u32>,
    keep_hours: Option<u32>,
}

impl Config {
    /// A missing file is an empty configuration.
    pub fn load(path: &Utf8Path) -> Result<Self, SettingsError> {
        match read(path)? {
            Some(text) => Self::parse(path, &text),
            None => Ok(Self::default()),
        }
    }

    pub(super) fn profile(&self, name: &str) -> Result<&Profile, SettingsError> {
        let wanted = name.trim().to_lowercase();
        let found = self.profiles.iter().find(|profile| profile.name.to_lowercase() == wanted);
        found.ok_or_else(|| {
            let names: Vec<&str> = self.profiles.iter().map(|profile| &*profile.name).collect();
            let hint = match names.is_empty() {
                true => format!("add [profiles.{name}] to config.toml"),
                false => suggest(&wanted, &names),
            };
            SettingsError::new(format!("there is no profile `{name}`")).with_hint(hint)
        })
    }

    fn parse(path: &Utf8Path, text: &str) -> Result<Self, SettingsError> {
        let at = |offset: usize, cause: String, hint: Option<String>| {
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            // Text that is copied from a web page often has one, and it looks like any other.
            let has_no_break_space =
                text.lines().nth(line - 1).is_some_and(|line| line.contains('\u{a0}'));
            let hint = hint.or(has_no_break_space
                .then(|| "the line has a no-break space; type a plain one".to_owned()));
            SettingsError::Invalid { cause: format!("{path}, line {line}: {cause}"), hint }
        };
        let table = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            at(offset, format!("this is not TOML: {}", error.message()), None)
        })?;
        from_table(table.into_inner()).map_err(|Mistake { kind, key }| {
            let (predicate, hint) = explain(&kind);
            match key {
                Some(Key { name, offset }) => at(offset, format!("`{name}` {predicate}"), hint),
                None => at(0, format!("the file {predicate}"), hint),
            }
        })
    }
}

/// What to say of the key, and a hint.
fn explain(kind: &MistakeKind) -> (String, Option<String>) {
    let (typed, known) = match kind {
        MistakeKind::UnknownKey { typed, known } => (typed.as_str(), *known),
        MistakeKind::UnknownChoice { typed, known } => {
            return (kind.to_string(), Some(suggest(typed, known)));
        }
        MistakeKind::Other(predicate) => return (predicate.clone(), None),
    };
    let profile_keys = keys_of::<Profile>();
    let (predicate, hint) = match typed {
        "api_key" if known == profile_keys => {
            ("is not read from a file", "put the key in a variable, and name that in `api_key_env`")
        }
        "default_profile" if known == profile_keys => {
            ("is inside a profile", "move it above the first [profiles.NAME]")
        }
        _ if known == keys_of::<Config>() && profile_keys.contains(&typed) => {
            ("belongs to a profile", "put it under [profiles.NAME]")
        }
        _ => return (kind.to_string(), Some(suggest(typed, known))),
    };
    (predicate.to_owned(), Some(hint.to_owned()))
}

/// A string that is trimmed, and not blank.
struct Trimmed(String);

impl<'de> Deserialize<'de> for Trimmed {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        match String::deserialize(value)?.trim() {
            "" => Err(D::Error::custom("is blank")),
            word => Ok(Self(word.to_owned())),
        }
    }
}

fn word<'de, D: Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    Trimmed::deserialize(value).map(|Trimmed(word)| Some(word))
}

fn variable_name<'de, D: Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    let Trimmed(name) = Trimmed::deserialize(value)?;
    if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Ok(Some(name));
    }
    Err(D::Error::custom("must be the name of an environment variable, not a key or `$NAME`"))
}

fn profiles<'de, D: Deserializer<'de>>(table: D) -> Result<Vec<Profile>, D::Error> {
    let entries = table.deserialize_map(InOrder(PhantomData))?;
    Ok(entries.into_iter().map(|(name, profile)| Profile { name, ..profile }).collect())
}

fn headers<'de, D: Deserializer<'de>>(table: D) -> Result<Vec<(String, String)>, D::Error> {
    let entries = table.deserialize_map(InOrder(PhantomData))?;
    Ok(entries.into_iter().map(|(name, Trimmed(value))| (name, value)).collect())
}

fn mcp_servers<'de, D: Deserializer<'de>>(
    table: D,
) -> Result<Vec<(String, ServerTable)>, D::Error> {
    table.deserialize_map(InOrder(PhantomData))
}

fn command_prefixes<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<CommandPrefix>, D::Error> {
    let unfit = |why| D::Error::custom(format!("has an entry that {why}"));
    Vec::<String>::deserialize(list)?.iter().map(|text| text.parse().map_err(unfit)).collect()
}

fn extra_body<'de, D: Deserializer<'de>>(table: D) -> Result<Map<String, Value>, D::Error> {
    let fields = Map::deserialize(table)?;
    match OWN_FIELDS.iter().find(|name| fields.contains_key(**name)) {
        Some(name) => {
            Err(D::Error::custom(format!("cannot set `{name}`, which turnkeep fills in")))
        }
        None => Ok(fields),
    }
}

fn prices<'de, D: Deserializer<'de>>(table: D) -> Result<Option<Prices>, D::Error> {
    let PriceTable { input, cached_input, output, currency } = PriceTable::deserialize(table)?;
    let mut prices = Prices::new(input, output);
    prices.cached_input = cached_input.unwrap_or(input);
    prices.currency = currency.unwrap_or(prices.currency);
    let is_cost = |amount| Cost::new(amount, &prices.currency).is_some();
    if [input, prices.cached_input, output].into_iter().all(is_cost) {
        return Ok(Some(prices));
    }
    Err(D::Error::custom("must have no negative price, and a `currency` of letters, such as USD"))
}

fn history<'de, D: Deserializer<'de>>(table: D) -> Result<Limits, D::Error> {
    let (table, mut limits) = (HistoryTable::deserialize(table)?, Limits::default());
    if let Some(mib) = table.output_mib {
        limits.output_bytes = u64::from(mib) << 20;
    }
    if let Some(mib) = table.session_mib {
        limits.scope_bytes = u64::from(mib) << 20;
    }
    if let Some(count) = table.session_commands {
        limits.scope_records = count.try_into().unwrap_or(usize::MAX);
    }
    if let Some(hours) = table.keep_hours {
        limits.max_age = Duration::from_hours(hours.into());
    }
    Ok(limits)
}

/// Reads a table whose names the user chose, in the order of the file.
struct InOrder<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
    type Value = Vec<(String, T)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| table.next_entry().transpose()).collect()
    }
}
