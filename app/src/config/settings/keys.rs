//! The configured keys, whichever profile is in use, and the secrets of the environment.

use std::env;

use turnkeep_domain::redaction::is_secret_variable;
use turnkeep_ports::mcp::McpTransport;

use super::server::{ANTHROPIC, OPENAI, query_secrets};
use crate::Redactor;
use crate::config::error::SettingsError;
use crate::config::file::Config;
use crate::config::home::variable;
use crate::config::mcp::McpSettings;

pub(crate) const TOKEN_VARIABLE: &str = "TURNKEEP_TOKEN";
pub(crate) const JWT_SECRET_VARIABLE: &str = "TURNKEEP_JWT_SECRET";

pub(crate) fn redactor_for(config: &Config) -> Result<Redactor, SettingsError> {
    let mut secrets: Vec<String> = key_variables(config)?.into_iter().map(|(_, key)| key).collect();
    let headers = config.profiles.iter().flat_map(|profile| &profile.headers);
    secrets.extend(headers.filter_map(|(name, value)| header_secret(name, value)));
    let variables = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let redactor = secrets.into_iter().fold(Redactor::new(), Redactor::with_secret);
    Ok(redactor.with_secret_variables(variables))
}

/// Also masks the credentials of MCP servers, and adds the variables that they come from to `hidden`.
pub(super) fn with_mcp_secrets(
    mut redactor: Redactor,
    mcp: &McpSettings,
    hidden: &mut Vec<String>,
) -> Redactor {
    let mut secrets = Vec::new();
    for server in &mcp.servers {
        match &server.transport {
            McpTransport::Stdio { env, .. } => {
                redactor = redactor.with_secret_variables(env.clone());
                secrets.extend(
                    env.iter().filter(|it| is_secret_variable(it.0, it.1)).map(|it| it.1.clone()),
                );
            }
            McpTransport::Http { url, headers } => {
                let own = headers.iter().filter_map(|(name, value)| header_secret(name, value));
                let own: Vec<String> = own.chain(query_secrets(url).map(str::to_owned)).collect();
                redactor = own.iter().fold(redactor, Redactor::with_secret);
                secrets.extend(own);
            }
        }
    }
    let is_secret = |(name, value): &&(String, String)| {
        secrets.contains(value) || is_secret_variable(name, value)
    };
    hidden.extend(mcp.variables.iter().filter(is_secret).map(|(name, _)| name.clone()));
    redactor
}

fn header_secret(name: &str, value: &str) -> Option<String> {
    let name = name.to_lowercase();
    let is_secret = ["key", "token", "auth", "secret", "cookie"].iter().any(|it| name.contains(it));
    // The last word is the secret in `Bearer VALUE`.
    value.split_whitespace().next_back().filter(|_| is_secret).map(str::to_owned)
}

/// The variables that hold a key, each with its value.
pub(super) fn key_variables(config: &Config) -> Result<Vec<(&str, String)>, SettingsError> {
    let names = config.profiles.iter().filter_map(|profile| profile.api_key_env.as_deref());
    let set = |name| variable(name).map(|key| Some((name, key?))).transpose();
    names
        .chain([OPENAI.key_variable, ANTHROPIC.key_variable, TOKEN_VARIABLE, JWT_SECRET_VARIABLE])
        .filter_map(set)
        .collect()
}
