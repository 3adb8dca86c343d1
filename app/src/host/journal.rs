//! An owned session's way into its journal, and what a store's errors mean to a client.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Sleep, sleep};
use turnkeep_domain::journal::{Encoder, Entry};
use turnkeep_domain::machine::Effect;
use turnkeep_domain::state::SessionState;
use turnkeep_ports::journal::{Batch, Durability, JournalStore, StoreError, Summary};

use crate::{Error, ErrorKind, Fence, SessionId};

/// How much streamed text a power cut can take.
const SYNC_INTERVAL: Duration = Duration::from_secs(2);

/// The source of `turnkeep run`'s sessions, which alone are looked up by input id. Others are
/// spared the sync that a change to their filter would cost.
pub(crate) const RUN_SOURCE: &str = "run";

pub(super) struct Writer {
    store: Arc<dyn JournalStore>,
    session: SessionId,
    fence: Fence,
    /// False at first, since the last owner may have died with records unsynced.
    is_synced: bool,
    /// Kept as a timer, or each delta would set one and cancel it.
    sync_due: Option<Pin<Box<Sleep>>>,
    background_sync: JoinSet<Result<(), StoreError>>,
    summary: Option<Summary>,
    encoder: Encoder,
}

impl Writer {
    pub fn new(store: Arc<dyn JournalStore>, session: SessionId, fence: Fence) -> Self {
        let background_sync = JoinSet::new();
        Self {
            store,
            session,
            fence,
            is_synced: false,
            sync_due: None,
            background_sync,
            summary: None,
            encoder: Encoder::default(),
        }
    }

    /// Runs every `Store` and `Sync` of `effects` as one append.
    pub async fn write(&mut self, effects: &[Effect], state: &SessionState) -> Result<(), Error> {
        let records = || {
            effects.iter().filter_map(|effect| match effect {
                Effect::Store(record) => Some(record),
                _ => None,
            })
        };
        let needs_sync = effects.contains(&Effect::Sync);
        let encoded = records().map(|record| self.encoder.encode(record).map_err(unencodable));
        let encoded = encoded.collect::<Result<Vec<String>, Error>>()?;
        if encoded.is_empty() {
            return if needs_sync && !self.is_synced { self.sync().await } else { Ok(()) };
        }
        let durability = if needs_sync { Durability::Synced } else { Durability::Written };
        let mut batch = Batch::new(encoded, durability);
        let ends_turn = records().any(|record| matches!(record.entry, Entry::TurnEnded(_)));
        if ends_turn || self.is_summary_stale(state) {
            self.summary = Some(summary_of(state));
            batch.summary = self.summary.clone();
        }
        let appended = self.store.append(&self.session, self.fence, batch).await;
        appended.map_err(|error| refusal(&self.session, error))?;
        self.is_synced = needs_sync;
        self.sync_due = match needs_sync {
            true => None,
            false => self.sync_due.take().or_else(|| Some(Box::pin(sleep(SYNC_INTERVAL)))),
        };
        Ok(())
    }

    /// Syncs streamed text now and then, beside the appends. Ends only if that fails.
    pub async fn keep_synced(&mut self) -> Error {
        loop {
            if let Some(finished) = self.background_sync.join_next().await {
                let panicked = || Err(StoreError::Unavailable("the store panicked".to_owned()));
                if let Err(error) = finished.unwrap_or_else(|_| panicked()) {
                    return refusal(&self.session, error);
                }
            }
            match &mut self.sync_due {
                Some(due) => due.await,
                None => std::future::pending().await,
            }
            self.sync_due = None;
            let (store, session, fence) =
                (Arc::clone(&self.store), self.session.clone(), self.fence);
            self.background_sync.spawn(async move { store.sync(&session, fence).await });
        }
    }

    /// Syncs what this owner wrote, before it lets go.
    pub async fn finish(&mut self) -> Result<(), Error> {
        if self.sync_due.is_some() || !self.background_sync.is_empty() {
            self.sync().await?;
        }
        Ok(())
    }

    async fn sync(&mut self) -> Result<(), Error> {
        let synced = self.store.sync(&self.session, self.fence).await;
        synced.map_err(|error| refusal(&self.session, error))?;
        (self.is_synced, self.sync_due) = (true, None);
        Ok(())
    }

    /// The time alone does not count, or every delta would rewrite the summary.
    fn is_summary_stale(&self, state: &SessionState) -> bool {
        self.summary.as_ref().is_none_or(|summary| {
            summary.title != state.title
                || summary.has_queued_work != state.has_queued_work()
                || summary.has_pending_approvals != state.has_pending_approvals()
                || summary.due_ms != state.due_ms()
                || summary.never_began != state.never_began()
                || summary.spending.as_ref() != Some(&state.spending)
                || summary.inputs.is_some_and(|inputs| inputs != state.input_filter())
        })
    }
}

pub(super) fn summary_of(state: &SessionState) -> Summary {
    let mut summary = Summary::default();
    summary.title = state.title.clone();
    summary.cwd = state.origin.cwd.clone();
    summary.source = state.origin.source.clone();
    summary.updated_ms = state.latest.at_ms;
    summary.has_queued_work = state.has_queued_work();
    summary.has_pending_approvals = state.has_pending_approvals();
    summary.due_ms = state.due_ms();
    summary.never_began = state.never_began();
    summary.is_draft = state.is_draft();
    (summary.owner, summary.metadata) = (state.origin.owner.clone(), state.origin.metadata.clone());
    summary.spending = Some(state.spending.clone());
    summary.inputs = (summary.source == RUN_SOURCE).then(|| state.input_filter());
    summary
}

pub(super) fn unencodable(_: serde_json::Error) -> Error {
    unavailable("a record could not be encoded")
}

/// A store's error as a client gets it.
pub(super) fn refusal(session: &SessionId, error: StoreError) -> Error {
    let about = |kind: ErrorKind| Error::new(kind, format!("session {session}: {error}"));
    match &error {
        StoreError::NotFound => {
            Error::new(ErrorKind::NotFound, format!("there is no session {session}"))
        }
        StoreError::Locked { .. } | StoreError::Fenced => {
            about(ErrorKind::SessionLocked).with_hint("try again when its owner has finished")
        }
        StoreError::Damaged(_) => about(ErrorKind::StorageUnavailable)
            .with_hint("`turnkeep doctor --repair` repairs it and keeps the original"),
        StoreError::NewerFormat { .. } => {
            about(ErrorKind::StorageUnavailable).with_hint("open it with a newer turnkeep")
        }
        _ => unavailable(error),
    }
}

pub(super) fn unavailable(error: impl fmt::Display) -> Error {
    Error::new(ErrorKind::StorageUnavailable, error.to_string())
        .with_hint("check that the storage is set up, reachable and writable, and has space")
}
