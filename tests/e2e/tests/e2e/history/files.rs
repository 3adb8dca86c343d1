//! What only the file store does.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use turnkeep::ErrorKind;
use turnkeep::history::{Source, Status, Update};

use super::rig::{DAY, Rig, id, item, told};

#[tokio::test]
async fn nothing_but_a_start_creates_a_folder() {
    let rig = Rig::in_files();
    rig.history.observe(&rig.scope, &[], rig.now).await.unwrap_err();
    let seen = rig.history.observe(&rig.scope, &[item("a")], rig.now).await.unwrap();
    rig.history.changes(&rig.scope, &seen.cursor, &[id("a")], rig.now).await.unwrap();
    rig.names().await;
    rig.record("a", Update::Lost).await;
    rig.try_record("a", Update::Exit(None)).await.unwrap_err();
    rig.history.sweep(rig.now).await.unwrap();
    rig.history.delete_session(&rig.scope.session).await.unwrap();
    assert!(!rig.root().exists());
}

#[tokio::test]
async fn files_are_private_and_no_id_or_scope_is_in_a_path() {
    let rig = Rig::in_files().in_scope("named", "../named");
    let names = ["../named", "named/a", "NAMED/A", ".", &"named".repeat(100)];
    for name in names {
        rig.run(name, name).await;
    }
    for name in names {
        assert_eq!(rig.output(name).await, name);
    }
    assert_eq!(rig.root().parent().unwrap().read_dir().unwrap().count(), 1);
    for path in rig.paths().into_iter().chain([rig.root()]) {
        assert!(!path.to_str().unwrap().contains("named"), "{path:?}");
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn no_record_holds_a_descriptor() {
    let rig = Rig::in_files();
    rig.start("running", "text").await;
    rig.run("exited", "text").await;
    rig.output("exited").await;
    let open = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let mut targets = open.filter_map(|entry| entry.path().read_link().ok());
    assert_eq!(targets.find(|target| target.starts_with(rig.root())), None);
}

#[tokio::test]
async fn a_short_missing_or_garbled_payload_is_that_items_own_error() {
    let rig = Rig::in_files();
    let names = ["short", "missing", "garbled", "whole"];
    for name in names {
        rig.start(name, &format!("text of {name}")).await;
    }
    fs::write(only(&rig, "text of short"), "text").unwrap();
    fs::remove_file(only(&rig, "text of missing")).unwrap();
    fs::write(only(&rig, "text of garbled"), [0xff; 15]).unwrap();
    let refusal = rig.try_record("short", Update::Append("more".into())).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::StorageUnavailable);

    let seen = rig.history.observe(&rig.scope, &names.map(item), rig.now).await.unwrap();
    for damaged in &seen.items[..3] {
        assert_eq!(damaged.page.as_ref().unwrap_err().kind, ErrorKind::StorageUnavailable);
        assert_eq!(damaged.record.as_ref().unwrap().status, Status::Running);
    }
    assert_eq!(seen.items[3].page.as_ref().unwrap().text, "text of whole");
}

#[tokio::test]
async fn an_append_that_a_crash_cut_short_leaves_the_output_before_it() {
    let rig = Rig::in_files();
    rig.start("a", "stored").await;
    let metadata = only(&rig, "make");
    let length = metadata.metadata().unwrap().len() as usize;
    rig.append("a", " and cut short").await;
    let ahead = rig.read(item("a")).await;
    fs::write(&metadata, &fs::read(&metadata).unwrap()[..length + 40]).unwrap();

    assert_eq!(rig.output("a").await, "stored");
    assert_eq!(told(&rig.next("a", &ahead).await), ("", false, true));
    rig.append("a", "!").await;
    assert_eq!(rig.output("a").await, "stored!");
}

#[tokio::test]
async fn lost_metadata_hides_no_other_record_and_its_text_is_swept() {
    let rig = Rig::in_files();
    rig.run("damaged", "orphan").await;
    fs::write(only(&rig, "make"), "").unwrap();
    rig.run("whole", "text").await;
    fs::write(only(&rig, "\"sequence\""), [0; 64]).unwrap();

    assert_eq!(rig.names().await, ["whole"]);
    rig.history.sweep(rig.now).await.unwrap();
    assert!(rig.files_holding("orphan").is_empty());
    assert_eq!(rig.output("whole").await, "text");
}

#[tokio::test]
async fn dropped_replaced_and_expired_text_leaves_the_disk() {
    let mut rig = Rig::in_files();
    rig.limit(|limits| limits.output_bytes = 1 << 20);
    rig.start("a", "the beginning").await;
    for _ in 0..100 {
        rig.append("a", &"x".repeat(64 << 10)).await;
    }
    assert!(rig.files_holding("the beginning").is_empty());
    let bytes: u64 = rig.paths().iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(bytes < 3 << 20, "{bytes}");

    rig.record("a", Update::Screen("first screen".into())).await;
    rig.record("a", Update::Screen("second screen".into())).await;
    assert!(rig.files_holding("first screen").is_empty());
    assert_eq!(rig.read(item("a").source(Source::Screen)).await.text, "second screen");

    rig.record("a", Update::Exit(None)).await;
    rig.history.sweep(rig.now + DAY).await.unwrap();
    assert_eq!(rig.paths(), [] as [PathBuf; 0]);
}

fn only(rig: &Rig, text: &str) -> PathBuf {
    let [path] = rig.files_holding(text).try_into().unwrap();
    path
}
