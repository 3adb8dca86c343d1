//! The session that the command line means.

use crate::cli::args::SessionArgs;
use crate::cli::home::current_folder;
use crate::cli::problem::{Exit, Problem};
use crate::cli::sessions::find;
use crate::{Archive, ErrorKind, InputId, NewSession, RequestId, SessionId, Snapshot};

/// What the command line says about the session.
pub(in crate::cli) struct Wish<'a> {
    pub source: Source,
    pub session: &'a SessionArgs,
    pub input_id: Option<&'a InputId>,
}

/// The kind of client, whose latest session `-c` takes.
#[derive(Clone, Copy)]
pub(in crate::cli) enum Source {
    Run,
    Repl,
}

impl Wish<'_> {
    pub(super) fn request_id(&self) -> Option<RequestId> {
        self.input_id.cloned().map(RequestId::from)
    }

    /// Nothing, if a new session is wanted.
    pub(super) async fn existing(&self, archive: &Archive) -> Result<Option<Snapshot>, Problem> {
        let id = match (&self.session.session, self.request_id()) {
            (Some(typed), _) => find(archive, typed).await?,
            _ if self.session.continue_latest => self.latest_here(archive).await?,
            (None, Some(request_id)) => return earlier_try(archive, &request_id).await,
            (None, None) => return Ok(None),
        };
        Ok(Some(archive.transcript(&id).await?))
    }

    /// Whether an earlier run sent this input id to `session`.
    pub(super) fn is_repeat_in(&self, session: &Snapshot) -> bool {
        session.submissions.iter().any(|receipt| Some(&receipt.input_id) == self.input_id)
    }

    async fn latest_here(&self, archive: &Archive) -> Result<SessionId, Problem> {
        let here = current_folder()?;
        let mut sessions = archive.list().await?;
        sessions
            .retain(|info| info.summary.source == self.source.name() && info.summary.cwd == here);
        // Another session may have become the latest since an earlier try sent this id.
        if self.input_id.is_some() {
            for info in &sessions {
                let session = archive.transcript(&info.session_id).await;
                if session.is_ok_and(|session| self.is_repeat_in(&session)) {
                    return Ok(info.session_id.clone());
                }
            }
        }
        sessions.into_iter().next().map(|info| info.session_id).ok_or_else(|| {
            let client = match self.source {
                Source::Run => "`turnkeep run`",
                Source::Repl => "the REPL",
            };
            let cause = format!("there is no session of {client} in {here} to continue");
            Problem::new(ErrorKind::NotFound.as_str(), cause, Exit::Usage).with_hint(
                "leave out -c, or name one with --session; `turnkeep sessions` lists them",
            )
        })
    }
}

impl Source {
    /// As a session stores it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Repl => "repl",
        }
    }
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
