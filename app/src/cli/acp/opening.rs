//! Finds a session its host: the running gateway, or failing that one in this process.

use camino::Utf8Path;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::params::List;
use crate::cli::args::{Options, SessionArgs};
use crate::cli::error::CliError;
use crate::cli::target::{ClientKind, SessionSelector, SessionTarget};
use crate::cli::terminal::print_stderr;
use crate::client::{Announcement, Feed};
use crate::compose::Storage;
use crate::protocol::methods::ListSessions;
use crate::protocol::params::ListParams;
use crate::{SessionId, Snapshot};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    New,
    /// With a replay of the conversation.
    Load,
    Resume,
}

pub struct Source {
    pub storage: Storage,
    pub options: Options,
}

type Opened = (SessionTarget, Snapshot, Feed);

impl Source {
    pub async fn open(
        &self,
        session: Option<&SessionId>,
        cwd: &Utf8Path,
    ) -> Result<Opened, CliError> {
        if !cwd.is_absolute() {
            return Err(CliError::usage("`cwd` must be an absolute path"));
        }
        self.either_way(session, async |mut target| {
            cwd.clone_into(&mut target.cwd);
            target.new_session.cwd = target.new_session.cwd.map(|_| cwd.to_owned());
            // Among several, the editor's user chooses.
            let _ = target.name_model().await;
            let (snapshot, feed) = target.open().await?;
            Ok((target, snapshot, feed))
        })
        .await
    }

    pub async fn list(&self, List { cwd, cursor }: List) -> Result<Value, CliError> {
        let params = ListParams { cwd, page: cursor, ..ListParams::default() };
        let page = self.either_way(None, async |target| {
            let page = target.client.call::<ListSessions>(params.clone()).await;
            target.client.leave().await;
            Ok(page?)
        });
        let page = page.await?;
        // A gateway's users have their own, and an editor makes an empty one whenever its panel opens.
        let own = page.sessions.iter().filter(|it| it.owner.is_none() && it.title.is_some());
        let sessions = own.map(|it| {
            let changed = i64::try_from(it.updated_ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
            json!({"sessionId": it.session_id, "cwd": it.cwd, "title": it.title, "updatedAt": changed.map(|it| it.to_string())})
        });
        Ok(json!({"sessions": sessions.collect::<Value>(), "nextCursor": page.next_page}))
    }

    async fn either_way<T>(
        &self,
        session: Option<&SessionId>,
        work: impl AsyncFn(SessionTarget) -> Result<T, CliError>,
    ) -> Result<T, CliError> {
        let session =
            &SessionArgs { session: session.map(ToString::to_string), ..SessionArgs::default() };
        let selector =
            SessionSelector { client: ClientKind::Acp, session, input_id: None, retries: false };
        let with = async |options: &Options| {
            work(SessionTarget::resolve(&self.storage, &selector, options).await?).await
        };
        if !self.options.connect && Announcement::find(&self.storage.home.state).is_some() {
            match with(&Options { connect: true, ..self.options.clone() }).await {
                Err(error) => print_stderr(&format!(
                    "note: going on without the gateway: {}",
                    error.headline()
                )),
                done => return done,
            }
        }
        with(&self.options).await
    }
}
