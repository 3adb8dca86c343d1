//! What a command runs with. Flags beat what the session remembers, which beats the profile, which
//! beats the environment. A profile named by a flag counts as a flag.

mod agent;
mod backend;
mod keys;
mod provider;
mod server;

pub(crate) use self::agent::Agent;
pub(crate) use self::backend::Backend;
use self::backend::Endpoints;
use self::keys::key_variables;
pub(super) use self::keys::{TOKEN_VARIABLE, redactor_for};
use self::provider::{choose_profile, choose_provider};
pub(crate) use self::server::Server;
use self::server::query_secrets;
use super::args::Options;
use super::config::Config;
use super::problem::Problem;
use crate::history::Limits;
use crate::{ApprovalPolicy, Redactor, Snapshot, Toolset};

pub(crate) struct Settings {
    pub backend: Backend,
    pub profile: Option<String>,
    /// Whether a flag chose the endpoint, and so may move a session to it.
    pub has_flagged_endpoint: bool,
    pub model: Option<String>,
    pub instructions: Option<String>,
    pub approvals: ApprovalPolicy,
    pub context_window: Option<u64>,
    pub toolsets: Vec<Toolset>,
    pub masks_output: bool,
    pub history: Limits,
    /// The variables that a model's commands must not see.
    pub key_variables: Vec<String>,
    /// Knows the configured keys.
    pub redactor: Redactor,
}

impl Settings {
    pub(super) fn resolve(
        options: &Options,
        config: &Config,
        session: Option<&Snapshot>,
    ) -> Result<Self, Problem> {
        let chosen = choose_profile(options, config, session)?;
        let profile = chosen.cloned().unwrap_or_default();
        let flagged = options.profile.as_ref().and(chosen).cloned().unwrap_or_default();
        let configured_url = Server::configured_url(&profile)?;
        let urls = options.base_url.iter().chain([&configured_url]);
        let redactor = urls
            .flat_map(|url| query_secrets(url))
            .fold(redactor_for(config)?, Redactor::with_secret);
        let name = chosen.map(|profile| profile.name.clone());
        // Another profile brings its own endpoint, even one that it takes from the environment.
        let keeps_profile =
            |session: &&Snapshot| options.profile.is_none() || session.profile == name;
        let remembered =
            session.filter(keeps_profile).and_then(|session| session.endpoint.as_deref());
        let endpoints = Endpoints { options, flagged: &flagged, remembered, redactor: &redactor };
        let kind = choose_provider(options, &profile, session)?;
        let backend = Backend::new(kind, &endpoints, &profile, session)?;
        let model = options
            .model()
            .or(flagged.model)
            .or(session.and_then(|session| session.model.clone()))
            .or(profile.model);
        Ok(Self {
            backend,
            profile: name,
            has_flagged_endpoint: options.names_endpoint(),
            model,
            instructions: profile.instructions.filter(|text| !text.trim().is_empty()),
            approvals: options.approve.or(profile.approve).map(Into::into).unwrap_or_default(),
            context_window: profile.context_window,
            toolsets: (options.no_tools.then(Vec::new))
                .or(profile.toolsets)
                .unwrap_or_else(|| vec![Toolset::Terminal]),
            masks_output: profile.mask_output.unwrap_or(true),
            history: config.history.clone(),
            key_variables: key_variables(config)?
                .into_iter()
                .map(|(name, _)| name.to_owned())
                .collect(),
            redactor,
        })
    }
}
