//! What each folder of `app/src` may import, and what it must never know.

use super::files::SourceFile;
use super::paths::Mention;

struct Folder {
    name: &'static str,
    /// The other folders that it may import.
    imports: &'static [&'static str],
    /// What it must not know, and the paths that would show that it does.
    never: &'static [(&'static str, &'static [&'static str])],
}

const PRINTING: &[&str] =
    &["print", "println", "eprint", "eprintln", "io::stdout", "io::stderr", "crossterm"];
const EXIT_STATUSES: &[&str] = &["ExitCode", "process::exit"];
const TRANSPORTS: &[&str] =
    &["axum", "hyper", "tokio_tungstenite", "std::net", "tokio::net", "io::stdin", "io::stdout"];
const IO: &[&str] = &["tokio", "std::fs", "std::io", "std::process"];
const STORES: &[&str] = &["turnkeep_ports::journal", "turnkeep_ports::history"];

const FOLDERS: &[Folder] = &[
    Folder {
        name: "cli",
        imports: &[
            "client", "gateway", "compose", "config", "service", "protocol", "host", "agent",
            "tools", "history",
        ],
        never: &[],
    },
    Folder { name: "client", imports: &["service", "protocol"], never: &[("printing", PRINTING)] },
    Folder { name: "gateway", imports: &["service", "protocol"], never: &[] },
    Folder {
        name: "compose",
        imports: &["adapters", "config", "host", "agent", "tools", "history"],
        never: &[("arguments", &["clap"]), ("exit statuses", EXIT_STATUSES)],
    },
    Folder {
        name: "config",
        imports: &["history"],
        never: &[("arguments", &["clap"]), ("exit statuses", EXIT_STATUSES)],
    },
    Folder {
        name: "service",
        imports: &["protocol", "host", "history"],
        never: &[("a transport", TRANSPORTS)],
    },
    Folder { name: "protocol", imports: &[], never: &[("I/O", IO), ("a transport", TRANSPORTS)] },
    Folder {
        name: "host",
        imports: &["tools", "history"],
        never: &[("configuration", &["clap", "toml"]), ("a transport", TRANSPORTS)],
    },
    Folder { name: "agent", imports: &[], never: &[("a store", STORES)] },
    Folder { name: "tools", imports: &["history"], never: &[("the machine", &["Machine"])] },
    Folder {
        name: "history",
        imports: &[],
        never: &[("a session's state", &["turnkeep_domain::machine", "turnkeep_ports::journal"])],
    },
    // Only re-exports.
    Folder { name: "adapters", imports: &[], never: &[] },
];

/// One line for each path in `source` that its folder may not name.
pub fn violations(source: &SourceFile) -> Vec<String> {
    // The crate's root declares them all.
    let Some(name) = source.module.first() else { return Vec::new() };
    let Some(folder) = find(name) else {
        return vec![format!("{}: `{name}` has no place in {}", source.path, file!())];
    };
    let describe =
        |mention| Some(format!("{}: {}", source.cite(mention), folder.objection(mention)?));
    source.mentions.iter().filter_map(describe).collect()
}

fn find(name: &str) -> Option<&'static Folder> {
    FOLDERS.iter().find(|folder| folder.name == name)
}

impl Folder {
    fn objection(&self, mention: &Mention) -> Option<String> {
        let name = self.name;
        match mention.within_crate().first() {
            Some(other) if *other == name || self.imports.contains(other) => {
                let (what, _) = self.never.iter().find(|(_, paths)| names_any(mention, paths))?;
                Some(format!("{name} must not know {what}"))
            }
            Some(other) if find(other).is_some() => Some(format!("{name} must not import {other}")),
            // As in `pub(crate)`.
            None if mention.alias.is_none() => None,
            _ => Some("this hides which folder is imported; name the folder".into()),
        }
    }
}

fn names_any(mention: &Mention, paths: &[&str]) -> bool {
    paths.iter().any(|path| {
        let wanted: Vec<&str> = path.split("::").collect();
        mention.segments.windows(wanted.len()).any(|part| part == wanted)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::files::crate_of;

    fn check(folder: &str, text: &str) -> Vec<String> {
        let root = "pub use host::Host; pub use agent::*; pub use turnkeep_ports as ports;
                    pub use turnkeep_domain::ids::RowId; pub type Alias = Host;";
        let sources = crate_of(&[
            (&format!("app/src/{folder}/a.rs"), text),
            ("app/src/host/mod.rs", ""),
            ("app/src/lib.rs", root),
        ]);
        violations(&sources[0])
    }

    #[track_caller]
    fn assert_refused(folder: &str, text: &str, reason: &str) {
        let found = check(folder, text);
        assert!(found.len() == 1 && found[0].contains(reason), "{folder}: {text}\n{found:#?}");
    }

    #[test]
    fn nothing_imports_the_cli() {
        for folder in FOLDERS.iter().filter(|folder| folder.name != "cli") {
            assert_refused(folder.name, "use crate::cli::Args;", "must not import cli");
        }
    }

    #[test]
    fn imports_run_from_clients_towards_the_host() {
        for (outer, inner) in [
            ("client", "service"),
            ("gateway", "service"),
            ("service", "protocol"),
            ("service", "host"),
            ("compose", "config"),
            ("compose", "host"),
            ("host", "history"),
            ("host", "tools"),
        ] {
            assert_eq!(check(outer, &format!("use crate::{inner}::A;")), [""; 0]);
            assert_refused(inner, &format!("use crate::{outer}::A;"), "must not import");
        }
    }

    #[test]
    fn each_folder_is_kept_from_what_it_must_never_know() {
        for (folder, text, reason) in [
            ("client", "fn f() { println!(); }", "printing"),
            ("client", "use std::io::{self, stderr};", "printing"),
            ("gateway", "use crate::Host;", "import host"),
            ("gateway", "use crate::history::History;", "import history"),
            ("compose", "use clap::Parser;", "arguments"),
            ("config", "#[derive(clap::Args)] struct A;", "arguments"),
            ("config", "use std::process::ExitCode;", "exit statuses"),
            ("config", "use super::super::Host;", "import host"),
            ("service", "use axum::extract::ws;", "a transport"),
            ("protocol", "use tokio::sync::mpsc;", "I/O"),
            ("protocol", "use std::net::TcpStream;", "a transport"),
            ("host", "use crate::config::Profile;", "import config"),
            ("host", "use toml::Value;", "configuration"),
            ("host", "use axum::Json;", "a transport"),
            ("agent", "use crate::ports::journal::JournalStore;", "a store"),
            ("agent", "use crate::history::History;", "import history"),
            ("tools", "use turnkeep_domain::machine::Machine;", "the machine"),
            ("tools", "use crate::host::Host;", "import host"),
            ("history", "use turnkeep_domain::machine::Effect;", "a session's state"),
        ] {
            assert_refused(folder, text, reason);
            assert_eq!(check("cli", text), [""; 0]);
        }
    }

    #[test]
    fn every_folder_may_name_itself_and_the_types_of_the_domain() {
        for Folder { name, .. } in FOLDERS {
            let text = format!("use crate::{{RowId, {name}::B}}; pub(crate) use super::b::*;");
            assert_eq!(check(name, &text), [""; 0]);
        }
    }

    #[test]
    fn a_path_that_cannot_be_followed_is_refused() {
        for text in ["use crate::*;", "use crate as app;", "use crate::Alias;", "use crate::Loop;"]
        {
            assert_refused("cli", text, "hides which folder");
        }
    }

    #[test]
    fn a_new_folder_needs_a_place() {
        assert_refused("extra", "", "has no place");
    }
}
