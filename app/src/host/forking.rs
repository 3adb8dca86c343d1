//! Forks: new sessions that begin with another's conversation, under its profile or a different one.

use serde_json::json;
use turnkeep_domain::journal::Origin;
use turnkeep_domain::machine::{ForkReader, ForkSettings, References, check_changes};
use turnkeep_domain::state::SessionState;

use super::api::Host;
use super::archive::Archive;
use super::clock::unix_ms;
use super::loading::Need;
use super::params::new_id;
use super::profile::Profile;
use super::seeding::used_otherwise;
use super::subscription::Subscription;
use crate::{Digest, Error, RequestId, SessionChanges, SessionId, Snapshot, Toolset, TurnId};

/// A fork to make. The default has the whole conversation, and the original's profile and model.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct NewFork {
    pub(crate) before: Option<TurnId>,
    pub(crate) request_id: Option<RequestId>,
    profile: Option<String>,
    pub(crate) settings: SessionChanges,
    /// For a fork onto another profile, if no model is named.
    pub(crate) default_model: Option<String>,
    pub(crate) toolsets: Option<Vec<Toolset>>,
    pub(crate) has_no_project_context: bool,
}

impl NewFork {
    /// A fork of the whole conversation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves out this turn and all after it.
    pub fn before_turn(self, turn: TurnId) -> Self {
        Self { before: Some(turn), ..self }
    }

    /// Makes forking idempotent: the same id and settings give the same fork.
    pub fn request_id(self, request_id: RequestId) -> Self {
        Self { request_id: Some(request_id), ..self }
    }

    /// Puts the fork under one of the profiles that the host [serves](crate::HostBuilder::also_serve).
    pub fn profile(self, name: impl Into<String>) -> Self {
        Self { profile: Some(name.into()), ..self }
    }

    /// Its model. Under another profile, it has none otherwise.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { settings: self.settings.model(model), ..self }
    }
}

impl Host {
    /// Makes a new session with the conversation of `original`, and subscribes to it.
    ///
    /// The original may be running, here or elsewhere, and does not change. The fork has its own
    /// copy of the attachments and of the commands' output, and no queue, approval or grant.
    pub async fn fork_session(
        &self,
        original: &SessionId,
        fork: NewFork,
    ) -> Result<(Snapshot, Subscription), Error> {
        let Some(name) = &fork.profile else {
            return self.subscribe(&self.store_fork(original, fork, None).await?).await;
        };
        let onto = self.shared().profiles.named(name)?;
        self.subscribe(&self.store_fork(original, fork, Some(onto)).await?).await
    }

    pub(crate) async fn store_fork(
        &self,
        original: &SessionId,
        fork: NewFork,
        onto: Option<&Profile>,
    ) -> Result<SessionId, Error> {
        self.shared().registry.check_open()?;
        Box::pin(self.archive().fork(original, fork, onto)).await
    }
}

impl Archive {
    pub(crate) async fn fork(
        &self,
        original: &SessionId,
        fork: NewFork,
        onto: Option<&Profile>,
    ) -> Result<SessionId, Error> {
        check_changes(&fork.settings)?;
        let mut reader = ForkReader::new(fork.before.clone());
        let original = self.read_sound(original, |record| reader.take(record)).await?;
        let settings = settings(&original, fork, onto).await?;
        let (id, asked) = (settings.id.clone(), settings.origin.seed.clone());
        let seed = reader.finish(&original, settings, unix_ms())?;
        let mut named = References::default();
        seed.records.iter().for_each(|record| named.add(record));
        let belongings = self.belongings(&original, named);
        if self.store_seed(seed, belongings).await?
            || self.fold(&id, Some(&Need::RECENT)).await?.0.state.origin.seed == asked
        {
            return Ok(id);
        }
        Err(used_otherwise(&id))
    }
}

async fn settings(
    original: &SessionState,
    fork: NewFork,
    onto: Option<&Profile>,
) -> Result<ForkSettings, Error> {
    let NewFork { before, request_id, settings: mut changes, toolsets, .. } = fork;
    let asked = json!([original.id, before, onto.and_then(Profile::name), changes.model]);
    let mut origin = Origin {
        title: original.title.clone(),
        isolation: changes.isolation.take().or(original.isolation),
        toolsets: toolsets.or(original.origin.toolsets.clone()),
        forked_from: Some(original.id.clone()),
        seed: Some(Digest::of(asked.to_string().as_bytes())),
        ..original.origin.clone()
    };
    origin.project_context.take_if(|_| fork.has_no_project_context);
    let route = onto.map_or(&original.route, |profile| &profile.route).clone();
    if let Some(profile) = onto {
        let params = changes.params.unwrap_or_default().or(profile.rules.params);
        profile.rules.support.check_params(&params).map_err(|why| why.by(&route.provider))?;
        if !route.is_like(&original.route) {
            changes.model = changes.model.or(fork.default_model);
            changes.default_model = changes.model.is_none();
            (changes.params, changes.default_params) = (Some(params), true);
        }
        if profile.is_agent() {
            (origin.client_tools, origin.project_context) = (Vec::new(), None);
        }
        let was_agent = !original.route.capabilities.stateless;
        profile.equip(&mut origin, was_agent && !fork.has_no_project_context).await?;
    }
    let id = new_id(request_id.as_ref(), origin.owner.as_ref());
    Ok(ForkSettings { id, origin, route, changes })
}
