//! MCP servers, from `[mcp_servers.NAME]` and from the JSON files that other tools write.
//!
//! No error repeats a value, which may be a key.

use std::collections::BTreeMap;
use std::env;
use std::num::NonZeroU32;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::{Map, Value};
use turnkeep_ports::expand_home;
use turnkeep_ports::mcp::{McpServer, McpTransport};

use super::error::{SettingsError, suggest};
use super::home::current_folder;
use super::text;

const MOST_SERVERS: usize = McpServer::MOST;
const NAME_CHARS: usize = McpServer::NAME_CHARS;

/// One server as it is written, before its variables are filled in.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerTable {
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    allow: Vec<String>,
    exclude: Vec<String>,
    timeout_seconds: Option<NonZeroU32>,
}

/// The servers that a host uses.
#[derive(Default)]
pub(crate) struct McpSettings {
    pub servers: Vec<McpServer>,
    /// The variables that they take from the environment, with their values.
    pub variables: Vec<(String, String)>,
    /// Each with its text.
    pub files: Vec<(Utf8PathBuf, String)>,
}

impl McpSettings {
    /// Those of `configured` that are `wanted`, and all in `files`. A later one replaces its namesake.
    pub(super) fn gather(
        configured: &[(String, ServerTable)],
        wanted: &[String],
        files: &[Utf8PathBuf],
    ) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        for name in wanted.iter().map(|name| name.trim()) {
            let found = configured.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
            let (name, table) = found.ok_or_else(|| no_such_server(name, configured))?;
            settings.add(name, table.clone())?;
        }
        for path in files.iter().map(expand_home) {
            let missing = || SettingsError::new(format!("{path}: there is no such file"));
            let text = text::read(&path)?.ok_or_else(missing)?;
            for (name, table) in read_json(&path, &text)? {
                settings.add(&name, table)?;
            }
            settings.files.push((path, text));
        }
        Ok(settings)
    }

    fn add(&mut self, written: &str, table: ServerTable) -> Result<(), SettingsError> {
        let wrong = |why: &str| SettingsError::new(format!("the MCP server {written:?} {why}"));
        let name = McpServer::plain_name(written);
        if !(1..=NAME_CHARS).contains(&name.len()) {
            return Err(wrong(&format!("needs a name of 1 to {NAME_CHARS} characters")));
        }
        let ServerTable { command, args, env, cwd, url, headers, allow, exclude, timeout_seconds } =
            table;
        let mut fill = |text: &str| self.fill_in(text).map_err(|why| wrong(&why));
        let cwd = cwd
            .map(|cwd| Ok(current_folder()?.join(expand_home(fill(cwd.trim())?))))
            .transpose()?;
        let transport = match (command, url) {
            (Some(command), None) if headers.is_empty() => McpTransport::Stdio {
                command: program(&fill(command.trim())?)?,
                args: args.iter().map(|it| fill(it).map(in_home)).collect::<Result<_, _>>()?,
                env: env
                    .into_iter()
                    .map(|(key, it)| Ok((key, fill(&it)?)))
                    .collect::<Result<_, _>>()?,
            },
            (None, Some(url)) if args.is_empty() && env.is_empty() => McpTransport::Http {
                url: Some(fill(url.trim())?)
                    .filter(|url| {
                        ["http://", "https://"].iter().any(|it| url.to_lowercase().starts_with(it))
                    })
                    .ok_or_else(|| {
                        wrong("has a `url` that does not begin with http:// or https://")
                    })?,
                headers: headers
                    .into_iter()
                    .map(|(key, it)| Ok((key, fill(&it)?)))
                    .collect::<Result<_, _>>()?,
            },
            _ => {
                return Err(wrong(
                    "needs either `command`, `args` and `env`, or `url` and `headers`",
                ));
            }
        };
        let seconds = timeout_seconds.map(|it| Duration::from_secs(it.get().into()));
        let timeout = seconds.unwrap_or(McpServer::USUAL_TIMEOUT);
        self.servers.retain(|earlier| earlier.name != name);
        if self.servers.len() == MOST_SERVERS {
            return Err(wrong(&format!("is past the limit of {MOST_SERVERS} servers")));
        }
        let allow = allow.iter().map(|tool| tool.trim().to_owned()).collect();
        self.servers.push(McpServer { name, transport, cwd, allow, exclude, timeout });
        Ok(())
    }

    /// Replaces `${NAME}`, `${env:NAME}` and `${NAME:-default}`. A value is not read for more.
    fn fill_in(&mut self, mut text: &str) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            let (inside, after) = rest.split_once('}').ok_or("has a `${` with no `}`")?;
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |it| (it.0, Some(it.1)));
            let name = name.trim().trim_start_matches("env:");
            let value = match name {
                "workspaceFolder" => current_folder().ok().map(Utf8PathBuf::into_string),
                "userHome" => Some(expand_home("~").into_string()),
                _ if !name.is_empty()
                    && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') =>
                {
                    let value =
                        env::var(name).ok().filter(|it| !it.is_empty() || default.is_none());
                    value.inspect(|value| self.variables.push((name.to_owned(), value.clone())))
                }
                _ => {
                    return Err(
                        "has a `${…}` that is not the name of an environment variable".into()
                    );
                }
            };
            let unset = || format!("needs the variable {name}, which is not set");
            filled = filled + before + value.as_deref().or(default).ok_or_else(unset)?;
            text = after;
        }
        Ok(filled + text)
    }
}

/// A session may work in another folder than the one that a relative path was written for.
fn program(command: &str) -> Result<String, SettingsError> {
    match expand_home(command) {
        path if command.contains('/') && path.is_relative() => {
            Ok(current_folder()?.join(path).into())
        }
        path => Ok(path.into()),
    }
}

/// No shell sees the arguments.
fn in_home(word: String) -> String {
    if word.starts_with("~/") { expand_home(word).into() } else { word }
}

fn no_such_server(name: &str, configured: &[(String, ServerTable)]) -> SettingsError {
    let names: Vec<&str> = configured.iter().map(|(name, _)| name.as_str()).collect();
    let hint = match names.is_empty() {
        true => format!("add [mcp_servers.{name}] to config.toml"),
        false => suggest(name, &names),
    };
    SettingsError::new(format!("there is no MCP server `{name}`")).with_hint(hint)
}

/// Keys may be in any letter case, and those that are another tool's own are passed over.
fn read_json(path: &Utf8Path, text: &str) -> Result<Vec<(String, ServerTable)>, SettingsError> {
    let wrong = |why: String| SettingsError::new(format!("{path}: {why}"));
    // Editors allow comments and trailing commas.
    let file: Value = serde_json_lenient::from_str(text)
        .map_err(|error| wrong(format!("this is not JSON: {error}")))?;
    let servers =
        file.as_object().and_then(|file| field(file, &["mcpServers", "servers"])?.as_object());
    let servers = servers.ok_or_else(|| wrong("it has no object `mcpServers`".to_owned()))?;
    let table = |(name, server): (&String, &Value)| match server.as_object().map(table_of) {
        Some(Ok(table)) => table.map(|table| Ok((name.clone(), table))),
        Some(Err(why)) => Some(Err(wrong(format!("the server {name:?} {why}")))),
        None => Some(Err(wrong(format!("the server {name:?} must be an object")))),
    };
    servers.iter().filter_map(table).collect()
}

/// `None` for one that is switched off.
fn table_of(server: &Map<String, Value>) -> Result<Option<ServerTable>, String> {
    let get = |name: &str| field(server, &[name]);
    if get("disabled") == Some(&Value::Bool(true)) || get("enabled") == Some(&Value::Bool(false)) {
        return Ok(None);
    } else if let Some(key) = ["envFile", "includeTools"].into_iter().find(|key| get(key).is_some())
    {
        return Err(format!("has `{key}`, which turnkeep does not take; use `env` or `exclude`"));
    }
    let word = |name: &str, value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("needs text in `{name}`")),
    };
    let list = |name: &str| match get(name) {
        None => Ok(Vec::new()),
        Some(Value::Array(items)) => items.iter().map(|item| word(name, item)).collect(),
        Some(_) => Err(format!("needs a list in `{name}`")),
    };
    let pairs = |name: &str| match get(name) {
        None => Ok(BTreeMap::new()),
        Some(Value::Object(all)) => {
            all.iter().map(|(key, it)| Ok((key.clone(), word(name, it)?))).collect()
        }
        Some(_) => Err(format!("needs an object in `{name}`")),
    };
    let seconds = |value| {
        word("timeout_seconds", value)?
            .parse()
            .map_err(|_| "needs a whole number in `timeout_seconds`".to_owned())
    };
    Ok(Some(ServerTable {
        command: get("command").map(|it| word("command", it)).transpose()?,
        args: list("args")?,
        env: pairs("env")?,
        cwd: get("cwd").map(|it| word("cwd", it)).transpose()?,
        url: field(server, &["url", "httpUrl", "serverUrl"])
            .map(|it| word("url", it))
            .transpose()?,
        headers: pairs("headers")?,
        allow: list("allow")?,
        exclude: [list("exclude")?, list("excludeTools")?, list("disabledTools")?].concat(),
        timeout_seconds: get("timeout_seconds").map(seconds).transpose()?,
    }))
}

fn field<'a>(object: &'a Map<String, Value>, names: &[&str]) -> Option<&'a Value> {
    let is_named = |key: &str| names.iter().any(|name| key.trim().eq_ignore_ascii_case(name));
    object.iter().find(|(key, value)| is_named(key) && !value.is_null()).map(|(_, value)| value)
}
