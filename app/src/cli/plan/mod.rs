//! Which session a client uses, where and with what settings. Nothing is written until all is known.

mod models;
mod trial;
mod wish;

pub(super) use self::models::{choose_model, name_list, unlisted};
use self::trial::Trial;
pub(super) use self::wish::{Source, Wish};
use super::args::{Options, ProviderKind};
use super::client::{Blueprint, Client, Feed, Remote};
use super::config::Config;
use super::home::{Home, current_folder};
use super::problem::Problem;
use super::serve;
use super::settings::Settings;
use crate::{Archive, SessionChanges, SessionId, Snapshot, compose};

#[derive(Clone)]
pub(super) struct Plan {
    pub client: Client,
    pub blueprint: Blueprint,
    pub existing: Option<SessionId>,
    pub provider: String,
    pub trial: Option<Trial>,
}

impl Plan {
    pub async fn make(home: &Home, wish: &Wish<'_>, options: &Options) -> Result<Self, Problem> {
        if options.connect {
            check_store(home, wish.session.continue_latest || wish.session.session.is_some())?;
        }
        let archive = compose::archive(home);
        let existing = wish.existing(&archive).await?;
        let is_remote = match &existing {
            Some(session) if !options.connect => {
                is_served(home, &archive, &session.session_id).await?
            }
            _ => options.connect,
        };
        // A repeat sends nothing, so its flags must not change what the session remembers.
        let is_repeat = existing.as_ref().is_some_and(|session| wish.is_repeat_in(session));
        let applied = if is_repeat { &Options::default() } else { options };
        let mut blueprint = Blueprint {
            source: wish.source.name(),
            cwd: current_folder()?,
            model: applied.model(),
            has_no_tools: applied.no_tools,
            request_id: wish.request_id(),
        };
        let (client, provider) = if is_remote {
            let gateway = Remote::connect(home).await?;
            let provider = gateway.check_flags(options, existing.is_none() || is_repeat).await?;
            (Client::Remote(gateway), provider)
        } else {
            let settings =
                Settings::resolve(applied, &Config::load(&home.config)?, existing.as_ref())?;
            blueprint.model.clone_from(&settings.model);
            (Client::Local(compose::host(home, &settings)?), settings.backend.name().to_owned())
        };
        let id = existing.as_ref().map(|session| session.session_id.clone());
        let has_changes = applied.model.is_some() || applied.names_endpoint();
        let trial = existing.filter(|_| has_changes).map(|before| Trial {
            home: home.clone(),
            client: client.clone(),
            before,
            model: blueprint.model.clone(),
        });
        Ok(Self { client, blueprint, existing: id, provider, trial })
    }

    /// Whether a model must still be named before anything is sent.
    pub fn lacks_model(&self) -> bool {
        self.blueprint.model.is_none()
            && !self.client.is_remote()
            && !ProviderKind::is_agent(&self.provider)
    }

    /// Takes the server's only model, if one must be named.
    pub async fn name_model(&mut self) -> Result<(), Problem> {
        if self.lacks_model() {
            let models = self.client.models().await.map_err(unlisted)?;
            self.blueprint.model = Some(choose_model(models)?);
        }
        Ok(())
    }

    pub async fn open(&self) -> Result<(Snapshot, Feed), Problem> {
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
    home: &Home,
    archive: &Archive,
    session: &SessionId,
) -> Result<bool, Problem> {
    Ok(serve::find(home).is_some_and(|gateway| gateway.store == home.store())
        && archive.is_owned(session).await?)
}

/// A client looks for a session in its own store, so that has to be the gateway's.
pub(super) fn check_store(home: &Home, looks_for_session: bool) -> Result<(), Problem> {
    let Some(gateway) = serve::find(home).filter(|gateway| gateway.store != home.store()) else {
        return Ok(());
    };
    if home.database.is_none() && !looks_for_session {
        return Ok(());
    }
    let theirs =
        gateway.store.map_or("files".to_owned(), |database| format!("the database at {database}"));
    Err(Problem::configuration(format!(
        "the gateway keeps its sessions in {theirs}, and this client does not"
    ))
    .with_hint("give both the same --store, or TURNKEEP_STORE"))
}
