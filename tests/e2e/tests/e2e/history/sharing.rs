//! Several processes, and several commands, in one scope.

use std::thread::{self, ScopedJoinHandle};

use turnkeep::history::{Source, Status, Update};
use turnkeep::ports::history::{Change, Commit};

use super::rig::{Rig, id, item};

on_both_stores!(
    a_session_can_change_hands_and_come_back,
    a_commit_that_is_out_of_date_changes_nothing,
    readers_see_no_wrong_byte_and_miss_no_change_while_commands_write,
);

async fn a_session_can_change_hands_and_come_back(rig: Rig) {
    let other = rig.another_process();
    rig.start("a", "one").await;
    let seen = rig.history.observe(&rig.scope, &[item("a")], rig.now).await.unwrap();
    assert_eq!(other.output("a").await, "one");

    other.record("a", Update::Lost).await;
    other.start("b", "two").await;
    assert_eq!(rig.get("a").await.status, Status::Unknown);
    rig.append("b", " three").await;
    assert_eq!(other.output("b").await, "two three");
    let ids = [id("a"), id("b")];
    let changes = other.history.changes(&rig.scope, &seen.cursor, &ids, rig.now).await.unwrap();
    assert_eq!(changes.records.len(), 2);
}

async fn a_commit_that_is_out_of_date_changes_nothing(rig: Rig) {
    rig.run("a", "").await;
    let stale = rig.store.ledger(&rig.scope).await.unwrap();
    rig.start("a", "anew").await;
    for expected in [None, stale] {
        let commit = Commit::new(expected, "{}".into(), Change::Retain(vec![]));
        assert_eq!(rig.store.commit(&rig.scope, commit).await, Ok(false));
    }
    assert_eq!(rig.output("a").await, "anew");
}

async fn readers_see_no_wrong_byte_and_miss_no_change_while_commands_write(mut rig: Rig) {
    const LINES: usize = 300;
    rig.limit(|limits| limits.output_bytes = 20_000);
    let line = |number: usize| format!("{number:07}🦀\n").repeat(700);
    let whole: String = (0..LINES).map(line).collect();
    rig.start("a", "").await;
    rig.start("b", "").await;
    let seen = rig.history.observe(&rig.scope, &[item("a")], rig.now).await.unwrap();

    let write = async |name| {
        for number in 0..LINES {
            rig.append(name, &line(number)).await;
            rig.record(name, Update::Screen(number.to_string().repeat(50))).await;
        }
        rig.record(name, Update::Exit(Some(0))).await;
    };
    let follow = async |name, writer: ScopedJoinHandle<'_, ()>| {
        let (reader, mut cursor) = (rig.another_process(), seen.cursor.clone());
        loop {
            // Looked at first, so that if the writer is done, the changes must tell of the exit.
            let is_done = writer.is_finished();
            let page = reader.read(item(name)).await;
            let end = page.next_offset as usize;
            assert!(page.text == whole[page.retained_start as usize..end]);
            let screen = reader.read(item(name).source(Source::Screen)).await.text;
            assert_eq!(screen, screen[..screen.len() / 50].repeat(50));

            let changes = reader.history.changes(&rig.scope, &cursor, &[id(name)], rig.now).await;
            let changes = changes.unwrap();
            if changes.records.iter().any(|record| record.status == Status::Exited) {
                return assert_eq!(changes.records[0].total_bytes as usize, whole.len());
            }
            assert!(!is_done, "the exit of {name} was missed");
            cursor = changes.cursor;
        }
    };
    thread::scope(|threads| {
        for name in ["a", "b"] {
            let (write, follow) = (&write, &follow);
            let writer = threads.spawn(move || block_on(write(name)));
            threads.spawn(move || block_on(follow(name, writer)));
        }
    });
}

fn block_on(work: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(work);
}
