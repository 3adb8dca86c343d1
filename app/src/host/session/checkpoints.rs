//! Keeps an owned session's checkpoint near the end of its journal, and its memory small.

use std::sync::Arc;

use tokio::task::JoinSet;
use turnkeep_domain::state::{Mark, SessionState};
use turnkeep_ports::journal::StoreError;

use super::actor::SessionActor;
use crate::host::journal::unavailable;
use crate::host::loading::{Loaded, Need};
use crate::host::shared::Shared;
use crate::{Error, SessionId};

/// A checkpoint is brought up to date between turns, once so many records have come since.
const RECORDS_WHILE_OPEN: u64 = 2048;
/// The same when the session is let go, where it shortens the next owner's wait.
const RECORDS_AT_RELEASE: u64 = 256;

pub(super) struct Checkpoints {
    /// The last record that one was stored or tried for. At 0 the stored one is not to be built on.
    seq: u64,
    pub marks: Vec<Mark>,
    saving: JoinSet<Option<Vec<Mark>>>,
    /// Whether the state may hold more than it would if it were loaded again.
    may_shrink: bool,
}

impl Checkpoints {
    /// Begins to store what was just folded from a whole long journal, to spare folding it again.
    pub fn of(loaded: Loaded, shared: &Arc<Shared>) -> (Self, SessionState) {
        let Loaded { checkpoint, stored_seq: mut seq, is_worth_storing } = loaded;
        let mut saving = JoinSet::new();
        if is_worth_storing && checkpoint.state.latest.seq >= RECORDS_WHILE_OPEN {
            seq = checkpoint.state.latest.seq;
            let (shared, id, copy) =
                (Arc::clone(shared), checkpoint.state.id.clone(), checkpoint.clone());
            saving.spawn(async move {
                let _place = shared.checkpoint_places.acquire().await;
                or_warn(&id, shared.archive.loader(&id)?.store(copy).await)
            });
        }
        (Self { seq, marks: checkpoint.marks, saving, may_shrink: false }, checkpoint.state)
    }

    /// Ends when a checkpoint has been stored, or could not be.
    pub async fn saved(&mut self) {
        match self.saving.join_next().await {
            Some(Ok(Some(marks))) => (self.marks, self.may_shrink) = (marks, true),
            Some(_) => {}
            None => std::future::pending().await,
        }
    }

    fn is_behind(&self, state: &SessionState, records: u64) -> bool {
        self.saving.is_empty() && state.latest.seq.saturating_sub(self.seq) >= records
    }
}

impl SessionActor {
    /// Loads what `need` asks for, if that is not in memory. All records must have been stored.
    pub async fn load(&mut self, need: Need) -> Result<(), Error> {
        let (state, need) = (self.machine.state(), need.for_owner());
        if state.reaches(need.depth_in(state)) {
            return Ok(());
        }
        let Loaded { checkpoint, stored_seq, .. } = self.shared.load(&self.id, &need).await?;
        // A segment that could not be read is mended only by writing all of them again.
        if stored_seq == 0 {
            self.checkpoints.seq = 0;
        }
        self.checkpoints.may_shrink = true;
        let is_same = self.machine.swap_state(checkpoint.state);
        is_same.then_some(()).ok_or_else(|| unavailable("the journal has changed under its owner"))
    }

    /// All records must have been stored.
    pub async fn tend_checkpoint(&mut self) {
        let (checkpoints, state) = (&mut self.checkpoints, self.machine.state());
        if state.has_live_turn() {
            return;
        }
        if checkpoints.is_behind(state, RECORDS_WHILE_OPEN) {
            let (shared, id, seq) = (Arc::clone(&self.shared), self.id.clone(), state.latest.seq);
            let is_anew = std::mem::replace(&mut checkpoints.seq, seq) == 0;
            checkpoints.saving.spawn(async move {
                let _place = shared.checkpoint_places.acquire().await;
                save(&shared, &id, seq, is_anew).await
            });
        }
        if std::mem::take(&mut checkpoints.may_shrink)
            && state.has_rows_to_spare()
            && let Some(loader) = self.shared.archive.loader(&self.id)
            && let Ok(Some(loaded)) = loader.load(&Need::CONTEXT.for_owner()).await
        {
            // If it is refused, the larger state serves as well.
            let _ = self.machine.swap_state(loaded.checkpoint.state);
        }
    }

    /// Leaves a checkpoint for the next owner, unless that means waiting for other sessions'.
    pub async fn leave_checkpoint(&mut self) {
        let Ok(place) = self.shared.checkpoint_places.try_acquire() else { return };
        if !self.checkpoints.saving.is_empty() {
            drop(place);
            return self.checkpoints.saved().await;
        }
        let state = self.machine.state();
        if self.checkpoints.is_behind(state, RECORDS_AT_RELEASE) && self.deleter.is_none() {
            save(&self.shared, &self.id, state.latest.seq, self.checkpoints.seq == 0).await;
        }
    }
}

async fn save(shared: &Shared, id: &SessionId, seq: u64, is_anew: bool) -> Option<Vec<Mark>> {
    or_warn(id, shared.archive.loader(id)?.save(seq, is_anew).await)
}

fn or_warn<T>(id: &SessionId, saved: Result<Option<T>, StoreError>) -> Option<T> {
    saved
        .inspect_err(|error| tracing::warn!(session_id = %id, %error, "no checkpoint was stored"))
        .ok()?
}
