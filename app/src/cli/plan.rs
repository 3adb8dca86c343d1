//! Which session a client uses, where and with what settings. Nothing is written until all is known.

use super::args::{Options, ProviderKind, SessionArgs};
use super::client::{Blueprint, Client, Feed, Remote};
use super::config::Config;
use super::home::{Home, current_folder};
use super::problem::{Exit, Problem};
use super::serve;
use super::sessions::find;
use super::settings::Settings;
use crate::{
    Archive, ErrorKind, FailureReason, InputId, NewSession, RequestId, SessionId, Snapshot, compose,
};

const LISTED_NAMES: usize = 40;

/// What the command line says about the session.
pub(super) struct Wish<'a> {
    /// The kind of client, whose latest session `-c` takes.
    pub source: &'static str,
    pub session: &'a SessionArgs,
    pub input_id: Option<&'a InputId>,
}

pub(super) struct Plan {
    pub client: Client,
    pub blueprint: Blueprint,
    pub existing: Option<SessionId>,
    pub provider: String,
    /// Whether a model must still be named before anything is sent.
    pub lacks_model: bool,
}

impl Plan {
    pub async fn make(home: &Home, wish: &Wish<'_>, options: &Options) -> Result<Self, Problem> {
        Self::make_with(home, wish, options, |_| None).await
    }

    /// `known` gives the client that already has a session, since a new one would find it locked.
    pub async fn make_with(
        home: &Home,
        wish: &Wish<'_>,
        options: &Options,
        known: impl Fn(&SessionId) -> Option<Client>,
    ) -> Result<Self, Problem> {
        if options.connect {
            check_store(home, wish.session.continue_latest || wish.session.session.is_some())?;
        }
        let archive = compose::archive(home);
        let request_id = wish.input_id.cloned().map(RequestId::from);
        let existing = existing(&archive, wish, request_id.as_ref()).await?;
        let is_remote = match &existing {
            Some(session) if !options.connect => {
                is_served(home, &archive, &session.session_id).await?
            }
            _ => options.connect,
        };
        // A repeat sends nothing, so its flags must not change what the session remembers.
        let is_repeat = existing.as_ref().is_some_and(|session| has_input(session, wish));
        let (flags, options) = (options, if is_repeat { &Options::default() } else { options });
        let reused =
            existing.as_ref().and_then(|session| Some((known(&session.session_id)?, session)));
        let (client, provider, model, lacks_model) = if let Some((client, session)) = reused {
            let has_default = client.is_remote() || ProviderKind::is_agent(&session.provider);
            (
                client,
                session.provider.clone(),
                session.model.clone(),
                session.model.is_none() && !has_default,
            )
        } else if is_remote {
            let gateway = Remote::connect(home).await?;
            let provider = gateway.check_flags(flags, existing.is_none() || is_repeat).await?;
            let model = options.model.as_deref().map(|model| model.trim().to_owned());
            (Client::Remote(gateway), provider, model, false)
        } else {
            let settings =
                Settings::resolve(options, &Config::load(&home.config)?, existing.as_ref())?;
            let lacks_model = settings.model.is_none() && !settings.backend.has_default_model();
            let client = Client::Local(compose::host(home, &settings)?);
            (client, settings.backend.name().to_owned(), settings.model, lacks_model)
        };
        let (source, has_no_tools) = (wish.source, options.no_tools);
        let blueprint =
            Blueprint { source, cwd: current_folder()?, model, has_no_tools, request_id };
        let existing = existing.map(|session| session.session_id);
        Ok(Self { client, blueprint, existing, provider, lacks_model })
    }

    /// Takes the server's only model, if one must be named.
    pub async fn name_model(&mut self) -> Result<(), Problem> {
        if std::mem::take(&mut self.lacks_model) {
            self.blueprint.model =
                Some(choose_model(self.client.models().await.map_err(unlisted)?)?);
        }
        Ok(())
    }

    pub async fn open(&self) -> Result<(Snapshot, Feed), Problem> {
        let Some(id) = &self.existing else {
            return self.client.create(self.blueprint.clone()).await;
        };
        let opened = self.client.open(id).await?;
        if let Some(model) = &self.blueprint.model {
            self.client.set_model(id, model).await?;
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

/// The server's only model.
pub(super) fn choose_model(models: Vec<String>) -> Result<String, Problem> {
    let cause = match <[String; 1]>::try_from(models) {
        Ok([only]) => return Ok(only),
        Err(none) if none.is_empty() => "no model is named, and the server lists none".to_owned(),
        Err(several) => format!("no model is named, and the server offers {}", name_list(&several)),
    };
    Err(Problem::configuration(cause).with_hint("name one with --model, or in a profile"))
}

pub(super) fn name_list(names: &[String]) -> String {
    match names.split_at_checked(LISTED_NAMES) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub(super) fn unlisted(mut problem: Problem) -> Problem {
    let has_no_list = problem.is(FailureReason::Protocol) || problem.is(FailureReason::BadRequest);
    let cause = problem.cause.take().unwrap_or_default();
    problem.cause = Some(format!("no model is named, and asking the server failed: {cause}"));
    match has_no_list {
        true => problem.with_hint("name one with --model, and check that the base URL ends in /v1"),
        false => problem,
    }
}

async fn existing(
    archive: &Archive,
    wish: &Wish<'_>,
    request_id: Option<&RequestId>,
) -> Result<Option<Snapshot>, Problem> {
    let id = match (&wish.session.session, request_id) {
        (Some(typed), _) => find(archive, typed).await?,
        _ if wish.session.continue_latest => latest_here(archive, wish).await?,
        (None, Some(request_id)) => return earlier_try(archive, request_id).await,
        (None, None) => return Ok(None),
    };
    Ok(Some(archive.transcript(&id).await?))
}

fn has_input(session: &Snapshot, wish: &Wish<'_>) -> bool {
    session.submissions.iter().any(|receipt| Some(&receipt.input_id) == wish.input_id)
}

async fn latest_here(archive: &Archive, wish: &Wish<'_>) -> Result<SessionId, Problem> {
    let here = current_folder()?;
    let mut sessions = archive.list().await?;
    sessions.retain(|info| info.summary.source == wish.source && info.summary.cwd == here);
    // Another session may have become the latest since an earlier try sent this id.
    for info in sessions.iter().filter(|_| wish.input_id.is_some()) {
        if archive.transcript(&info.session_id).await.is_ok_and(|session| has_input(&session, wish))
        {
            return Ok(info.session_id.clone());
        }
    }
    sessions.into_iter().next().map(|info| info.session_id).ok_or_else(|| {
        let cause = format!(
            "there is no session of {} in {here} to continue",
            match wish.source {
                "run" => "`turnkeep run`",
                _ => "the REPL",
            }
        );
        Problem::new(ErrorKind::NotFound.as_str(), cause, Exit::Usage)
            .with_hint("leave out -c, or name one with --session; `turnkeep sessions` lists them")
    })
}

/// The session that an earlier run under this id created.
async fn earlier_try(
    archive: &Archive,
    request_id: &RequestId,
) -> Result<Option<Snapshot>, Problem> {
    match archive.transcript(&NewSession::id_for(request_id)).await {
        // The same words can mean something else in another project.
        Ok(session) if session.cwd != current_folder()? => {
            let cause = format!("input id `{request_id}` was already used in {}", session.cwd);
            Err(Problem::new(ErrorKind::OperationConflict.as_str(), cause, Exit::Usage)
                .with_hint("run it from that folder, or use a new id"))
        }
        Ok(session) => Ok(Some(session)),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}
