//! What a gateway needs of its host, beyond what any client can ask.

use std::sync::Arc;

use turnkeep_domain::client::ToolAnswer;
use turnkeep_domain::state::SessionState;
use turnkeep_ports::journal::{Ownership, StoreError};
use turnkeep_ports::mcp::McpServer;
use turnkeep_ports::provider::ToolDescription;

use super::api::Host;
use super::journal::refusal;
use super::loading::Need;
use super::profile::{Profiles, Standing};
use super::registry::Load;
use super::request::Request;
use super::usage::is_kept_usage;
use super::workload::Work;
use crate::{ApprovalId, CallKey, Decision, Error, SessionId, Settlement, UserId};

impl Host {
    pub(crate) fn profiles(&self) -> &Profiles {
        &self.shared().profiles
    }

    pub(crate) fn load(&self, session: Option<&SessionId>) -> Load {
        self.shared().registry.load(session)
    }

    /// The user's sessions that have work in this host.
    pub(crate) fn work_of(&self, owner: &UserId) -> Vec<(SessionId, Work)> {
        self.shared().registry.workload(|workload| workload.of(owner))
    }

    /// Whether it has the session's lease.
    pub(crate) fn holds(&self, session: &SessionId) -> bool {
        self.shared().registry.fence(session).is_some()
    }

    /// Whether it takes no more sessions.
    pub(crate) fn is_leaving(&self) -> bool {
        self.shared().registry.check_open().is_err()
    }

    /// Who has the session's lease, if the store can say.
    pub(crate) async fn holder(&self, session: &SessionId) -> Result<Option<Ownership>, Error> {
        let Some(store) = self.archive().store.seekable() else { return Ok(None) };
        store.ownership(session).await.map(Some).map_err(|error| refusal(session, error))
    }

    /// Unless `is_to_be_driven`, only the owner and the metadata are sure, as they take less reading.
    pub(crate) async fn standing(
        &self,
        session: &SessionId,
        is_to_be_driven: bool,
    ) -> Result<Arc<Standing>, Error> {
        if let Some(standing) = self.shared().registry.standing(session) {
            return Ok(standing);
        } else if is_kept_usage(session) {
            return Err(no_session(session));
        }
        if let Some(loader) = self.archive().loader(session).filter(|_| !is_to_be_driven)
            && let Some(origin) = loader.origin().await.map_err(|error| refusal(session, error))?
        {
            let (owner, metadata) = (origin.owner, origin.metadata);
            return Ok(Arc::new(Standing { owner, metadata, ..Standing::default() }));
        }
        let state = self.archive().fold(session, Some(&Need::RECENT)).await?.0.state;
        Ok(Arc::new(self.profiles().of(&state).standing_of(&state)))
    }

    /// [`respond`](Self::respond) for `user`. No decision declines, for want of a person to ask.
    pub(crate) async fn respond_as(
        &self,
        user: Option<UserId>,
        session: &SessionId,
        approval: ApprovalId,
        decision: Option<Decision>,
    ) -> Result<Settlement, Error> {
        let need = Need::RECENT.and_id(Some(&approval));
        self.call(session, need, move |machine| machine.respond_as(user, &approval, decision)).await
    }

    /// Gives a call of a client's tool its result, and gives the answer that won.
    pub(crate) async fn answer_call(
        &self,
        user: Option<UserId>,
        session: &SessionId,
        key: CallKey,
        answer: ToolAnswer,
    ) -> Result<ToolAnswer, Error> {
        let need = Need::RECENT.and_id(Some(&key));
        self.call(session, need, move |machine| machine.answer_call(user, &key, answer)).await
    }

    pub(crate) async fn set_client_tools(
        &self,
        session: &SessionId,
        tools: Vec<ToolDescription>,
    ) -> Result<(), Error> {
        let profiles = self.profiles().clone();
        self.call(session, Need::RECENT, move |machine| {
            let state = machine.state();
            profiles.of(state).check_client_tools(&tools, state.origin.toolsets.as_deref())?;
            machine.set_client_tools(tools)
        })
        .await
    }

    pub(crate) async fn lend_servers(
        &self,
        session: &SessionId,
        servers: Vec<McpServer>,
    ) -> Result<(), Error> {
        self.request(session, |reply| Request::Lend(servers, reply)).await
    }

    /// The tools that the session's client runs, or `None` if there is no such session.
    #[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
    pub(crate) async fn client_tools(
        &self,
        session: &SessionId,
    ) -> Result<Option<Vec<ToolDescription>>, Error> {
        if let Some(tools) = self.peek(session, |state| state.origin.client_tools.clone()).await {
            return Ok(Some(tools));
        }
        match self.archive().fold(session, Some(&Need::RECENT)).await {
            Err(error) if error.kind == crate::ErrorKind::NotFound => Ok(None),
            read => Ok(Some(read?.0.state.origin.client_tools)),
        }
    }

    pub(crate) async fn timeline(
        &self,
        session: &SessionId,
        turn: crate::TurnId,
    ) -> Result<Vec<(u64, crate::Event)>, Error> {
        let mut timeline = turnkeep_domain::state::Timeline::new(session.clone(), turn);
        self.archive().read(session, |record| timeline.take(&record)).await?;
        Ok(timeline.finish())
    }

    /// What `look` makes of the state in memory, if this host has the session.
    pub(crate) async fn peek<T: Send + 'static>(
        &self,
        session: &SessionId,
        look: impl FnOnce(&SessionState) -> T + Send + 'static,
    ) -> Option<T> {
        self.shared().registry.fence(session)?;
        self.call(session, Need::RECENT, |machine| Ok(look(machine.state()))).await.ok()
    }

    /// The metrics, in OpenMetrics' text form.
    #[cfg(feature = "metrics")]
    pub(crate) async fn metrics(&self) -> String {
        // A session that waits has no host, so only the store knows of it.
        let mut filter = turnkeep_ports::journal::ListFilter::default();
        filter.needs_approval = Some(true);
        let asking = self.archive().find(&filter, None, super::metrics::MOST_COUNTED);
        let asking = tokio::time::timeout(super::health::PROBE_WAIT, asking).await;
        let asking = asking.ok().and_then(Result::ok).map(|sessions| sessions.len());
        let totals = self.shared().registry.workload(super::workload::Workload::totals);
        self.shared().metrics.encode(self.load(None).open, totals, asking)
    }
}

/// Word for word what a store's answer comes to, so that nobody can tell the two apart.
pub(crate) fn no_session(session: &SessionId) -> Error {
    refusal(session, StoreError::NotFound)
}
