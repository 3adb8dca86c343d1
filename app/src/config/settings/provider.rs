//! Which profile, and which kind of provider.

use super::agent::AgentSettings;
use super::server::{ANTHROPIC, OPENAI};
use crate::Snapshot;
use crate::config::error::SettingsError;
use crate::config::file::{Config, Profile};
use crate::config::overrides::Overrides;
use crate::config::provider_kind::ProviderKind;

pub(super) fn choose_profile<'a>(
    overrides: &Overrides,
    config: &'a Config,
    session: Option<&Snapshot>,
) -> Result<Option<&'a Profile>, SettingsError> {
    if let Some(name) = &overrides.profile {
        return config.profile(name).map(Some);
    }
    if let Some(session) = session {
        let hint = "the session last used it: restore it, or choose another with --profile";
        let profile = session.profile.as_ref().map(|name| config.profile(name));
        return profile.transpose().map_err(|error| error.with_hint(hint));
    }
    let profile = config.default_profile.as_ref().map(|name| config.profile(name)).transpose()?;
    // The default's model and server mean nothing to another provider that a flag asks for.
    Ok(profile.filter(|profile| match (overrides.provider, implied_provider(profile)) {
        (Some(ProviderKind::OpenaiResponses), Some(ProviderKind::Openai))
        | (Some(ProviderKind::Openai), Some(ProviderKind::OpenaiResponses)) => true,
        (Some(flagged), Some(own)) => flagged == own,
        _ => true,
    }))
}

pub(super) fn choose_provider(
    overrides: &Overrides,
    profile: &Profile,
    session: Option<&Snapshot>,
) -> Result<ProviderKind, SettingsError> {
    let asked = overrides.provider.or(implied_provider(profile));
    if let Some(session) = session.filter(|session| !session.provider.is_empty()) {
        let (id, theirs) = (&session.session_id, &session.provider);
        let asked = asked.filter(|_| overrides.provider.is_some() || overrides.profile.is_some());
        let mismatch = match (ProviderKind::named(theirs), asked) {
            (Some(kind), Some(asked)) if kind != asked => format!("not `{}`", asked.name()),
            (Some(kind), _) => return Ok(kind),
            (None, _) => "which this program does not have".to_owned(),
        };
        let cause = format!("session {id} belongs to provider `{theirs}`, {mismatch}");
        return Err(SettingsError::new(cause).with_hint(format!(
            "begin a new session, or move a copy there: `turnkeep fork {id}` takes --profile and --provider"
        )));
    }
    if let Some(asked) = asked {
        return Ok(asked);
    }
    if overrides.provider_command.is_some() {
        return Ok(ProviderKind::Codex);
    }
    if overrides.base_url.is_some() || OPENAI.is_in_environment()? {
        return Ok(ProviderKind::Openai);
    }
    if AgentSettings::is_on_path() {
        return Ok(ProviderKind::Codex);
    }
    // Last, since many have this key for other programs, and must keep the provider that they had.
    if ANTHROPIC.is_in_environment()? {
        return Ok(ProviderKind::Anthropic);
    }
    if overrides.allows_demo {
        return Ok(ProviderKind::Demo);
    }
    Err(SettingsError::new("no provider is configured").with_hint(
        "set OPENAI_API_KEY or ANTHROPIC_API_KEY, set OPENAI_BASE_URL to any OpenAI-compatible server, or install \
         Codex; `--provider demo` tries turnkeep out offline",
    ))
}

fn implied_provider(profile: &Profile) -> Option<ProviderKind> {
    let names_a_server = profile.base_url.is_some() || profile.api_key_env.is_some();
    let names_an_agent = profile.provider_command.is_some() || profile.sandbox.is_some();
    (profile.provider)
        .or(names_an_agent.then_some(ProviderKind::Codex))
        .or(names_a_server.then_some(ProviderKind::Openai))
}
