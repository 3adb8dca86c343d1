//! Several users of one root, and faults that need a process of their own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use turnkeep_ports::journal::{JournalStore, StoreError, Summary};

use super::Scene;
use crate::fs::FileJournal;
use crate::fs::journal::claim::{Claim, is_owned};
use crate::shared::store_helpers::{acquire, append, record, records, session};

const CHILD_ROOT: &str = "TURNKEEP_TEST_CHILD_ROOT";

/// Runs the calling test again in a child, after the shell commands in `setup`.
fn spawn_child(scene: &Scene, setup: &str) -> Child {
    Command::new("sh")
        .args(["-c", &format!("{setup}\nexec \"$0\" --exact --nocapture \"$1\"")])
        .arg(std::env::current_exe().unwrap())
        .arg(std::thread::current().name().unwrap())
        .env(CHILD_ROOT, &scene.store.root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn store_if_child() -> Option<FileJournal> {
    std::env::var(CHILD_ROOT).ok().map(FileJournal::new)
}

#[tokio::test]
async fn an_owner_is_named_while_it_lives_and_needs_no_clean_up_when_killed() {
    if let Some(store) = store_if_child() {
        let lease = acquire(&store, "child").await.unwrap();
        append(&store, &lease, &[1]).await.unwrap();
        append(&store, &lease, &[2]).await.unwrap();
        println!("owning");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let scene = Scene::created().await;
    let mut child = spawn_child(&scene, "");
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(output.any(|line| line.unwrap().ends_with("owning")));

    let owner = format!("process {}", child.id());
    assert_eq!(acquire(&scene.store, "a").await.unwrap_err(), StoreError::locked(owner));
    assert!(scene.read().await.owned);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!scene.read().await.owned);
    assert_eq!(scene.own_and_append("a", &[3]).await.get(), 2);
    assert_eq!(scene.read().await.records, records(&[0, 1, 2, 3]));
}

/// A limit on file size stops a write midway, as a full disk does, and it binds root too.
#[tokio::test]
async fn a_write_that_fails_midway_leaves_whole_lines_and_poisons_the_lease() {
    let numbers: Vec<u32> = (0..100).collect();
    if let Some(store) = store_if_child() {
        let lease = acquire(&store, "child").await.unwrap();
        let error = append(&store, &lease, &numbers[1..]).await.unwrap_err();
        let journal = store.folder(&session()).journal();
        assert!(error.to_string().starts_with(&format!("cannot write {journal}: File too large")));
        assert_eq!(append(&store, &lease, &[]).await, Err(error));
        return;
    }
    let scene = Scene::created().await;
    let output = spawn_child(&scene, "trap '' XFSZ; ulimit -f 1").wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));

    assert!(scene.bytes().ends_with(b"}\n"));
    let stored = scene.read().await.records.len();
    assert!((2..100).contains(&stored), "{stored}");
    scene.own_and_append("a", &numbers[stored..]).await;
    assert_eq!(scene.read().await.records, records(&numbers));
}

#[tokio::test]
async fn a_reader_probing_in_a_loop_never_makes_a_claim_fail() {
    let scene = Scene::created().await;
    let (folder, done) = (scene.store.folder(&session()), AtomicBool::new(false));
    let (journal, path) = (folder.open_journal().unwrap(), folder.journal());
    let failure = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                is_owned(&journal, &path).unwrap();
            }
        });
        let failure = (0..2000).find_map(|_| Claim::take(&folder).err());
        done.store(true, Ordering::Relaxed);
        failure
    });
    assert_eq!(failure, None);
}

#[tokio::test]
async fn removing_the_lock_file_makes_no_second_owner() {
    let scene = Scene::created().await;
    let lease = acquire(&scene.store, "a").await.unwrap();
    std::fs::remove_file(scene.file("lock")).unwrap();
    assert!(matches!(acquire(&scene.store, "b").await, Err(StoreError::Locked { .. })));
    drop(lease);
    assert_eq!(scene.own_and_append("b", &[1]).await.get(), 2);
}

#[tokio::test]
async fn an_owner_keeps_its_records_amid_creates_deletes_and_repairs() {
    let scene = Scene::empty();
    let contend = async |number: u32| {
        let store = FileJournal::new(&scene.store.root);
        let expect_lost_race = |error| {
            assert!(matches!(error, StoreError::NotFound | StoreError::Locked { .. }), "{error}");
        };
        for _ in 0..40 {
            store.create(&session(), record(0), &Summary::default()).await.unwrap();
            match acquire(&store, &format!("host-{number}")).await {
                Ok(lease) => {
                    append(&store, &lease, &[number]).await.unwrap();
                    let journal = store.read(&session()).await.unwrap();
                    assert_eq!(journal.records.last(), Some(&record(number)));
                    assert_eq!((journal.fence, journal.owned), (lease.fence(), true));
                }
                Err(error) => expect_lost_race(error),
            }
            store.repair(&session()).await.map(drop).unwrap_or_else(expect_lost_race);
            store.delete(&session()).await.unwrap_or_else(expect_lost_race);
        }
    };
    tokio::join!(contend(1), contend(2), contend(3));
}
