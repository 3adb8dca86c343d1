//! What a command runs with. Flags beat what the session remembers, which beats the profile, which
//! beats the environment. A profile named by a flag counts as a flag.

mod agent;
mod keys;
mod provider;
mod server;

pub(crate) use self::agent::Agent;
use self::keys::key_variables;
pub(super) use self::keys::redactor_for;
use self::provider::{choose_profile, choose_provider};
pub(crate) use self::server::Server;
use self::server::query_secrets;
use super::args::{Options, ProviderKind};
use super::config::Config;
use super::problem::Problem;
use crate::history::Limits;
use crate::{ApprovalPolicy, Redactor, Snapshot, Toolset};

const MASK: &str = "[redacted:";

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

pub(crate) enum Backend {
    OpenAi(Server),
    OpenAiResponses(Server),
    Codex(Agent),
    Acp(Agent),
    Demo,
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
        let endpoint = |flag: Flag<'_>, flagged: Option<String>, configured: String| match (
            flag.value.clone().or(flagged),
            remembered,
        ) {
            (Some(endpoint), _) => Ok(endpoint),
            (None, Some(endpoint)) if !endpoint.contains(MASK) => Ok(endpoint.to_owned()),
            (None, Some(masked)) if redactor.mask(&configured) != masked => {
                let cause = "the session's endpoint held a secret, which was not stored";
                Err(Problem::configuration(cause)
                    .with_hint(format!("give it again with {}", flag.name)))
            }
            (None, _) => Ok(configured),
        };
        let url = Flag { name: "--base-url", value: &options.base_url };
        let command = Flag { name: "--provider-command", value: &options.provider_command };
        let kind = choose_provider(options, &profile, session)?;
        let backend = match kind {
            ProviderKind::Demo => {
                url.refuse(kind).and(command.refuse(kind))?;
                Backend::Demo
            }
            ProviderKind::Openai | ProviderKind::OpenaiResponses => {
                command.refuse(kind)?;
                let server =
                    Server::at(endpoint(url, flagged.base_url, configured_url)?, &profile)?;
                let api = if kind == ProviderKind::Openai {
                    Backend::OpenAi
                } else {
                    Backend::OpenAiResponses
                };
                api(match session.filter(|_| options.base_url.is_none()) {
                    Some(session) => server.guard_key(session),
                    None => server,
                })
            }
            ProviderKind::Codex | ProviderKind::Acp => {
                url.refuse(kind)?;
                Agent::check(kind, options, &profile)?;
                let configured = Agent::configured_command(kind, &profile);
                let agent = Agent::run_by(
                    endpoint(command, flagged.provider_command, configured)?,
                    &profile,
                )?;
                if kind == ProviderKind::Codex {
                    Backend::Codex(agent)
                } else {
                    Backend::Acp(agent)
                }
            }
        };
        let model = (options.model.as_deref().map(|model| model.trim().to_owned()))
            .or(flagged.model)
            .or(session.and_then(|session| session.model.clone()))
            .or(profile.model);
        Ok(Self {
            backend,
            profile: name,
            has_flagged_endpoint: [&options.base_url, &options.provider_command, &options.profile]
                .into_iter()
                .any(Option::is_some),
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

impl Backend {
    pub fn name(&self) -> &'static str {
        match self {
            Self::OpenAi(_) => ProviderKind::Openai.name(),
            Self::OpenAiResponses(_) => ProviderKind::OpenaiResponses.name(),
            Self::Codex(_) => ProviderKind::Codex.name(),
            Self::Acp(_) => ProviderKind::Acp.name(),
            Self::Demo => ProviderKind::Demo.name(),
        }
    }

    /// The server's URL, or the agent's command.
    pub fn endpoint(&self) -> Option<&str> {
        match self {
            Self::OpenAi(server) | Self::OpenAiResponses(server) => Some(&server.base_url),
            Self::Codex(agent) | Self::Acp(agent) => Some(&agent.command),
            Self::Demo => None,
        }
    }

    /// Whether the provider chooses a model by itself when none is named.
    pub fn has_default_model(&self) -> bool {
        ProviderKind::is_agent(self.name())
    }
}

/// A flag that only some providers take.
#[derive(Clone, Copy)]
struct Flag<'a> {
    name: &'static str,
    value: &'a Option<String>,
}

impl Flag<'_> {
    fn refuse(self, provider: ProviderKind) -> Result<(), Problem> {
        let cause = format!("{} does not apply to provider `{}`", self.name, provider.name());
        self.value.as_ref().map_or(Ok(()), |_| Err(Problem::configuration(cause)))
    }
}
