//! The requests and answers that have several parts.

use camino::Utf8PathBuf;
use turnkeep_domain::journal::Origin;
use turnkeep_domain::machine::check_changes;
use uuid::Uuid;

use super::{Subscription, random_id};
use crate::{
    Error, ErrorKind, Fence, RequestId, SessionChanges, SessionId, Snapshot, Toolset, TurnId,
};

/// Stored sessions are found again by ids derived from this, so it can never change.
const REQUEST_NAMESPACE: Uuid = Uuid::from_u128(0x7c1e_5b0a_93d4_4f6e_8a27_d1c0_6b3f_e945);

/// A session to create.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct NewSession {
    request_id: Option<RequestId>,
    source: Option<String>,
    cwd: Option<Utf8PathBuf>,
    settings: SessionChanges,
    toolsets: Option<Vec<Toolset>>,
}

impl NewSession {
    /// A session in the current folder.
    pub fn new() -> Self {
        Self::default()
    }

    /// The id of the session that `request_id` creates, whether or not it exists yet.
    pub fn id_for(request_id: &RequestId) -> SessionId {
        let name = request_id.as_str().as_bytes();
        SessionId::from_number(Uuid::new_v5(&REQUEST_NAMESPACE, name).as_u128())
    }

    /// Makes creation idempotent: the same id and settings give the same session.
    pub fn request_id(self, request_id: RequestId) -> Self {
        Self { request_id: Some(request_id), ..self }
    }

    /// The kind of client that creates it. The default is `api`.
    pub fn source(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// The folder that it works in.
    pub fn cwd(self, cwd: impl Into<Utf8PathBuf>) -> Self {
        Self { cwd: Some(cwd.into()), ..self }
    }

    /// Its model.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { settings: self.settings.model(model), ..self }
    }

    /// Its title. The default is the start of its first message.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { settings: self.settings.title(title), ..self }
    }

    /// The built-in tools that its model gets. The default is the host's choice.
    pub fn toolsets(self, toolsets: impl Into<Vec<Toolset>>) -> Self {
        Self { toolsets: Some(toolsets.into()), ..self }
    }

    pub(super) fn into_parts(self) -> Result<(SessionId, Origin), Error> {
        check_changes(&self.settings)?;
        let asked = self.cwd.unwrap_or_else(|| ".".into());
        let unusable = |why: String| {
            Error::new(ErrorKind::InvalidParams, format!("the session's `cwd` is unusable: {why}"))
        };
        let cwd = asked.canonicalize_utf8().map_err(|error| unusable(error.to_string()))?;
        if !cwd.is_dir() {
            return Err(unusable("it is not a folder".to_owned()));
        }
        let id = match &self.request_id {
            Some(request_id) => Self::id_for(request_id),
            None => SessionId::from_number(random_id()),
        };
        let source = self.source.unwrap_or_else(|| "api".to_owned());
        Ok((
            id,
            Origin {
                source,
                cwd,
                title: self.settings.title,
                model: self.settings.model,
                toolsets: self.toolsets,
            },
        ))
    }
}

/// Which turn a Stop is meant for. The default is whichever is running.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Interrupt {
    pub(super) turn: Option<TurnId>,
    pub(super) fence: Option<Fence>,
}

impl Interrupt {
    /// A Stop for whichever turn is running.
    pub fn new() -> Self {
        Self::default()
    }

    /// Does nothing unless this turn is the running one.
    pub fn turn(self, turn: TurnId) -> Self {
        Self { turn: Some(turn), ..self }
    }

    /// Is refused if the session has changed hands since this fence.
    pub fn fence(self, fence: Fence) -> Self {
        Self { fence: Some(fence), ..self }
    }
}

/// A subscription that was asked to go on from a cursor.
#[derive(Debug)]
#[non_exhaustive]
pub struct Resumed {
    /// The state to start over from, if the journal could not honour the cursor.
    pub snapshot: Option<Snapshot>,
    /// The events after the cursor, or after that snapshot.
    pub events: Subscription,
}
