//! The requests and answers that have several parts.

use camino::Utf8PathBuf;
use serde_json::{Value, json};
use turnkeep_domain::conversation::{Message, Role};
use turnkeep_domain::journal::Origin;
use turnkeep_domain::machine::{check_changes, check_origin};
use turnkeep_domain::state::SessionState;
use turnkeep_ports::expand_home;
use turnkeep_ports::provider::ToolDescription;
use uuid::Uuid;

use super::subscription::Subscription;
use crate::{
    Digest, Error, ErrorKind, Fence, Isolation, Params, RequestId, SessionChanges, SessionId,
    Snapshot, Toolset, TurnId, UserId,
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
    pub(super) profile: Option<String>,
    owner: Option<UserId>,
    metadata: Option<Value>,
    instructions: Option<String>,
    pub(crate) client_tools: Vec<ToolDescription>,
    pub(crate) has_no_project_context: bool,
    pub(crate) approvals_wait: bool,
    pub(super) history: Vec<Message>,
    has_no_tools_by_default: bool,
    default_cwd: Option<Utf8PathBuf>,
    default_model: Option<String>,
}

impl NewSession {
    /// A session in the current folder.
    pub fn new() -> Self {
        Self::default()
    }

    /// The id of the session that `request_id` creates, whether or not it exists yet.
    #[doc(hidden)]
    pub fn id_for(request_id: &RequestId) -> SessionId {
        derived_id(request_id.as_str())
    }

    /// Makes creation idempotent: the same id and settings give the same session. Each owner has
    /// ids of their own.
    pub fn request_id(self, request_id: RequestId) -> Self {
        Self { request_id: Some(request_id), ..self }
    }

    /// The kind of client that creates it. The default is `api`.
    pub fn source(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// The folder that it works in. A leading `~` is the home folder of the host's user.
    pub fn cwd(self, cwd: impl Into<Utf8PathBuf>) -> Self {
        Self { cwd: Some(expand_home(cwd.into())), ..self }
    }

    /// Its model.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { settings: self.settings.model(model), ..self }
    }

    /// How its model is to answer. The host's own parameters fill in for those that are not set.
    pub fn params(self, params: Params) -> Self {
        Self { settings: self.settings.params(params), ..self }
    }

    /// Its title. The default is the start of its first message.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { settings: self.settings.title(title), ..self }
    }

    /// The built-in tools that its model gets. The default is the host's choice.
    pub fn toolsets(self, toolsets: impl Into<Vec<Toolset>>) -> Self {
        Self { toolsets: Some(toolsets.into()), ..self }
    }

    /// What its model's commands can reach. Where the host's isolation is stricter, that holds.
    pub fn isolation(mut self, isolation: Isolation) -> Self {
        self.settings.isolation = Some(isolation);
        self
    }

    /// Its profile, among those that the host [serves](crate::HostBuilder::also_serve).
    pub fn profile(self, name: impl Into<String>) -> Self {
        Self { profile: Some(name.into()), ..self }
    }

    /// The user whose it is. A gateway shows a session without one only to those who see all.
    pub fn owner(self, owner: UserId) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// Up to 16 KiB of JSON for its tools, its model and its clients.
    pub fn metadata(self, metadata: Value) -> Self {
        Self { metadata: Some(metadata).filter(|it| !it.is_null()), ..self }
    }

    /// Up to 128 KiB that are added to the host's system prompt.
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        Self { instructions: Some(instructions.into()).filter(|it| !it.trim().is_empty()), ..self }
    }

    /// Up to 10,000 earlier messages of the user and the assistant, as text, that it begins with.
    pub fn history(self, history: Vec<Message>) -> Self {
        Self { history, ..self }
    }

    /// Leaves out the host's built-in tools, unless some are named.
    #[cfg(feature = "gateway")]
    pub(crate) fn without_default_tools(self) -> Self {
        Self { has_no_tools_by_default: true, ..self }
    }

    /// What a gateway puts in the place of a folder or a model that the client left out.
    #[cfg(feature = "gateway")]
    pub(crate) fn defaults(self, cwd: Option<Utf8PathBuf>, model: Option<String>) -> Self {
        Self { default_cwd: cwd, default_model: model, ..self }
    }

    /// The folder that it would work in.
    pub(crate) fn folder(&self) -> Result<Utf8PathBuf, Error> {
        let base = self.default_cwd.as_deref().unwrap_or(".".into());
        let unusable = |why: String| {
            Error::new(ErrorKind::InvalidParams, format!("the session's `cwd` is unusable: {why}"))
        };
        let cwd = base.join(self.cwd.as_deref().unwrap_or(".".into())).canonicalize_utf8();
        let cwd = cwd.map_err(|error| unusable(error.to_string()))?;
        if cwd.is_dir() { Ok(cwd) } else { Err(unusable("it is not a folder".to_owned())) }
    }

    pub(super) fn own_params(&self) -> Params {
        self.settings.params.unwrap_or_default()
    }

    pub(super) fn to_parts(&self, params: Params) -> Result<(SessionId, Origin), Error> {
        check_changes(&self.settings)?;
        let cwd = self.folder()?;
        let id = new_id(self.request_id.as_ref(), self.owner.as_ref());
        let said = self.history.iter().map(|it| json!([it.role == Role::User, it.content.text()]));
        let said = (!self.history.is_empty()).then(|| Value::from_iter(said).to_string());
        let origin = Origin {
            source: self.source.clone().unwrap_or_else(|| "api".to_owned()),
            cwd,
            title: self.settings.title.clone(),
            model: self.settings.model.clone().or(self.default_model.clone()),
            toolsets: self.toolsets.clone().or(self.has_no_tools_by_default.then(Vec::new)),
            owner: self.owner.clone(),
            metadata: self.metadata.clone(),
            instructions: self.instructions.clone(),
            params: Some(params).filter(|params| !params.is_empty()),
            isolation: self.settings.isolation,
            client_tools: self.client_tools.clone(),
            approvals_wait: self.approvals_wait,
            seed: said.map(|said| Digest::of(said.as_bytes())),
            ..Origin::default()
        };
        check_origin(&origin)?;
        Ok((id, origin))
    }

    /// Whether this asks for what `stored` has. A default that has changed since is no difference.
    pub(super) fn repeats(&self, asked: &Origin, state: &SessionState) -> bool {
        let stored = &state.origin;
        let is_its_profile = |name: &String| {
            state.route.profile.as_ref().is_some_and(|its| its.eq_ignore_ascii_case(name))
        };
        // A user's default depends on their rights, which can change.
        let has_default_tools = self.toolsets.is_none() && stored.owner.is_some();
        let toolsets = if has_default_tools { stored } else { asked }.toolsets.clone();
        let cwd = if self.cwd.is_some() { asked } else { stored }.cwd.clone();
        let model = if self.settings.model.is_some() { asked } else { stored }.model.clone();
        let params = stored.params.unwrap_or_default();
        let title = if self.history.is_empty() || asked.title.is_some() { asked } else { stored }
            .title
            .clone();
        let Origin { isolation, project_context, whole_at, .. } = stored.clone();
        let (asked, stored_params) = (asked.clone(), stored.params);
        *stored
            == Origin {
                cwd,
                model,
                toolsets,
                params: stored_params,
                isolation,
                project_context,
                whole_at,
                title,
                ..asked
            }
            && self.settings.isolation <= isolation.or(Some(Isolation::None))
            && self.own_params().or(params) == params
            && self.profile.as_ref().is_none_or(is_its_profile)
    }
}

/// Which turn a Stop is meant for. The default is whichever is running.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Interrupt {
    pub(super) turn: Option<TurnId>,
    pub(super) fence: Option<Fence>,
    pub(super) keeps_queue: bool,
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

    /// Ends only the turn. Waiting messages, which may be other clients', are not withdrawn.
    pub fn keep_queue(self) -> Self {
        Self { keeps_queue: true, ..self }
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

pub(crate) fn new_id(request_id: Option<&RequestId>, owner: Option<&UserId>) -> SessionId {
    match (request_id, owner) {
        (Some(request_id), None) => NewSession::id_for(request_id),
        // Neither can hold a line break.
        (Some(request_id), Some(owner)) => derived_id(&format!("{owner}\n{request_id}")),
        (None, _) => SessionId::from_number(random_id()),
    }
}

pub(super) fn derived_id(name: &str) -> SessionId {
    SessionId::from_number(Uuid::new_v5(&REQUEST_NAMESPACE, name.as_bytes()).as_u128())
}

/// 64 random bits: short enough to type, and ample for one store.
pub(crate) fn random_id() -> u128 {
    // Each half of a UUID has a few fixed bits, in different places.
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    u128::from(high ^ low)
}
