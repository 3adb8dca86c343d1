//! Which session a client uses, where and with what settings. Nothing is written until all is known.

mod models;
mod rollback;
mod selector;

pub(super) use self::models::{choose_model, name_list, unlisted};
use self::rollback::OverrideRollback;
pub(super) use self::selector::{ClientKind, SessionSelector, find_session};
use super::args::Options;
use super::claim;
use super::client::{Blueprint, Client, Feed, Remote};
use super::error::CliError;
use super::startup::load_settings;
use crate::compose::{self, Storage};
use crate::config::{Overrides, ProviderKind, current_folder};
use crate::host::Archive;
use crate::{SessionChanges, SessionId, Snapshot};

#[derive(Clone)]
pub(super) struct SessionTarget {
    pub client: Client,
    pub blueprint: Blueprint,
    pub existing: Option<SessionId>,
    pub provider: String,
    pub rollback: Option<OverrideRollback>,
}

impl SessionTarget {
    pub async fn resolve(
        storage: &Storage,
        selector: &SessionSelector<'_>,
        options: &Options,
    ) -> Result<Self, CliError> {
        if options.connect {
            check_store(
                storage,
                selector.session.continue_latest || selector.session.session.is_some(),
            )?;
        }
        let archive = storage.archive();
        let existing = selector.existing(&archive).await?;
        let is_remote = match &existing {
            Some(session) if !options.connect => {
                is_served(storage, &archive, &session.session_id).await?
            }
            _ => options.connect,
        };
        // A repeat sends nothing, so its flags must not change what the session remembers.
        let is_repeat = existing.as_ref().is_some_and(|session| selector.is_repeat_in(session));
        let applied = if is_repeat { Overrides::default() } else { options.overrides() };
        let mut blueprint = Blueprint {
            source: selector.client.name(),
            cwd: current_folder()?,
            model: applied.model.clone(),
            has_no_tools: applied.no_tools,
            request_id: selector.request_id(),
        };
        let (client, provider) = if is_remote {
            let gateway = Remote::connect(&storage.home).await?;
            let provider = gateway.check_flags(options, existing.is_none() || is_repeat).await?;
            (Client::Remote(gateway), provider)
        } else {
            let settings = load_settings(&storage.home, &applied, existing.as_ref())?;
            blueprint.model.clone_from(&settings.model);
            (Client::Local(compose::host(storage, &settings)?), settings.backend.name().to_owned())
        };
        let id = existing.as_ref().map(|session| session.session_id.clone());
        let has_changes = applied.model.is_some() || applied.names_endpoint();
        let rollback = existing.filter(|_| has_changes).map(|before| OverrideRollback {
            storage: storage.clone(),
            client: client.clone(),
            before,
            model: blueprint.model.clone(),
        });
        Ok(Self { client, blueprint, existing: id, provider, rollback })
    }

    /// Whether a model must still be named before anything is sent.
    pub fn lacks_model(&self) -> bool {
        self.blueprint.model.is_none()
            && !self.client.is_remote()
            && !ProviderKind::is_agent(&self.provider)
    }

    /// Takes the server's only model, if one must be named.
    pub async fn name_model(&mut self) -> Result<(), CliError> {
        if self.lacks_model() {
            let models = self.client.models().await.map_err(unlisted)?;
            self.blueprint.model = Some(choose_model(models)?);
        }
        Ok(())
    }

    pub async fn open(&self) -> Result<(Snapshot, Feed), CliError> {
        let Some(id) = &self.existing else {
            return self.client.create(self.blueprint.clone()).await;
        };
        let opened = self.client.open(id).await?;
        if let Some(model) = &self.blueprint.model {
            self.client.update(id, SessionChanges::default().model(model)).await?;
        }
        Ok(opened)
    }
}

/// Whether the session is taken while a gateway runs. If another process has it, the gateway says so.
pub(super) async fn is_served(
    storage: &Storage,
    archive: &Archive,
    session: &SessionId,
) -> Result<bool, CliError> {
    Ok(claim::find(&storage.home).is_some_and(|gateway| gateway.store == storage.database())
        && archive.is_owned(session).await?)
}

/// A client looks for a session in its own store, so that has to be the gateway's.
pub(super) fn check_store(storage: &Storage, looks_for_session: bool) -> Result<(), CliError> {
    let Some(gateway) =
        claim::find(&storage.home).filter(|gateway| gateway.store != storage.database())
    else {
        return Ok(());
    };
    if storage.database().is_none() && !looks_for_session {
        return Ok(());
    }
    let theirs =
        gateway.store.map_or("files".to_owned(), |database| format!("the database at {database}"));
    Err(CliError::configuration(format!(
        "the gateway keeps its sessions in {theirs}, and this client does not"
    ))
    .with_hint("give both the same --store, or TURNKEEP_STORE"))
}
