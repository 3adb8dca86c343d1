//! Which session a run uses, and with what settings. Nothing is written until all of it is known.

use crate::cli::args::{Options, RunArgs};
use crate::cli::config::Config;
use crate::cli::home::{Home, current_folder};
use crate::cli::problem::{Exit, Problem};
use crate::cli::sessions::find;
use crate::cli::settings::Settings;
use crate::{
    Archive, ErrorKind, Failure, FailureReason, Host, NewSession, RequestId, SessionChanges,
    SessionId, Snapshot, Subscription, compose,
};

const SOURCE: &str = "run";
const LISTED_NAMES: usize = 40;

pub(super) struct Plan {
    pub host: Host,
    target: Target,
    model: Option<String>,
}

enum Target {
    New(NewSession),
    Existing(SessionId),
}

impl Plan {
    pub async fn make(home: &Home, args: &RunArgs, options: &Options) -> Result<Self, Problem> {
        let config = Config::load(&home.config)?;
        let request_id = args.input_id.clone().map(RequestId::from);
        let existing = existing(&compose::archive(home), args, request_id.as_ref()).await?;
        // A repeat sends nothing, so its flags must not change what the session remembers.
        let is_repeat = existing.as_ref().is_some_and(|session| has_input(session, args));
        let options = if is_repeat { &Options::default() } else { options };
        let settings = Settings::resolve(options, &config, existing.as_ref())?;
        let host = compose::host(home, &settings)?;
        let model = match settings.model {
            None if !settings.backend.has_default_model() => {
                Some(choose_model(host.models().await.map_err(unlisted)?)?)
            }
            model => model,
        };
        let new = model.iter().fold(NewSession::new().source(SOURCE), NewSession::model);
        let new = if options.no_tools { new.toolsets([]) } else { new };
        let target = match (existing, request_id) {
            (Some(existing), _) => Target::Existing(existing.session_id),
            (None, Some(request_id)) => Target::New(new.request_id(request_id)),
            (None, None) => Target::New(new),
        };
        Ok(Self { host, target, model })
    }

    pub async fn open(self) -> Result<(Snapshot, Subscription), Problem> {
        match self.target {
            Target::New(new) => Ok(self.host.create_session(new).await?),
            Target::Existing(id) => {
                let opened = self.host.subscribe(&id).await?;
                let changes =
                    self.model.iter().fold(SessionChanges::default(), SessionChanges::model);
                self.host.update(&id, changes).await?;
                Ok(opened)
            }
        }
    }
}

/// The server's only model.
pub(in crate::cli) fn choose_model(models: Vec<String>) -> Result<String, Problem> {
    let cause = match <[String; 1]>::try_from(models) {
        Ok([only]) => return Ok(only),
        Err(none) if none.is_empty() => "no model is named, and the server lists none".to_owned(),
        Err(several) => format!("no model is named, and the server offers {}", name_list(&several)),
    };
    Err(Problem::configuration(cause).with_hint("name one with --model, or in a profile"))
}

pub(in crate::cli) fn name_list(names: &[String]) -> String {
    match names.split_at_checked(LISTED_NAMES) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

fn unlisted(failure: Failure) -> Problem {
    let has_no_list = matches!(failure.reason, FailureReason::Protocol | FailureReason::BadRequest);
    let mut problem = Problem::from(failure);
    let cause = problem.cause.take().unwrap_or_default();
    problem.cause = Some(format!("no model is named, and asking the server failed: {cause}"));
    match has_no_list {
        true => problem.with_hint("name one with --model, and check that the base URL ends in /v1"),
        false => problem,
    }
}

async fn existing(
    archive: &Archive,
    args: &RunArgs,
    request_id: Option<&RequestId>,
) -> Result<Option<Snapshot>, Problem> {
    let id = match (&args.session, request_id) {
        (Some(typed), _) => find(archive, typed).await?,
        _ if args.continue_latest => latest_here(archive, args).await?,
        (None, Some(request_id)) => return earlier_try(archive, request_id).await,
        (None, None) => return Ok(None),
    };
    Ok(Some(archive.transcript(&id).await?))
}

fn has_input(session: &Snapshot, args: &RunArgs) -> bool {
    session.submissions.iter().any(|receipt| Some(&receipt.input_id) == args.input_id.as_ref())
}

async fn latest_here(archive: &Archive, args: &RunArgs) -> Result<SessionId, Problem> {
    let here = current_folder()?;
    let mut sessions = archive.list().await?;
    sessions.retain(|info| info.summary.source == SOURCE && info.summary.cwd == here);
    // Another session may have become the latest since an earlier try sent this id.
    for info in sessions.iter().filter(|_| args.input_id.is_some()) {
        if archive.transcript(&info.session_id).await.is_ok_and(|session| has_input(&session, args))
        {
            return Ok(info.session_id.clone());
        }
    }
    sessions.into_iter().next().map(|info| info.session_id).ok_or_else(|| {
        let cause = format!("there is no session of `turnkeep run` in {here} to continue");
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
