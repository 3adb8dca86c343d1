use std::fs;
use std::os::unix::fs::PermissionsExt;

use turnkeep_ports::journal::{Durability, JournalStore, Listed, StoreError, Summary};

use super::super::root::NAMES_PER_THREAD;
use super::{Scene, names_in};
use crate::shared::store_helpers::{acquire, append, batch, record, session};

#[tokio::test]
async fn the_stored_format_is_fixed() {
    let scene = Scene::created().await;
    scene.own_and_append("a", &[1]).await;
    let expected = r#"{"format":"turnkeep-journal","version":1}
{"crc":"7fa26fcb","record":{"n":0,"text":"ñ\n🦀"}}
{"crc":"83d17d8a","owner":{"fence":1,"host":"a"}}
{"crc":"1ac5548d","record":{"n":1,"text":"ñ\n🦀"}}
"#;
    assert_eq!(scene.text(), expected);
}

#[tokio::test]
async fn files_and_folders_are_private() {
    let scene = Scene::created().await;
    let mode = |path: &str| fs::metadata(scene.file(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!([".", "..", "../.."].map(mode), [0o700; 3]);
    assert_eq!(["journal.jsonl", "summary.json", "lock"].map(mode), [0o600; 3]);

    scene.overwrite(scene.text() + "damage\n");
    scene.store.repair(&session()).await.unwrap();
    assert_eq!(["journal.jsonl", "journal.damaged-1.jsonl"].map(mode), [0o600; 2]);
}

#[tokio::test]
async fn only_create_creates_the_root() {
    let scene = Scene::empty();
    assert_eq!(scene.store.list().await, Ok(vec![]));
    scene.store.read(&session()).await.unwrap_err();
    scene.store.delete(&session()).await.unwrap_err();
    scene.store.repair(&session()).await.unwrap_err();
    acquire(&scene.store, "a").await.unwrap_err();
    assert_eq!(fs::read_dir(scene.temp.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_root_that_is_a_file_is_named_in_the_error() {
    let scene = Scene::empty();
    let root = &scene.store.root;
    fs::create_dir(root.parent().unwrap()).unwrap();
    fs::write(root, "").unwrap();
    for error in [
        scene.store.create(&session(), record(0), &Summary::default()).await.unwrap_err(),
        scene.store.list().await.unwrap_err(),
        scene.store.read(&session()).await.unwrap_err(),
    ] {
        let text = error.to_string();
        assert!(text.contains(root.as_str()) && text.contains("os error"), "{text}");
    }
}

#[tokio::test]
async fn leftovers_and_strays_are_not_sessions() {
    let scene = Scene::created().await;
    let root = &scene.store.root;
    for leftover in [".new-1", ".deleted-1"] {
        fs::create_dir(root.join(leftover)).unwrap();
        fs::copy(scene.journal(), root.join(leftover).join("journal.jsonl")).unwrap();
    }
    fs::write(root.join("file"), "").unwrap();
    fs::create_dir_all(root.join("folder/precious")).unwrap();

    assert_eq!(scene.store.list().await.unwrap().len(), 1);
    for stray in ["file", "folder"].map(|name| name.parse().unwrap()) {
        assert_eq!(scene.store.read(&stray).await.unwrap_err(), StoreError::NotFound);
        assert_eq!(scene.store.delete(&stray).await, Err(StoreError::NotFound));
        scene.store.create(&stray, record(0), &Summary::default()).await.unwrap_err();
    }
    scene.store.delete(&session()).await.unwrap();
    assert_eq!(names_in(root), [".new-1", "file", "folder"]);
    assert_eq!(names_in(&root.join("folder")), ["precious"]);
}

#[tokio::test]
async fn a_list_that_is_split_among_threads_has_every_session_once() {
    let scene = Scene::created().await;
    let mut expected = vec![session()];
    for number in 0..2 * NAMES_PER_THREAD {
        let folder = scene.store.root.join(number.to_string());
        fs::create_dir(&folder).unwrap();
        for name in ["journal.jsonl", "summary.json"] {
            fs::hard_link(scene.file(name), folder.join(name)).unwrap();
        }
        expected.push(number.to_string().parse().unwrap());
    }
    let mut listed = scene.store.list().await.unwrap();
    listed.sort_by(|a, b| a.session.cmp(&b.session));
    expected.sort();
    let whole = |session| Listed::new(session, Some(Summary::default()));
    assert_eq!(listed, expected.into_iter().map(whole).collect::<Vec<_>>());
}

#[tokio::test]
async fn an_unreadable_summary_lists_as_none_until_the_next_one() {
    let scene = Scene::created().await;
    let path = scene.file("summary.json");
    let altered = fs::read_to_string(&path).unwrap().replace("false", "true");
    let lease = acquire(&scene.store, "a").await.unwrap();
    for content in [Some(altered), Some(String::new()), Some("x".repeat(900)), None] {
        content.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        assert_eq!(scene.store.list().await, Ok(vec![Listed::new(session(), None)]));

        let mut change = batch(&[], Durability::Written);
        change.summary = Some(Summary::default());
        scene.store.append(&session(), lease.fence(), change).await.unwrap();
        assert_eq!(scene.store.list().await.unwrap()[0].summary, Some(Summary::default()));
        serde_json::from_slice::<serde_json::Value>(&fs::read(&path).unwrap()).unwrap();
    }
}

#[tokio::test]
async fn a_record_costs_its_own_size_and_29_bytes() {
    let scene = Scene::created().await;
    let lease = acquire(&scene.store, "a").await.unwrap();
    let before = scene.bytes().len();
    for _ in 0..1000 {
        append(&scene.store, &lease, &[1]).await.unwrap();
    }
    assert_eq!(scene.bytes().len() - before, 1000 * (record(1).len() + 29));
}

#[tokio::test]
async fn a_journal_removed_under_its_owner_acknowledges_nothing() {
    let scene = Scene::created().await;
    let lease = acquire(&scene.store, "a").await.unwrap();
    fs::remove_file(scene.journal()).unwrap();
    let synced =
        scene.store.append(&session(), lease.fence(), batch(&[1], Durability::Synced)).await;
    assert!(synced.unwrap_err().to_string().ends_with("removed or replaced while in use"));
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
async fn a_session_without_a_lease_holds_no_descriptor() {
    let scene = Scene::created().await;
    let root = scene.store.root.canonicalize().unwrap();
    let open_files = || {
        let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let targets = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok());
        targets.filter(|target| target.starts_with(&root)).count()
    };
    let lease = acquire(&scene.store, "a").await.unwrap();
    append(&scene.store, &lease, &[1]).await.unwrap();
    scene.read().await;
    assert_ne!(open_files(), 0);
    drop(lease);
    assert_eq!(open_files(), 0);
}
