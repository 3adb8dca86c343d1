//! Whatever decodes can be shown, recovered and carried on, however little sense it makes.

use turnkeep::{Fence, NewTask, Prompt, RowStatus, SessionId, Snapshot, TurnStatus};
use turnkeep_domain::journal::{Decoder, Entry, Record};
use turnkeep_domain::machine::{Effect, Machine, Now, Rules};
use turnkeep_domain::state::{Extent, SessionState, events_after};

const FENCE: Fence = Fence::new(9);

pub fn check(texts: &[&str]) {
    let id: SessionId = "a".parse().unwrap();
    let mut decoder = Decoder::default();
    let mut records: Vec<Record> = texts.iter().filter_map(|it| decoder.decode(it).ok()).collect();
    for record in &records {
        let again = Record::decode(&record.encode().unwrap()).expect("what is written is readable");
        assert_eq!(again, *record);
    }
    let first = SessionState::fold(id.clone(), records.first()).snapshot(FENCE, Extent::Whole);
    for event in events_after(id.clone(), &records, first.cursor).unwrap_or_default() {
        serde_json::to_string(&event).unwrap();
    }

    let state = SessionState::fold(id.clone(), &records);
    check_pages(&state);
    super::copies::check(&records, &state);
    let shown = Machine::as_if_recovered(state.clone(), FENCE, 0);
    check_recovered(&shown.snapshot(FENCE, Extent::Whole), &records);

    let route = state.route.clone();
    let mut machine = Machine::open(state, route, Rules::default(), (FENCE, Now::default()), None);
    check_recovered(&machine.snapshot(Extent::Whole), &records);
    // Each of these may be refused.
    let _ = machine.start_task(NewTask::btw("why?"));
    let _ = machine.compact();
    let _ = machine.submit("new".parse().unwrap(), Prompt::new("go on"));
    machine.connected(None, &machine.state().unknown_inputs());
    machine.shut_down();
    records.extend(machine.take_effects().into_iter().filter_map(|effect| match effect {
        Effect::Store(record) => Some(record),
        _ => None,
    }));
    assert!(SessionState::fold(id, &records) == *machine.state(), "the journal says otherwise");
}

fn check_pages(state: &SessionState) {
    let mut page = state.page(None, 2);
    let mut rows = page.messages;
    while let Some(before) = page.next_page {
        page = state.page(Some(before), 2);
        rows.splice(..0, page.messages);
    }
    assert_eq!(rows, state.snapshot(FENCE, Extent::Whole).messages);
}

#[track_caller]
fn check_recovered(snapshot: &Snapshot, records: &[Record]) {
    let json = serde_json::to_string(snapshot).unwrap();
    serde_json::from_str::<Snapshot>(&json).expect("a client can read the snapshot");
    if !can_be_settled(records) {
        return;
    }
    assert!(!snapshot.running && snapshot.approvals.is_empty(), "{json}");
    assert!(snapshot.executions.is_empty(), "{json}");
    assert!(snapshot.tasks.iter().all(|task| task.status != TurnStatus::Running), "{json}");
    assert!(snapshot.messages.iter().all(|row| row.status != RowStatus::Streaming), "{json}");
}

/// A turn can be one that outlives its host. And no host ends a task as running, nor does any loss
/// or repeat of records make it seem so.
fn can_be_settled(records: &[Record]) -> bool {
    !records.iter().any(|record| match &record.entry {
        Entry::TurnStarted { continue_within_ms, .. } => continue_within_ms.is_some(),
        Entry::Asked(approval) => approval.waits,
        Entry::TaskEnded(end) => end.status == Some(TurnStatus::Running),
        _ => false,
    })
}
