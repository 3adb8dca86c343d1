//! Stored sessions, read without owning them.

use std::fmt;
use std::sync::Arc;

use futures_util::stream;
use turnkeep_domain::journal::{Entry, Origin, Record, Route, Stamp};
use turnkeep_domain::machine::{Machine, Now, Seed};
use turnkeep_domain::state::{Checkpoint, Extent, PageReader, SessionState};
use turnkeep_ports::HostId;
use turnkeep_ports::journal::{Damage, Journal, JournalStore, Ownership, StoreError};

use super::clock::{Clock, unix_ms};
use super::decoding::{self, Stored};
use super::journal::{Writer, refusal, summary_of, unencodable};
use super::loading::{Loader, Need};
use super::params::{NewSession, random_id};
use super::seeding::{check_whole, used_otherwise};
use crate::history::History;
use crate::{Error, ErrorKind, Fence, MessagePage, RowId, SessionId, Snapshot};

/// The sessions in a store. It needs no provider, and works while another process owns them.
///
/// A session whose owner died reads as it will after recovery, but reading writes nothing.
#[derive(Clone)]
pub struct Archive {
    pub(super) store: Arc<dyn JournalStore>,
    pub(super) history: Option<History>,
}

impl Archive {
    /// The sessions in `store`.
    pub fn new(store: Arc<dyn JournalStore>) -> Self {
        Self { store, history: None }
    }

    /// Adds the history that has the output of these sessions' commands.
    #[must_use]
    pub fn with_history(self, history: History) -> Self {
        Self { history: Some(history), ..self }
    }

    /// The output of commands, if it is kept. A session's scope is its id and its folder.
    pub fn history(&self) -> Option<&History> {
        self.history.as_ref()
    }

    /// A session with all of its rows and receipts. Damage is named in the snapshot.
    pub async fn transcript(&self, session: &SessionId) -> Result<Snapshot, Error> {
        self.snapshot(session, None).await
    }

    /// A snapshot with at least what `need` asks for. With no need, every record is read and checked.
    pub(crate) async fn snapshot(
        &self,
        session: &SessionId,
        need: Option<&Need>,
    ) -> Result<Snapshot, Error> {
        let (view, stored) = self.view(session, need).await?;
        let mut snapshot = view.state.snapshot(stored.fence, Extent::Whole);
        snapshot.damage = stored.damage.iter().map(Damage::to_string).collect();
        Ok(snapshot)
    }

    /// A snapshot of only its first record.
    #[cfg(feature = "gateway")]
    pub(crate) async fn as_created(&self, session: &SessionId) -> Result<Snapshot, Error> {
        let mut first = None;
        let stored = self.read(session, |record| _ = first.get_or_insert(record)).await?;
        Ok(SessionState::fold(session.clone(), &first).snapshot(stored.fence, Extent::Recent))
    }

    /// The instructions that a session was created with.
    #[cfg(feature = "cli")]
    pub(crate) async fn instructions(&self, session: &SessionId) -> Result<Option<String>, Error> {
        Ok(self.fold(session, Some(&Need::RECENT)).await?.0.state.origin.instructions)
    }

    /// The last `limit` rows before `page`, which is an earlier `next_page`, or before the end.
    pub async fn messages(
        &self,
        session: &SessionId,
        page: Option<RowId>,
        limit: usize,
    ) -> Result<MessagePage, Error> {
        if limit == 0 {
            return Err(Error::new(ErrorKind::InvalidParams, "the limit must be at least 1"));
        }
        if let Some(loader) = self.loader(session) {
            let (view, _) = self.view(session, Some(&Need::RECENT)).await?;
            if let Some(page) = loader.page(&view, PageReader::new(&view, page, limit)).await {
                return Ok(page);
            }
        }
        Ok(self.view(session, None).await?.0.state.page(page, limit))
    }

    /// Whether any host has the session at this moment.
    pub async fn is_owned(&self, session: &SessionId) -> Result<bool, Error> {
        match self.store.seekable() {
            Some(store) => {
                Ok(store.ownership(session).await.map_err(|it| refusal(session, it))?.owned)
            }
            None => Ok(self.load(session).await?.owned),
        }
    }

    /// A session's folder, and the commands that run in it.
    #[cfg(feature = "gateway")]
    pub(crate) async fn running_commands(
        &self,
        session: &SessionId,
    ) -> Result<(camino::Utf8PathBuf, Vec<crate::RunningCommand>), Error> {
        // Nothing runs without an owner, and the first record has the folder.
        if let Some(loader) = self.loader(session)
            && !self.is_owned(session).await?
            && let Some(origin) = loader.origin().await.map_err(|error| refusal(session, error))?
        {
            return Ok((origin.cwd, Vec::new()));
        }
        let snapshot = self.snapshot(session, Some(&Need::RECENT)).await?;
        Ok((snapshot.cwd, snapshot.executions))
    }

    /// Removes a session that nobody owns and no approval waits in, with the output of its commands.
    ///
    /// If it is a user's, the counts of its tokens stay, so that nobody can delete what they owe.
    pub async fn delete(&self, session: &SessionId) -> Result<(), Error> {
        // One that cannot be read must still be removable.
        let state = self.fold(session, Some(&Need::RECENT)).await.ok().map(|(it, _)| it.state);
        if state.as_ref().is_some_and(|state| state.waiting_approval().is_some()) {
            return Err(Error::new(ErrorKind::SessionBusy, "an approval waits in the session")
                .with_hint("answer it, or stop its turn first"));
        }
        if let Some(state) = &state {
            self.keep_usage(state).await?;
        }
        self.erase(session).await
    }

    /// Removes a session that nobody owns, whatever waits in it, and keeps nothing.
    pub(crate) async fn erase(&self, session: &SessionId) -> Result<(), Error> {
        self.store.delete(session).await.map_err(|error| refusal(session, error))?;
        match &self.history {
            Some(history) => history.delete_session(session).await,
            None => Ok(()),
        }
    }

    /// Drops a session's damaged records, if it has any, and says where the original is kept.
    ///
    /// Its unsettled messages then become `unknown`, so that none is delivered a second time.
    pub async fn repair(&self, session: &SessionId) -> Result<Option<String>, Error> {
        // A store knows nothing of records, so it would rewrite a journal that is too new to read.
        self.read(session, drop).await?;
        let repaired = self.store.repair(session).await.map_err(|error| refusal(session, error))?;
        if repaired.is_some() {
            self.amend(session, |state, fence, now| Ok(Machine::after_repair(state, fence, now)))
                .await?;
        }
        Ok(repaired)
    }

    /// Gives a session that nobody owns the profile and the endpoint of `before` again, and `changes`.
    #[cfg(feature = "cli")]
    pub(crate) async fn restore_settings(
        &self,
        before: &Snapshot,
        changes: crate::SessionChanges,
    ) -> Result<(), Error> {
        let Snapshot { session_id, provider, profile, endpoint, key_origin, capabilities, .. } =
            before.clone();
        let route = Route { provider, profile, endpoint, key_origin, capabilities };
        self.amend(&session_id, |state, fence, now| {
            Machine::rerouted(state, route, changes, fence, now)
        })
        .await
    }

    /// Takes a session for just long enough to store what a machine with no provider has recorded.
    async fn amend(
        &self,
        session: &SessionId,
        machine: impl FnOnce(SessionState, Fence, Now) -> Result<Machine, Error>,
    ) -> Result<(), Error> {
        let refused = |error| refusal(session, error);
        let host = HostId::from_number(random_id());
        let lease = self.store.acquire(session, &host).await.map_err(refused)?;
        let state = self.fold(session, Some(&Need::RECENT.for_owner())).await?.0.state;
        let mut machine = machine(state, lease.fence(), Clock::start().now())?;
        let mut writer = Writer::new(Arc::clone(&self.store), session.clone(), lease.fence());
        writer.write(&machine.take_effects(), machine.state()).await?;
        self.store.release(session, lease.fence()).await.map_err(refused)
    }

    pub(super) async fn create(
        &self,
        new: &NewSession,
        id: SessionId,
        origin: Origin,
        route: Route,
    ) -> Result<SessionId, Error> {
        let is_new = if new.history.is_empty() {
            let stamp = Stamp { seq: 1, fence: Fence::default(), at_ms: unix_ms() };
            let entry = Entry::Created { origin: origin.clone(), route };
            self.create_from(&id, &Record { stamp, entry }).await?
        } else {
            let seed = Seed::of_history(id.clone(), origin.clone(), route, &new.history, unix_ms());
            Box::pin(self.store_seed(seed?, stream::empty())).await?
        };
        if is_new || new.repeats(&origin, &self.fold(&id, Some(&Need::RECENT)).await?.0.state) {
            return Ok(id);
        }
        Err(used_otherwise(&id))
    }

    /// Says whether the session is new.
    pub(super) async fn create_from(&self, id: &SessionId, first: &Record) -> Result<bool, Error> {
        let summary = summary_of(&SessionState::fold(id.clone(), [first]));
        let created = self.store.create(id, first.encode().map_err(unencodable)?, &summary).await;
        created.map_err(|error| refusal(id, error))
    }

    pub(super) async fn load(&self, session: &SessionId) -> Result<Journal, Error> {
        self.store.read(session).await.map_err(|error| refusal(session, error))
    }

    pub(super) async fn read(
        &self,
        session: &SessionId,
        take: impl FnMut(Record),
    ) -> Result<Stored, Error> {
        decoding::decode(self.load(session).await?, take)
            .await
            .map_err(|error| refusal(session, error))
    }

    pub(super) fn loader<'a>(&'a self, session: &'a SessionId) -> Option<Loader<'a>> {
        self.store.seekable().map(|store| Loader { store, session })
    }

    /// What `need` asks for, or with none, the fold of every record.
    pub(super) async fn fold(
        &self,
        session: &SessionId,
        need: Option<&Need>,
    ) -> Result<(Checkpoint, Stored), Error> {
        let (folded, stored) =
            self.fold_even_a_draft(session, need).await.map_err(|error| refusal(session, error))?;
        check_whole(&folded.state).map(|()| (folded, stored))
    }

    pub(super) async fn fold_even_a_draft(
        &self,
        session: &SessionId,
        need: Option<&Need>,
    ) -> Result<(Checkpoint, Stored), StoreError> {
        if let Some(loader) = self.loader(session) {
            let Ownership { fence, owned, .. } = loader.store.ownership(session).await?;
            let mut loaded = match need {
                Some(need) => loader.load(need).await?,
                None => None,
            };
            if loaded.is_none() {
                loaded = loader.fold().await?;
            }
            if let Some(loaded) = loaded {
                return Ok((loaded.checkpoint, Stored { damage: Vec::new(), fence, owned }));
            }
        }
        let (loaded, stored) = decoding::fold(session, self.store.read(session).await?).await?;
        Ok((loaded.checkpoint, stored))
    }

    /// The same, as it will be after recovery if its owner has died.
    pub(super) async fn view(
        &self,
        session: &SessionId,
        need: Option<&Need>,
    ) -> Result<(Checkpoint, Stored), Error> {
        let (mut view, stored) = self.fold(session, need).await?;
        if !stored.owned {
            view.state = Machine::as_if_recovered(view.state, stored.fence, unix_ms());
        }
        Ok((view, stored))
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").finish_non_exhaustive()
    }
}
