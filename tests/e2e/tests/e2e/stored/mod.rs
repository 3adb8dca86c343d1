//! Data that a released format version wrote still opens, whole.
//!
//! A fixture is written once, when its version is new, and never again.

mod reading;
mod stories;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use turnkeep::adapters::fs::{FileHistory, FileJournal};
use turnkeep::{History, NewSession};
use turnkeep_ports::journal::JournalStore;

pub use self::reading::read_whole;
pub use self::stories::tell_all;
use crate::support::files::base64;
use crate::support::sandbox::Sandbox;

const ENTRIES: &str = "accepted asked attached call_changed call_started changed client_tools command_ended \
    command_started continued created delta dismissed inherited notice paused pinned queued rejected rerouted round row row_ended \
    sent settled spent stopping summarized task_ended task_started thread turn_ended turn_started \
    unknown updated used waiting";

const SCHEMA: &str = include_str!("../../../../../docs/gateway.schema.json");

/// Events that stand for no record.
const LIVE_ONLY: [&str; 3] = ["agent.commands", "execution.output", "session.deleted"];

pub struct Stores {
    pub journal: Arc<dyn JournalStore>,
    pub history: History,
}

pub fn fixture(path: &str) -> Utf8PathBuf {
    Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/stored").join(path)
}

/// The folder that a new version's fixture is to be kept in, if this run is to keep one.
pub fn new_fixture() -> Option<Utf8PathBuf> {
    let folder = fixture(&std::env::var("TURNKEEP_NEW_FIXTURE").ok()?);
    fs::create_dir_all(&folder).unwrap();
    Some(folder)
}

pub fn keep(path: &Utf8Path, text: &str) {
    assert!(!path.exists(), "{path} exists, and a fixture is never written again");
    fs::write(path, text.trim_end().to_owned() + "\n").unwrap();
}

pub fn json_at(path: &Utf8Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn stores_in(home: &Utf8Path) -> Stores {
    Stores {
        journal: Arc::new(FileJournal::new(home.join("sessions"))),
        history: History::new(Arc::new(FileHistory::new(home.join("history")))),
    }
}

fn copy(from: &Utf8Path, to: &Utf8Path) {
    assert!(Command::new("cp").arg("-R").args([from, to]).status().unwrap().success());
}

fn home_of(version: &str) -> (Sandbox, Value) {
    let sandbox = Sandbox::unconfigured();
    copy(&fixture(version).join("home"), &sandbox.home);
    (sandbox, json_at(&fixture(version).join("home.json")))
}

#[tokio::test]
async fn a_version_1_home_opens_whole_and_goes_on() {
    let (sandbox, expected) = home_of("v1");
    read_whole(&stores_in(&sandbox.home), &expected).await;
    let made_by_request = NewSession::id_for(&"agent".parse().unwrap());
    assert!(expected.get(made_by_request.as_str()).is_some(), "a request id names another session");
}

#[tokio::test]
async fn a_version_2_home_opens_whole_and_goes_on() {
    for version in ["v2", "v2-whole"] {
        let (sandbox, expected) = home_of(version);
        read_whole(&stores_in(&sandbox.home), &expected).await;
    }
}

fn export_of_the_customer(sandbox: &Sandbox) -> String {
    let is_it = |session: &String| {
        let shown = sandbox.run(&["show", session, "--json"]).ok().last_json();
        shown["owner"].is_string() && shown["forked_from"].is_null()
    };
    let session = sandbox.sessions().into_iter().find(is_it).unwrap();
    sandbox.run(&["export", &session, "--format", "jsonl"]).ok().stdout
}

#[test]
fn a_version_1_export_is_imported_with_its_attachment() {
    let sandbox = Sandbox::unconfigured();
    sandbox.run(&["import", fixture("v2-whole/export.jsonl").as_str()]).ok();
    let rows = sandbox.snapshot()["messages"].take();
    let texts: Vec<&Value> = rows.as_array().unwrap().iter().map(|row| &row["text"]).collect();
    assert_eq!(texts, ["Count", "[1]", "Go on", "Gladly."]);
    assert!(export_of_the_customer(&sandbox).contains(&base64(b"plums")));
}

#[test]
fn the_program_shows_a_version_1_home_and_changes_none_of_it() {
    let (sandbox, expected) = home_of("v1");
    let before = sandbox.files();
    assert_eq!(sandbox.sessions().len(), expected.as_object().unwrap().len());
    for (session, expected) in expected.as_object().unwrap() {
        let shown = sandbox.run(&["show", session, "--json"]).ok().last_json();
        reading::assert_has_all_of(&shown, &expected["transcript"], session);
    }
    assert!(sandbox.files() == before);
}

#[tokio::test]
async fn a_home_written_today_reads_back_as_its_client_saw_it() {
    let sandbox = Sandbox::unconfigured();
    let stores = stores_in(&sandbox.home);
    let told = tell_all(&stores).await;
    let untouched = sandbox.root.join("untouched");
    copy(&sandbox.home, &untouched);
    let read = read_whole(&stores, &told).await;
    assert_has_every_kind(&sandbox, &read);
    if let Some(folder) = new_fixture() {
        keep(&folder.join("home.json"), &format!("{read:#}"));
        copy(&untouched, &folder.join("home"));
        keep(&folder.join("export.jsonl"), &export_of_the_customer(&sandbox));
    }
}

/// So that a fixture which is written from this home leaves nothing out.
fn assert_has_every_kind(sandbox: &Sandbox, read: &Value) {
    let (mut entries, mut events) = (BTreeSet::new(), BTreeSet::from(LIVE_ONLY));
    for (session, read) in read.as_object().unwrap() {
        for line in fs::read_to_string(sandbox.journal(session)).unwrap().lines() {
            let line: Value = serde_json::from_str(line).unwrap_or_default();
            let entry = line["record"]["entry"].as_object().into_iter().flatten();
            entries.extend(entry.map(|(kind, _)| kind.clone()));
            entries.extend(line["record"]["entry"].as_str().map(str::to_owned));
        }
        let replayed = read["events"].as_array().unwrap();
        events.extend(replayed.iter().map(|event| event["type"].as_str().unwrap()));
    }
    assert_eq!(Vec::from_iter(entries).join(" "), ENTRIES);
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let kinds = schema["$defs"]["Event"]["oneOf"].as_array().unwrap().iter();
    let kinds = kinds.map(|kind| kind["properties"]["type"]["const"].as_str().unwrap());
    assert_eq!(events, kinds.collect());
}
