//! Which names each crate's source must not use. The rules cover its unit tests too.

use camino::Utf8Path;

use super::files::SourceFile;
use super::paths::Mention;

const IMPURE_CRATES: &[&str] = &["fastrand", "getrandom", "rand", "tokio", "tracing"];
const IMPURE_STD_MODULES: &[&str] = &["env", "fs", "net", "os", "process", "thread"];
const IMPURE_ITEMS: &[&str] = &["Instant", "RandomState", "SystemTime", "UNIX_EPOCH"];

/// One line for each forbidden path in `source`. `adapters` are the cargo features of that crate.
pub fn violations(source: &SourceFile, adapters: &[String]) -> Vec<String> {
    let file = &source.path;
    let broken_rule = |mention: &Mention| match file.iter().next() {
        Some("domain") if is_impure(mention) => {
            Some("domain knows no runtime, log, file, socket, process, clock or randomness")
        }
        Some("adapters") if names_another_adapter(mention, adapters) => {
            Some("an adapter is named only inside itself; move what others need to `shared`")
        }
        Some("app") if names_an_adapter(mention) && !composes(file) => {
            Some("in app, only compose and the re-exports in adapters.rs name an adapter")
        }
        _ => None,
    };
    let describe = |mention| Some(format!("{}: {}", source.cite(mention), broken_rule(mention)?));
    source.mentions.iter().filter_map(describe).collect()
}

fn is_impure(mention: &Mention) -> bool {
    let path: Vec<&str> = mention.segments.iter().map(String::as_str).collect();
    let impure_start = match path[..] {
        // A glob or a new name for `std` would hide what is used through it.
        ["std"] | ["std", "*" | "self"] => true,
        // A generator with a seed gives the same numbers each time.
        ["fastrand", "Rng"] | ["fastrand", "Rng", "with_seed"] => false,
        ["std", module, ..] => IMPURE_STD_MODULES.contains(&module),
        [library, _, ..] => IMPURE_CRATES.contains(&library),
        _ => false,
    };
    impure_start || path.iter().any(|segment| IMPURE_ITEMS.contains(segment))
}

fn names_another_adapter(mention: &Mention, adapters: &[String]) -> bool {
    // The crate's root declares them all.
    let Some(own) = mention.module.first() else { return false };
    mention.within_crate().first().is_some_and(|named| {
        let is_adapter = adapters.iter().any(|feature| feature.replace('-', "_") == *named);
        named != own && (is_adapter || *named == "*")
    })
}

fn names_an_adapter(mention: &Mention) -> bool {
    let path: Vec<&str> = mention.segments.iter().map(String::as_str).collect();
    match path[..] {
        ["turnkeep_adapters", ..] | ["turnkeep", "adapters", ..] | ["adapters", _, ..] => true,
        ["crate" | "self" | "super", _, ..] => mention.within_crate().starts_with(&["adapters"]),
        _ => false,
    }
}

fn composes(file: &Utf8Path) -> bool {
    ["app/src/adapters.rs", "app/src/compose.rs", "app/src/compose"]
        .iter()
        .any(|allowed| file.starts_with(allowed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_violations(file: &str, count: usize, sources: &[&str]) {
        let adapters = ["fs", "openai", "openai-responses"].map(String::from);
        for source in sources {
            let found = violations(&SourceFile::parse(file.into(), source).unwrap(), &adapters);
            assert_eq!(found.len(), count, "{file}: {source}\n{found:#?}");
        }
    }

    #[test]
    fn domain_may_not_reach_the_outside_world() {
        let sources = [
            "use std::fs;",
            "use ::std::net::TcpStream;",
            "use std::{fmt, process::Command};",
            "use std::{fmt::{self, Debug}, {env as settings}};",
            "use {serde::Serialize, std::{\n    thread,\n}};",
            "use std::*;",
            "use std::{fmt, *};",
            "use std as library;",
            "use std::time::{Duration, Instant};",
            "fn f() { time::SystemTime::now(); }",
            "fn f() { format!(\"{:?}\", std::env::args()); }",
            "fn f() { tracing::info!(\"x\"); }",
            "#[tokio::test] async fn f() {}",
            "fn f() -> u8 { rand::random::<u8>() }",
            "use std::hash::RandomState;",
            "fn f() { fastrand::Rng::new(); }",
            "\u{feff}use std::fs;\r\n",
        ];
        assert_violations("domain/src/a.rs", 1, &sources);
    }

    #[test]
    fn domain_may_use_pure_code_and_talk_about_the_rest() {
        let sources = [
            "use std::{fmt, time::Duration, fmt::Write as fs};",
            "// std::fs\n/* tokio::spawn /* Instant */ */\n/// SystemTime\nfn f() {}",
            "const A: &str = r#\"std::env \" std::fs\"#; const B: char = '\"';",
            "fn f<'a>(env: &'a str, tracing: bool) { crate::process::run(env) }",
        ];
        assert_violations("domain/src/a.rs", 0, &sources);
    }

    #[test]
    fn an_adapter_may_not_name_another() {
        let sources = [
            "use crate::fs::Store;",
            "use crate::{shared, fs::Store};",
            "use crate::openai_responses;",
            "use super::super::fs;",
            "use crate::*;",
            "mod tests { use super::super::super::fs; }",
        ];
        assert_violations("adapters/src/openai/wire.rs", 1, &sources);
        assert_violations("adapters/src/openai/mod.rs", 1, &["use super::fs;"]);
    }

    #[test]
    fn an_adapter_may_name_itself_and_shared_plumbing() {
        let sources = [
            "use crate::{openai::Wire, shared::http};",
            "use std::fs; fn f() { fs::read(\"a\"); }",
            "mod tests { use super::*; use super::fs; }",
        ];
        assert_violations("adapters/src/openai/mod.rs", 0, &sources);
        assert_violations("adapters/src/lib.rs", 0, &["pub mod fs; pub use crate::openai::A;"]);
    }

    #[test]
    fn shared_plumbing_may_not_name_an_adapter() {
        let sources = ["use crate::openai::Wire;", "use super::super::super::fs;"];
        assert_violations("adapters/src/shared/http/client.rs", 1, &sources);
    }

    #[test]
    fn in_app_only_composition_names_adapters() {
        let sources = [
            "use turnkeep_adapters::fs;",
            "use crate::adapters::fs;",
            "use crate::{host, adapters};",
            "use super::adapters;",
            "fn f() { turnkeep::adapters::fs::open(); }",
            "pub use adapters::fs::Store;",
        ];
        for file in ["app/src/host.rs", "app/src/lib.rs", "app/src/composer.rs"] {
            assert_violations(file, 1, &sources);
        }
        for file in ["app/src/compose.rs", "app/src/compose/model.rs", "app/src/adapters.rs"] {
            assert_violations(file, 0, &sources);
        }
    }

    #[test]
    fn app_may_declare_and_document_its_adapters() {
        assert_violations("app/src/lib.rs", 0, &["/// [`crate::adapters::fs`]\npub mod adapters;"]);
    }
}
