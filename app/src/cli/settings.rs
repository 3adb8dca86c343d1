//! What a command runs with. Flags beat what the session remembers, which beats the profile, which
//! beats the environment. A profile named by a flag counts as a flag.

use std::time::Duration;

use clap::ValueEnum;

use super::args::{Options, ProviderKind};
use super::config::{Config, Profile};
use super::home::variable;
use super::problem::Problem;
use crate::{ApprovalPolicy, Redactor, Snapshot};

const KEY_VARIABLE: &str = "OPENAI_API_KEY";
const URL_VARIABLE: &str = "OPENAI_BASE_URL";
const OPENAI_URL: &str = "https://api.openai.com/v1";
const MASK: &str = "[redacted:";

pub(crate) struct Settings {
    pub backend: Backend,
    pub profile: Option<String>,
    pub model: Option<String>,
    pub instructions: Option<String>,
    pub approvals: ApprovalPolicy,
    pub context_window: Option<u64>,
    /// Knows the configured keys.
    pub redactor: Redactor,
}

pub(crate) enum Backend {
    OpenAi(Server),
    Demo,
}

pub(crate) struct Server {
    pub base_url: String,
    pub key: Option<String>,
    pub key_header: Option<String>,
    pub headers: Vec<(String, String)>,
    pub idle_timeout: Option<Duration>,
}

impl Settings {
    pub(super) fn resolve(
        options: &Options,
        config: &Config,
        session: Option<&Snapshot>,
    ) -> Result<Self, Problem> {
        let chosen = choose_profile(options, config, session)?;
        let profile = chosen.cloned().unwrap_or_default();
        let flagged = options.profile.as_ref().and(chosen);
        let redactor = redactor_for(config)?;
        let backend = match choose_provider(options, &profile, session)? {
            ProviderKind::Demo => Backend::Demo,
            ProviderKind::Openai => {
                let flagged = options.base_url.clone().or(flagged.and_then(|p| p.base_url.clone()));
                let remembered = session.and_then(|session| session.endpoint.as_deref());
                let base_url = match flagged {
                    Some(url) => url,
                    None => choose_url(&profile, remembered, &redactor)?,
                };
                Backend::OpenAi(Server::at(base_url, &profile)?)
            }
        };
        let model = (options.model.as_deref().map(|model| model.trim().to_owned()))
            .or(flagged.and_then(|profile| profile.model.clone()))
            .or(session.and_then(|session| session.model.clone()))
            .or(profile.model);
        Ok(Self {
            backend,
            profile: chosen.map(|profile| profile.name.clone()),
            model,
            instructions: profile.instructions.filter(|text| !text.trim().is_empty()),
            approvals: options.approve.or(profile.approve).map(Into::into).unwrap_or_default(),
            context_window: profile.context_window,
            redactor,
        })
    }
}

impl Backend {
    pub fn name(&self) -> &'static str {
        match self {
            Self::OpenAi(_) => ProviderKind::Openai.name(),
            Self::Demo => ProviderKind::Demo.name(),
        }
    }
}

impl Server {
    fn at(base_url: String, profile: &Profile) -> Result<Self, Problem> {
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

/// A redactor that knows every configured key, whichever profile is in use.
pub(super) fn redactor_for(config: &Config) -> Result<Redactor, Problem> {
    let names = config.profiles.iter().filter_map(|profile| profile.api_key_env.as_deref());
    let mut secrets = Vec::new();
    for name in names.chain([KEY_VARIABLE]) {
        secrets.extend(variable(name)?);
    }
    for (name, value) in config.profiles.iter().flat_map(|profile| &profile.headers) {
        let name = name.to_lowercase();
        if ["key", "token", "auth", "secret", "cookie"].iter().any(|word| name.contains(word)) {
            // The last word is the secret in `Bearer VALUE`.
            secrets.extend(value.split_whitespace().next_back().map(str::to_owned));
        }
    }
    Ok(secrets.into_iter().fold(Redactor::new(), Redactor::with_secret))
}

fn choose_profile<'a>(
    options: &Options,
    config: &'a Config,
    session: Option<&Snapshot>,
) -> Result<Option<&'a Profile>, Problem> {
    if let Some(name) = &options.profile {
        return config.profile(name).map(Some);
    }
    if let Some(session) = session {
        let hint = "the session last used it: restore it, or choose another with --profile";
        let profile = session.profile.as_ref().map(|name| config.profile(name));
        return profile.transpose().map_err(|problem| problem.with_hint(hint));
    }
    let profile = config.default_profile.as_ref().map(|name| config.profile(name)).transpose()?;
    // The default's model and server mean nothing to another provider that a flag asks for.
    Ok(profile.filter(|profile| match (options.provider, implied_provider(profile)) {
        (Some(flagged), Some(own)) => flagged == own,
        _ => true,
    }))
}

fn choose_provider(
    options: &Options,
    profile: &Profile,
    session: Option<&Snapshot>,
) -> Result<ProviderKind, Problem> {
    let asked = options.provider.or(implied_provider(profile));
    if let Some(session) = session.filter(|session| !session.provider.is_empty()) {
        let (id, theirs) = (&session.session_id, &session.provider);
        let asked = asked.filter(|_| options.provider.is_some() || options.profile.is_some());
        let problem = match (ProviderKind::from_str(theirs, false), asked) {
            (Ok(kind), Some(asked)) if kind != asked => format!("not `{}`", asked.name()),
            (Ok(kind), _) => return Ok(kind),
            (Err(_), _) => "which this program does not have".to_owned(),
        };
        let cause = format!("session {id} belongs to provider `{theirs}`, {problem}");
        return Err(Problem::configuration(cause).with_hint("begin a new session"));
    }
    if let Some(asked) = asked {
        return Ok(asked);
    }
    if options.base_url.is_some() || variable(URL_VARIABLE)?.or(variable(KEY_VARIABLE)?).is_some() {
        return Ok(ProviderKind::Openai);
    }
    Err(Problem::configuration("no provider is configured").with_hint(
        "set OPENAI_API_KEY, or set OPENAI_BASE_URL to any OpenAI-compatible server; \
         `--provider demo` tries turnkeep out offline",
    ))
}

fn implied_provider(profile: &Profile) -> Option<ProviderKind> {
    let names_a_server = profile.base_url.is_some() || profile.api_key_env.is_some();
    profile.provider.or(names_a_server.then_some(ProviderKind::Openai))
}

fn choose_url(
    profile: &Profile,
    remembered: Option<&str>,
    redactor: &Redactor,
) -> Result<String, Problem> {
    let configured = match &profile.base_url {
        Some(url) => url.clone(),
        None => variable(URL_VARIABLE)?.unwrap_or_else(|| OPENAI_URL.to_owned()),
    };
    match remembered {
        Some(url) if !url.contains(MASK) => Ok(url.to_owned()),
        Some(masked) if redactor.mask(&configured) != masked => Err(Problem::configuration(
            "the session's base URL held a secret, which was not stored",
        )
        .with_hint("give it again with --base-url")),
        _ => Ok(configured),
    }
}

fn missing_key(profile: &Profile, name: &str) -> Problem {
    // Anything but a usual variable name may be the key itself, pasted in the wrong place.
    let is_usual = name.len() <= 40 && !name.contains(|c: char| c.is_ascii_lowercase());
    let name = if is_usual { name } else { "the variable that `api_key_env` names" };
    Problem::configuration(format!("{name} is not set"))
        .with_hint(format!("profile `{}` reads its key from there", profile.name))
}
