//! What a host runs with. Flags beat what the session remembers, which beats the profile, which
//! beats the environment. A profile named by a flag counts as a flag.

mod agent;
mod backend;
mod keys;
#[cfg(feature = "cli")]
mod programs;
mod provider;
mod server;
mod tools;

use std::num::NonZeroU32;
use std::time::Duration;

use serde_json::{Map, Value};

pub(crate) use self::agent::AgentSettings;
pub(crate) use self::backend::Backend;
use self::backend::Endpoints;
pub(crate) use self::keys::{JWT_SECRET_VARIABLE, TOKEN_VARIABLE, redactor_for};
use self::keys::{key_variables, with_mcp_secrets};
use self::provider::{choose_profile, choose_provider};
pub(crate) use self::server::ServerSettings;
use self::server::{ANTHROPIC, OPENAI, query_secrets};
use self::tools::ToolSettings;
use super::error::SettingsError;
use super::file::Config;
use super::home::{Home, variable};
use super::overrides::Overrides;
use crate::history::Limits;
use crate::{ApprovalPolicy, OnRestart, Params, Prices, Redactor, Snapshot};

/// What a host runs with: one profile of `config.toml`, completed from the environment.
///
/// [`HostBuilder::from_settings`](crate::HostBuilder::from_settings) makes the host.
pub struct Settings {
    pub(crate) backend: Backend,
    pub(crate) profile: Option<String>,
    /// Whether a flag chose the endpoint, and so may move a session to it.
    pub(crate) has_flagged_endpoint: bool,
    pub(crate) model: Option<String>,
    /// The flags' and the profile's.
    pub(crate) params: Params,
    /// Those of them that beat what a session remembers.
    pub(crate) flagged_params: Params,
    pub(crate) extra_body: Map<String, Value>,
    pub(crate) max_rounds: Option<NonZeroU32>,
    pub(crate) prices: Option<Prices>,
    pub(crate) instructions: Option<String>,
    pub(crate) approvals: ApprovalPolicy,
    pub(crate) approval_timeout: Option<Duration>,
    pub(crate) on_restart: OnRestart,
    pub(crate) continue_within: Option<Duration>,
    pub(crate) context_window: Option<u64>,
    pub(crate) tools: ToolSettings,
    pub(crate) masks_output: bool,
    pub(crate) history: Limits,
    /// The variables that a model's commands must not see.
    pub(crate) key_variables: Vec<String>,
    /// Knows the configured keys.
    pub(crate) redactor: Redactor,
}

impl Settings {
    /// Reads the home's `config.toml`, and picks `profile`, or else the file's `default_profile`.
    ///
    /// With no file or no profile, the settings come from the environment alone.
    ///
    /// # Errors
    ///
    /// If the file has a mistake or no such profile, or no provider or no key is configured.
    pub fn load(home: &Home, profile: Option<&str>) -> Result<Self, SettingsError> {
        let overrides = Overrides { profile: profile.map(str::to_owned), ..Overrides::default() };
        Self::resolve(&overrides, &Config::load(&home.config)?, None)
    }

    /// The profile's model, for [`NewSession::model`](crate::NewSession::model).
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    pub(crate) fn resolve(
        overrides: &Overrides,
        config: &Config,
        session: Option<&Snapshot>,
    ) -> Result<Self, SettingsError> {
        let chosen = choose_profile(overrides, config, session)?;
        let profile = chosen.cloned().unwrap_or_default();
        let flagged = overrides.profile.as_ref().and(chosen).cloned().unwrap_or_default();
        let configured_urls =
            [Some(OPENAI.configured_url(&profile)?), variable(ANTHROPIC.url_variable)?];
        let urls = overrides.base_url.iter().chain(configured_urls.iter().flatten());
        let redactor = urls
            .flat_map(|url| query_secrets(url))
            .fold(redactor_for(config)?, Redactor::with_secret);
        let name = chosen.map(|profile| profile.name.clone());
        // Another profile brings its own endpoint, even one that it takes from the environment.
        let keeps_profile =
            |session: &&Snapshot| overrides.profile.is_none() || session.profile == name;
        let remembered =
            session.filter(keeps_profile).and_then(|session| session.endpoint.as_deref());
        let endpoints = Endpoints { overrides, flagged: &flagged, remembered, redactor: &redactor };
        let kind = choose_provider(overrides, &profile, session)?;
        let backend = Backend::new(kind, &endpoints, &profile, session)?;
        let approvals =
            overrides.approve.or(profile.approve).unwrap_or(overrides.fallbacks.approve);
        let tools = ToolSettings::resolve(overrides, config, &profile, approvals)?;
        let mut key_variables: Vec<String> =
            key_variables(config)?.into_iter().map(|(name, _)| name.to_owned()).collect();
        let redactor = with_mcp_secrets(redactor, &tools.mcp, &mut key_variables);
        let (params, flagged_params) =
            (overrides.params.or(profile.params()), overrides.params.or(flagged.params()));
        let prices = profile.prices.map(|mut prices| {
            prices.model.clone_from(&profile.model);
            prices
        });
        let model = overrides
            .model
            .clone()
            .or(flagged.model)
            .or(session.and_then(|session| session.model.clone()))
            .or(profile.model);
        Ok(Self {
            backend,
            profile: name,
            has_flagged_endpoint: overrides.names_endpoint(),
            model,
            params,
            flagged_params,
            extra_body: profile.extra_body,
            max_rounds: overrides.max_rounds.or(profile.max_rounds),
            prices,
            instructions: profile.instructions.filter(|text| !text.trim().is_empty()),
            approvals,
            approval_timeout: profile
                .approval_timeout_seconds
                .map(|it| Duration::from_secs(it.get().into())),
            on_restart: overrides
                .on_restart
                .or(profile.on_restart)
                .unwrap_or(overrides.fallbacks.on_restart),
            continue_within: profile
                .continue_within_minutes
                .map(|it| Duration::from_mins(it.get().into())),
            context_window: profile.context_window.map(|tokens| tokens.get().into()),
            tools,
            masks_output: profile.mask_output.unwrap_or(true),
            history: config.history.clone(),
            key_variables,
            redactor,
        })
    }
}
