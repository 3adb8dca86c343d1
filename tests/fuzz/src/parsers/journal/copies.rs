//! A checkpoint, a fork and an import of any records are either refused or sound.

use turnkeep::{Fence, SessionChanges};
use turnkeep_domain::journal::Record;
use turnkeep_domain::machine::{ForkReader, ForkSettings, Machine, Seed};
use turnkeep_domain::state::{Checkpoint, Depth, Extent, SessionState, Sizes};

pub fn check(records: &[Record], state: &SessionState) {
    let id = || state.id.clone();
    let mut reader = ForkReader::new(None);
    records.iter().cloned().for_each(|record| reader.take(record));
    let (origin, route) = (state.origin.clone(), state.route.clone());
    let settings = ForkSettings { id: id(), origin, route, changes: SessionChanges::default() };
    let _ = reader.finish(state, settings, 0);

    // Only an import brings records that no host wrote, so only what it lets in must make sense.
    let Ok(Seed { records, state }) = Seed::of_export(id(), records.to_vec(), 0) else { return };
    assert_harmless(&state);
    let shown = Machine::as_if_recovered(state.clone(), Fence::new(1), 0);
    serde_json::to_string(&shown.snapshot(Fence::new(1), Extent::Whole)).unwrap();

    let mut checkpoint = Checkpoint::empty(id());
    (0..)
        .zip(&records)
        .for_each(|(position, record)| checkpoint.apply(record, position, Sizes::TINY));
    let (segments, head) = checkpoint.encode(Sizes::TINY).unwrap();
    let mut read = Checkpoint::decode(&head).expect("the head reads back");
    for number in read.missing(Depth::Whole).rev() {
        let text = &segments.iter().find(|it| it.number == number).unwrap().text;
        read.put_back(read.segment(number, text).expect("a segment reads back"));
    }
    let rows = |state: &SessionState| state.snapshot(Fence::new(1), Extent::Whole).messages;
    assert_eq!(rows(&read.state), rows(&state));
}

pub fn assert_harmless(imported: &SessionState) {
    let has_rights = imported.approve.is_some() || imported.route.endpoint.is_some();
    assert!(!has_rights, "an import brought a right");
    assert!(!imported.has_queued_work() && !imported.has_live_turn(), "an import brought work");
}
