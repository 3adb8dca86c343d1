//! A fork or an import, made at any moment, has the conversation and owes nothing.

use turnkeep_domain::client::{Delivery, RowKind, RowStatus, SessionChanges, Snapshot};
use turnkeep_domain::ids::Fence;
use turnkeep_domain::machine::{ForkReader, ForkSettings, Seed};
use turnkeep_domain::state::{Extent, SessionState};

use super::{Invariant, Verdict, ensure};
use crate::coverage::Situation;
use crate::env::Env;
use crate::store::{Store, session_id};

pub fn check_forks(store: &Store, env: &mut Env) -> Verdict {
    let records = &store.records()[..=env.up_to(store.records().len() - 1)];
    let original = SessionState::fold(session_id(), records);
    let whole = original.snapshot(Fence::default(), Extent::Whole);
    env.count_if(whole.running, Situation::ForkedInMidTurn);
    let before = whole.turns.get(env.up_to(2 * whole.turns.len())).map(|turn| turn.turn_id.clone());
    let refused = |error| Invariant::Fork.broken(format!("it was refused: {error}"));

    let mut reader = ForkReader::new(before.clone());
    records.iter().cloned().for_each(|record| reader.take(record));
    let (origin, route) = (original.origin.clone(), original.route.clone());
    let settings =
        ForkSettings { id: session_id(), origin, route, changes: SessionChanges::default() };
    let fork = settled(reader.finish(&original, settings, 0).map_err(refused)?)?;
    let is_accepted =
        fork.submissions.iter().all(|it| matches!(it.state, Delivery::Accepted { .. }));
    ensure(is_accepted, Invariant::Fork, || {
        "a fork has a message that was not accepted".to_owned()
    })?;
    let has_cut_turn = fork.turns.iter().any(|turn| Some(&turn.turn_id) == before.as_ref());
    let (kept, all) = (said(&fork), said(&whole));
    let is_whole =
        if before.is_some() { kept.iter().all(|row| all.contains(row)) } else { kept == all };
    ensure(is_whole && !has_cut_turn, Invariant::Fork, || {
        format!("before {before:?}, it has {kept:?} of {all:?}")
    })?;

    let import = settled(Seed::of_export(session_id(), records.to_vec(), 0).map_err(refused)?)?;
    ensure(said(&import) == all, Invariant::Fork, || "an import has other rows".to_owned())
}

fn settled(Seed { records, state }: Seed) -> Result<Snapshot, super::Violation> {
    let snapshot = state.snapshot(Fence::default(), Extent::Whole);
    let is_quiet = state.is_settled()
        && snapshot.approvals.is_empty()
        && snapshot.messages.iter().all(|row| row.status != RowStatus::Streaming);
    ensure(is_quiet, Invariant::Fork, || "a copy has work in hand".to_owned())?;
    let is_stored = SessionState::fold(session_id(), &records) == state;
    ensure(is_stored, Invariant::Fork, || "a copy is not the fold of its records".to_owned())?;
    Ok(snapshot)
}

fn said(snapshot: &Snapshot) -> Vec<(RowKind, &str)> {
    let rows = snapshot.messages.iter().filter(|row| row.kind != RowKind::Notice);
    rows.map(|row| (row.kind, row.text.as_str())).collect()
}
