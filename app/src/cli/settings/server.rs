//! The settings of an OpenAI-compatible server.

use std::time::Duration;

use super::keys::KEY_VARIABLE;
use crate::cli::config::Profile;
use crate::cli::home::variable;
use crate::cli::problem::Problem;

pub(super) const URL_VARIABLE: &str = "OPENAI_BASE_URL";
const OPENAI_URL: &str = "https://api.openai.com/v1";

pub(crate) struct Server {
    pub base_url: String,
    pub key: Option<String>,
    pub key_header: Option<String>,
    pub headers: Vec<(String, String)>,
    pub idle_timeout: Option<Duration>,
}

impl Server {
    pub(super) fn configured_url(profile: &Profile) -> Result<String, Problem> {
        Ok(profile
            .base_url
            .clone()
            .or(variable(URL_VARIABLE)?)
            .unwrap_or_else(|| OPENAI_URL.to_owned()))
    }

    pub(super) fn at(base_url: String, profile: &Profile) -> Result<Self, Problem> {
        let key = match &profile.api_key_env {
            Some(name) => Some(variable(name)?.ok_or_else(|| missing_key(profile, name))?),
            // The general key is OpenAI's, and a profile's own server must not be sent it.
            None if profile.base_url.is_some() => None,
            None => variable(KEY_VARIABLE)?,
        };
        if key.is_none()
            && profile.headers.is_empty()
            && base_url.trim_end_matches('/') == OPENAI_URL
        {
            return Err(match profile.base_url {
                Some(_) => Problem::configuration(format!("profile `{}` has no key", profile.name))
                    .with_hint("name the variable that holds it in `api_key_env`"),
                None => Problem::configuration(format!("{KEY_VARIABLE} is not set"))
                    .with_hint("set it, or name another server with --base-url"),
            });
        }
        Ok(Self {
            base_url,
            key,
            key_header: profile.api_key_header.clone(),
            headers: profile.headers.clone(),
            idle_timeout: profile.idle_timeout_seconds.map(Duration::from_secs),
        })
    }
}

fn missing_key(profile: &Profile, name: &str) -> Problem {
    // Anything but a usual variable name may be the key itself, pasted in the wrong place.
    let is_usual = name.len() <= 40 && !name.contains(|c: char| c.is_ascii_lowercase());
    let name = if is_usual { name } else { "the variable that `api_key_env` names" };
    Problem::configuration(format!("{name} is not set"))
        .with_hint(format!("profile `{}` reads its key from there", profile.name))
}
