//! Faults and breaks, planted in a small workspace of the same shape and read by the real rustdoc.

use super::*;
use crate::commit::Unpacked;
use crate::{process, skips};

const DOMAIN: &str = "#![doc(hidden)]
    pub mod machine { pub struct Machine { pub step: u8 } }
    pub use client::{Cause, Receipt, State};
    mod client {
        /// Text.
        #[derive(Clone)] pub struct Cause(String);
        /// Text.
        #[non_exhaustive] pub struct Receipt { /** Text. */ pub count: u64 }
        impl Receipt { /** Text. */ pub fn state(&self, early: bool) -> State { State::Sent } }
        impl From<u64> for Receipt { fn from(count: u64) -> Self { Self { count } } }
        /// Text.
        #[non_exhaustive] pub enum State { /** Text. */ Sent }
    }";
const ADAPTERS: &str = "#![doc(hidden)]
    /// Text.
    pub mod demo { /** Text. */ pub fn open() {} }";
const PORTS: &str = "//! Text.
    pub use turnkeep_domain::Cause;
    /// Text.
    pub trait Store { /** Text. */ fn read(&self) -> Cause; }";
const APP: &str = "//! Text.
    pub use turnkeep_adapters::demo;
    pub use turnkeep_domain::{Receipt, State};
    pub use turnkeep_ports as ports;";

/// Changes the text of the crate in a folder, or with `Cargo.toml` that of every manifest.
type Edit<'a> = (&'a str, &'a str, &'a str);

#[test]
fn each_fault_of_a_reexported_item_is_named() {
    let found = failure(
        api(&[
            ("domain", "/** Text. */ pub count", "pub count"),
            ("domain", "#[non_exhaustive] pub enum", "pub enum"),
            ("domain", "#[non_exhaustive] pub struct", "pub struct"),
            ("domain", "/** Text. */ Sent", "/** Text. */ Sent, /** Text. */ Lost {}"),
            ("domain", "early: bool", "_: crate::machine::Machine"),
            ("adapters", "open()", "open(_: library::Client)"),
            ("ports", "pub use", "use"),
        ])
        .is_fit(),
    );
    let wanted = "the public API is not fit to be kept:
  turnkeep::Receipt: it needs #[non_exhaustive]
  turnkeep::Receipt::count: it has no documentation
  turnkeep::Receipt::state: turnkeep_domain::machine::Machine cannot be named through turnkeep
  turnkeep::State: it needs #[non_exhaustive]
  turnkeep::State::Lost: it needs #[non_exhaustive]
  turnkeep::demo::open: library::Client is from a library that is no part of the API
  turnkeep::ports::Store::read: turnkeep_domain::client::Cause cannot be named through turnkeep
  turnkeep_ports::Store::read: turnkeep_domain::client::Cause cannot be named through turnkeep_ports";
    assert_eq!(found, wanted);
}

#[test]
fn each_break_of_a_reexported_item_is_named() {
    let new = api(&[
        ("domain", "pub count: u64", "pub count: u128"),
        (
            "domain",
            "From<u64> for Receipt { fn from(count: u64)",
            "From<u128> for Receipt { fn from(count: u128)",
        ),
        ("domain", "early: bool", "early: u8"),
        ("domain", "#[derive(Clone)]", ""),
        ("adapters", "pub fn", "#[doc(hidden)] pub fn"),
        ("app", "{Receipt, State}", "Receipt"),
        ("Cargo.toml", r#"all = ["one"]"#, "all = []"),
    ]);
    let wanted = "these are gone, or have another signature:
  feature turnkeep-ports/all, which turns on one
  feature turnkeep-testkit/all, which turns on one
  feature turnkeep/all, which turns on one
  turnkeep::Receipt: impl From
  turnkeep::Receipt::count
  turnkeep::Receipt::state
  turnkeep::State
  turnkeep::State::Sent
  turnkeep::demo::open
  turnkeep::ports::Cause: impl Clone
  turnkeep_ports::Cause: impl Clone";
    assert_eq!(failure(new.keeps(&api(&[]))), wanted);
}

#[test]
fn additions_and_changes_within_the_internal_crates_break_nothing() {
    let new = api(HARMLESS);
    new.keeps(&api(&[])).unwrap();
    new.is_fit().unwrap();
}

#[test]
fn a_copy_that_shares_the_target_folder_is_not_taken_for_the_checkout() {
    // Were the copy's `domain` taken for the checkout's, the checkout's `app` would not compile.
    let renamed = [("domain", "Receipt", "Slip"), ("app", "Receipt", "Slip")];
    let (checkout, copy) = (write(&[]), write(&renamed));
    let workspace = workspace(&checkout);
    let old = Api::of(&workspace, Source::Commit(&Unpacked(copy))).unwrap();
    let new = Api::of(&workspace, Source::Checkout).unwrap();
    assert!(failure(new.keeps(&old)).contains("turnkeep::Slip\n"));
}

#[test]
fn semver_checks_sees_through_reexports_whatever_the_version() {
    let tool = match semver_checks::locate() {
        Ok(tool) => tool,
        Err(why) => return skips::log(&format!("the test of cargo-semver-checks: {why}")),
    };
    let old = api(&[]);
    let passes = |edits| api(edits).passes_semver_checks(&old, &tool).is_ok();
    assert!(passes(HARMLESS));
    assert!(!passes(&[("domain", "Cause(String)", "Cause(std::rc::Rc<str>)")]));
    assert!(!passes(&[("app", "{Receipt, State}", "Receipt")]));
    assert!(!passes(&[
        ("ports", "Cause; }", "Cause; fn more(); }"),
        ("Cargo.toml", "0.1.0", "2.0.0")
    ]));
}

const HARMLESS: &[Edit<'static>] = &[
    ("domain", "pub step: u8", "pub phase: String"),
    ("domain", "client", "elsewhere"),
    ("domain", "early", "renamed"),
    ("domain", "/** Text. */ Sent", "/** Text. */ Sent, /** Text. */ Lost"),
    ("ports", "Cause; }", "Cause; /** Text. */ fn sync(&self) {} }"),
];

fn api(edits: &[Edit<'_>]) -> Api {
    Api::of(&workspace(&write(edits)), Source::Checkout).unwrap()
}

fn failure(result: Result) -> String {
    result.unwrap_err().to_string()
}

fn workspace(folder: &Scratch) -> Workspace {
    Workspace { root: folder.path.clone(), target: folder.path.join("target"), packages: vec![] }
}

fn write(edits: &[Edit<'_>]) -> Scratch {
    let crates: [(&str, &str, &str, &[usize]); 6] = [
        ("library", "library", "pub struct Client;", &[]),
        ("domain", "turnkeep-domain", DOMAIN, &[]),
        ("adapters", "turnkeep-adapters", ADAPTERS, &[0]),
        ("ports", "turnkeep-ports", PORTS, &[1]),
        ("testkit", "turnkeep-testkit", "//! Text.", &[]),
        ("app", "turnkeep", APP, &[1, 2, 3]),
    ];
    let edited = |name: &str, text: &str| {
        edits.iter().filter(|edit| edit.0 == name).fold(text.to_owned(), |text, (_, from, to)| {
            assert!(text.contains(from), "{name} has no {from}");
            text.replace(from, to)
        })
    };
    let scratch = Scratch::new().unwrap();
    for (folder, name, source, needs) in crates {
        let mut manifest = format!(
            "package = {{ name = {name:?}, version = \"0.1.0\", edition = \"2024\" }}
            lints.rust.warnings = \"allow\"
            features = {{ one = [], all = [\"one\"] }}\n"
        );
        for (folder, name, ..) in needs.iter().map(|&number| crates[number]) {
            manifest += &format!("dependencies.{name}.path = \"../{folder}\"\n");
        }
        let root = scratch.path.join(folder);
        fs::create_dir_all(root.join("src")).unwrap();
        fs::write(root.join("Cargo.toml"), edited("Cargo.toml", &manifest)).unwrap();
        fs::write(root.join("src/lib.rs"), edited(folder, source)).unwrap();
    }
    let manifest = r#"workspace = { resolver = "3", members = ["app", "testkit"] }"#;
    fs::write(scratch.path.join("Cargo.toml"), manifest).unwrap();
    process::run(&mut workspace(&scratch).cargo("generate-lockfile --offline --quiet")).unwrap();
    scratch
}
