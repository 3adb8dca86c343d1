//! The session that the command line means.

use turnkeep_ports::journal::ListFilter;

use crate::cli::args::SessionArgs;
use crate::cli::error::{CliError, Exit};
use crate::config::current_folder;
use crate::host::{Archive, Need, NewSession, RUN_SOURCE};
use crate::{Error, ErrorKind, InputId, RequestId, SessionId, Snapshot};

/// What the command line says about the session.
pub(in crate::cli) struct SessionSelector<'a> {
    pub client: ClientKind,
    pub session: &'a SessionArgs,
    pub input_id: Option<&'a InputId>,
    /// Whether a repeat of that id may still send something.
    pub retries: bool,
}

/// The kind of client, whose latest session `-c` takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cli) enum ClientKind {
    Run,
    Repl,
    Acp,
}

impl SessionSelector<'_> {
    pub(super) fn request_id(&self) -> Option<RequestId> {
        self.input_id.cloned().map(RequestId::from)
    }

    /// Nothing, if a new session is wanted.
    pub(super) async fn existing(&self, archive: &Archive) -> Result<Option<Snapshot>, CliError> {
        let id = match (&self.session.session, self.request_id()) {
            (Some(typed), _) => find_session(archive, typed).await?,
            _ if self.session.continue_latest => self.latest_here(archive).await?,
            (None, Some(request_id)) => return earlier_try(archive, &request_id).await,
            (None, None) => return Ok(None),
        };
        Ok(Some(self.read(archive, &id).await?))
    }

    /// The session's recent part, and the receipt of this input id if it has one.
    async fn read(&self, archive: &Archive, id: &SessionId) -> Result<Snapshot, Error> {
        archive.snapshot(id, Some(&Need::RECENT.and_id(self.input_id))).await
    }

    /// Whether an earlier run sent this input id to `session`.
    pub(super) fn is_repeat_in(&self, session: &Snapshot) -> bool {
        session.submissions.iter().any(|receipt| Some(&receipt.input_id) == self.input_id)
    }

    async fn latest_here(&self, archive: &Archive) -> Result<SessionId, CliError> {
        let here = current_folder()?;
        let mut filter = ListFilter::default();
        (filter.cwd, filter.source) = (Some(here.clone()), Some(self.client.name().to_owned()));
        // Another session may have become the latest since an earlier try sent this id.
        let limit = if self.input_id.is_some() { usize::MAX } else { 1 };
        let mut sessions = archive.find(&filter, None, limit).await?;
        // A gateway's user can claim any source, and must not be sent what is typed here.
        if sessions.iter().any(|(_, summary)| summary.owner.is_some()) {
            sessions = archive.find(&filter, None, usize::MAX).await?;
            sessions.retain(|(_, summary)| summary.owner.is_none());
        }
        if let Some(id) = self.input_id {
            for (place, summary) in &sessions {
                if summary.inputs.is_none_or(|it| it.may_hold(id))
                    && let Ok(session) = self.read(archive, &place.session).await
                    && self.is_repeat_in(&session)
                {
                    return Ok(place.session.clone());
                }
            }
        }
        sessions.into_iter().next().map(|(place, _)| place.session).ok_or_else(|| {
            let client = match self.client {
                ClientKind::Run => "`turnkeep run`",
                ClientKind::Repl => "the REPL",
                ClientKind::Acp => "an editor",
            };
            let cause = format!("there is no session of {client} in {here} to continue");
            CliError::new(ErrorKind::NotFound.as_str(), cause, Exit::Usage).with_hint(
                "leave out -c, or name one with --session; `turnkeep sessions` lists them",
            )
        })
    }
}

impl ClientKind {
    /// As a session stores it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Run => RUN_SOURCE,
            Self::Repl => "repl",
            Self::Acp => "acp",
        }
    }
}

/// The session that an earlier run under this id created.
async fn earlier_try(
    archive: &Archive,
    request_id: &RequestId,
) -> Result<Option<Snapshot>, CliError> {
    let need = Need::RECENT.and_id(Some(request_id));
    match archive.snapshot(&NewSession::id_for(request_id), Some(&need)).await {
        // The same words can mean something else in another project.
        Ok(session) if session.cwd != current_folder()? => {
            let cause = format!("input id `{request_id}` was already used in {}", session.cwd);
            Err(CliError::new(ErrorKind::OperationConflict.as_str(), cause, Exit::Usage)
                .with_hint("run it from that folder, or use a new id"))
        }
        Ok(session) => Ok(Some(session)),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// The session whose id is `typed`, or the only one whose id begins so.
pub(in crate::cli) async fn find_session(
    archive: &Archive,
    typed: &str,
) -> Result<SessionId, CliError> {
    const SHORTEST_PREFIX: usize = 4;
    let start = typed.trim().to_lowercase();
    let mut filter = ListFilter::default();
    filter.id_prefix = start.parse().ok();
    let found = match &filter.id_prefix {
        Some(whole) if archive.surely_has(whole).await => return Ok(whole.clone()),
        Some(_) => archive.find(&filter, None, usize::MAX).await?,
        // Every id begins with nothing, and none with other text that is no id.
        None => archive.find(&filter, None, 1).await?,
    };
    let ids = found.into_iter().map(|(place, _)| place.session);
    let mut matches: Vec<SessionId> = ids.filter(|id| id.as_str().starts_with(&start)).collect();
    matches.sort();
    let error = match matches.as_slice() {
        [first, ..] if first.as_str() == start => return Ok(first.clone()),
        [only] if start.len() >= SHORTEST_PREFIX => return Ok(only.clone()),
        [] => CliError::new(
            ErrorKind::NotFound.as_str(),
            format!("there is no session `{typed}`"),
            Exit::Usage,
        ),
        _ => CliError::usage(format!("`{typed}` is too short to name one session")),
    };
    Err(error.with_hint("`turnkeep sessions` lists them"))
}
