//! Conversations with side effects on two gateways, through kills and rolling restarts.
//!
//! `cargo xtask soak restarts` sets the variables that make it long.

mod client;
mod fleet;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::Signal;
use turnkeep::{Archive, RowKind, RowStatus, Snapshot, TurnStatus};

use self::fleet::Fleet;
use super::rig::Schema;

const WHOLE_REPLY: &str = "0.0 0.1 0.2 0.3 1.0 1.1 1.2 1.3 2.0 2.1 2.2 2.3 ";

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask real postgres`"]
fn every_turn_ends_and_no_effect_happens_twice() {
    let conversations = setting("TURNKEEP_SOAK_CONVERSATIONS", 12);
    let kills = setting("TURNKEEP_SOAK_KILLS", 8);
    let (schema, ledger, began) = (Schema::new(), tempfile::tempdir().unwrap(), Instant::now());
    let url = format!("{}&lease_seconds=1", schema.url());
    let fleet = Fleet::start(&url, ledger.path().to_str().unwrap());
    let is_over = AtomicBool::new(false);
    let views: Vec<Snapshot> = thread::scope(|scope| {
        let (fleet, is_over) = (&fleet, &is_over);
        let converse = |number| scope.spawn(move || client::converse(number, fleet, is_over));
        let clients: Vec<_> = (0..conversations).map(converse).collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for kill in 1..=kills {
            // This paces the faults, and nothing relies on what happens meanwhile.
            thread::sleep(Duration::from_millis(rng.u64(300..2500)));
            fleet.restart(rng.usize(..2), Signal::KILL);
            if kill % 4 == 0 {
                (0..2).for_each(|place| fleet.restart(place, Signal::TERM));
            }
            if kill % 20 == 0 {
                println!("{kill} kills after {:.0?}", began.elapsed());
            }
        }
        is_over.store(true, Ordering::Relaxed);
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });

    let mut effects: HashMap<String, usize> = HashMap::new();
    for entry in fs::read_dir(ledger.path()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        *effects.entry(name.rsplit_once(' ').unwrap().0.to_owned()).or_default() += 1;
    }
    assert_eq!(effects.iter().find(|(_, count)| **count > 1), None);
    let archive = Archive::new(Arc::new(schema.open().journal()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut tally = Tally::default();
    for view in views {
        let stored = runtime.block_on(archive.transcript(&view.session_id)).unwrap();
        assert_eq!((&view.messages, &view.turns), (&stored.messages, &stored.turns));
        tally.check(&stored, &effects);
    }
    let continued = schema
        .sql(r#"SELECT count(*) FROM turnkeep_records WHERE position('{"continued"'::bytea IN record) > 0"#);
    assert!(tally.complete > 0 && continued != "0", "the faults met no turn");
    println!(
        "{conversations} conversations, {kills} kills and {} rolling restarts in {:.0?}: \
         {continued} continuations, {} effects, {tally:?}",
        kills / 4,
        began.elapsed(),
        effects.len(),
    );
}

#[derive(Debug, Default)]
struct Tally {
    complete: usize,
    /// Turns that were cut a fourth time in a row, and say so.
    given_up: usize,
    /// Calls that are not safe to repeat, and were cut after their start.
    calls_in_doubt: usize,
}

impl Tally {
    fn check(&mut self, stored: &Snapshot, effects: &HashMap<String, usize>) {
        for turn in &stored.turns {
            let rows = || stored.messages.iter().filter(|row| row.turn_id == turn.turn_id);
            let job = &rows().next().unwrap().text;
            let replies = rows().filter(|row| row.kind == RowKind::Assistant);
            let said: String = replies.map(|row| row.text.as_str()).collect();
            if turn.status == TurnStatus::Complete {
                assert!(
                    said == WHOLE_REPLY && effects.contains_key(&format!("keyed {job}")),
                    "{job}: {said}"
                );
                self.complete += 1;
            } else {
                let why = turn.failure.as_ref().map(ToString::to_string).unwrap_or_default();
                assert!(
                    why.contains("continued 3 times") && WHOLE_REPLY.starts_with(&said),
                    "{turn:?}: {said}"
                );
                self.given_up += 1;
            }
            for (row, call) in rows().filter_map(|row| Some((row, row.tool.as_ref()?))) {
                let has_happened = effects.contains_key(&format!("{} {job}", call.name));
                assert!(has_happened || row.status != RowStatus::Complete, "{row:?}");
                self.calls_in_doubt += usize::from(call.name == "plain" && call.result.is_none());
            }
        }
    }
}
