//! The profiles that a host serves: each is a provider, with the rules and tools of its sessions.

use std::sync::Arc;

use serde_json::Value;
use turnkeep_domain::journal::Route;
use turnkeep_domain::machine::Rules;
use turnkeep_domain::state::SessionState;
use turnkeep_ports::provider::Provider;

use crate::tools::ToolConfig;
use crate::{ApprovalPolicy, Error, ErrorKind, Failure, UserId};

pub(crate) struct Profile {
    pub(super) provider: Arc<dyn Provider>,
    pub route: Route,
    pub(super) pins: RoutePins,
    pub rules: Rules,
    pub tools: ToolConfig,
}

/// What a session must have in common with a profile, to be driven under it.
#[derive(Clone, Copy, Default)]
pub(super) struct RoutePins {
    pub profile: bool,
    pub endpoint: bool,
}

#[derive(Clone)]
pub(crate) struct Profiles {
    /// For sessions that name no other.
    pub default: Arc<Profile>,
    pub(super) others: Arc<[Arc<Profile>]>,
}

/// What decides who may do what with a session.
#[derive(Default)]
#[cfg_attr(not(feature = "gateway"), expect(dead_code, reason = "only a gateway has users"))]
pub(crate) struct Standing {
    pub owner: Option<UserId>,
    pub metadata: Option<Value>,
    pub profile: Option<String>,
    /// Whether its turns can reach the machine.
    pub has_shell: bool,
}

impl Profiles {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Profile>> {
        std::iter::once(&self.default).chain(&*self.others)
    }

    pub fn named(&self, name: &str) -> Result<&Arc<Profile>, Error> {
        self.iter().find(|profile| profile.is_named(name)).ok_or_else(|| {
            let detail = match self.default.name() {
                // A user may not know of all of them.
                _ if !self.others.is_empty() => "this gateway serves no such profile".to_owned(),
                None => "this gateway was started without a profile".to_owned(),
                Some(only) => format!("this gateway serves only profile `{only}`"),
            };
            Error::new(ErrorKind::ProfileMismatch, detail)
                .with_hint("leave `profile` out, or start a gateway for that profile")
        })
    }

    /// The one that would drive the session.
    pub(super) fn of(&self, state: &SessionState) -> &Arc<Profile> {
        let is_its = |profile: &&Arc<Profile>| profile.route.profile == state.route.profile;
        self.iter().find(is_its).unwrap_or(&self.default)
    }
}

impl Profile {
    pub fn name(&self) -> Option<&str> {
        self.route.profile.as_deref()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether its provider has tools of its own, which the host cannot take away.
    pub fn is_agent(&self) -> bool {
        !self.route.capabilities.stateless
    }

    pub async fn models(&self) -> Result<Vec<String>, Failure> {
        self.provider.models().await.map_err(|error| error.redact(&self.rules.redactor, []))
    }

    /// The slash commands that the provider would offer a new session in `cwd`.
    #[cfg(feature = "gateway")]
    pub async fn commands(
        &self,
        cwd: &camino::Utf8Path,
    ) -> Result<Vec<crate::AgentCommand>, Failure> {
        self.provider.commands(cwd).await.map_err(|error| error.redact(&self.rules.redactor, []))
    }

    /// Each of its MCP servers, started afresh in `cwd`, with its tools or why it has none.
    #[cfg(feature = "gateway")]
    pub async fn mcp_servers(
        &self,
        cwd: &camino::Utf8Path,
    ) -> Vec<(String, Vec<String>, Option<Failure>)> {
        let servers = self.tools.mcp_servers.iter();
        let looks =
            servers.zip(self.tools.mcp_client.into_iter().cycle()).map(async |(it, client)| {
                let offer = client(it.clone(), cwd).tools().await;
                let failure = offer.failure.map(|error| error.redact(&self.rules.redactor, []));
                (
                    it.name.clone(),
                    offer.tools.iter().map(|tool| tool.spec().name).collect(),
                    failure,
                )
            });
        futures_util::future::join_all(looks.collect::<Vec<_>>()).await
    }

    pub(super) fn standing_of(&self, state: &SessionState) -> Standing {
        // The policy can become `auto` while this is remembered.
        let has_tools =
            self.tools.reaches_machine(state.origin.toolsets.as_deref(), ApprovalPolicy::Auto);
        Standing {
            owner: state.origin.owner.clone(),
            metadata: state.origin.metadata.clone(),
            profile: self.route.profile.clone(),
            has_shell: self.is_agent() || has_tools,
        }
    }

    /// Refuses a session that belongs to another provider, or was held with another server.
    pub(super) fn check_route(&self, state: &SessionState) -> Result<(), Error> {
        let (id, theirs, ours) = (&state.id, &state.route, &self.route);
        let named = |profile: &Option<String>| match profile {
            Some(name) => format!("profile `{name}`"),
            None => "no profile".to_owned(),
        };
        // A repair can take the record that named the provider and the profile.
        let (detail, way_on) = if theirs.provider.is_empty() {
            return Ok(());
        } else if theirs.provider != ours.provider {
            let (theirs, ours) = (&theirs.provider, &ours.provider);
            (format!("belongs to provider `{theirs}`, not `{ours}`"), "")
        } else if self.pins.profile && theirs.profile != ours.profile {
            let (theirs, ours) = (named(&theirs.profile), named(&ours.profile));
            let detail = format!("uses {theirs}, and this host uses {ours}");
            (detail, ", or continue this one with its own profile")
        } else if self.pins.endpoint
            && theirs.endpoint.is_some()
            && theirs.endpoint != ours.endpoint
        {
            let detail = "uses another endpoint than this host".to_owned();
            (detail, ", or continue this one with a flag that names the endpoint")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::ProfileMismatch, format!("session {id} {detail}"))
            .with_hint(format!("begin a new session{way_on}")))
    }
}
