//! Asks cargo and rustdoc what one version of the sources holds.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use super::{INTERNAL, PUBLIC};
use crate::commit::Unpacked;
use crate::error::{Context, Result};
use crate::process;
use crate::workspace::Workspace;

/// JSON is unstable. Set for all of cargo, this variable would also rebuild the dependencies.
const RUSTDOC: &str = "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n";
const FLAGS: &str = "-Zunstable-options --output-format=json --document-private-items \
                     --document-hidden-items --cap-lints=allow";

/// Which files to read. All build in the workspace's target folder, and share its dependencies.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Checkout,
    Commit(&'a Unpacked),
}

/// The rustdoc JSON of each public and internal crate, with all features.
pub fn document(workspace: &Workspace, source: Source<'_>) -> Result<Vec<Value>> {
    let rustdoc = workspace.target.join("json-rustdoc");
    fs::create_dir_all(&workspace.target)
        .and_then(|()| fs::write(&rustdoc, RUSTDOC))
        .and_then(|()| fs::set_permissions(&rustdoc, Permissions::from_mode(0o755)))
        .context(format!("cannot write {rustdoc}"))?;

    // Cargo looks only for HTML, and could take that as a reason to write no JSON.
    process::run(&mut cargo(workspace, source, "clean --doc --quiet"))?;
    let mut doc =
        cargo(workspace, source, "doc --workspace --lib --all-features --no-deps --locked");
    doc.env("RUSTDOC", rustdoc).env("RUSTDOCFLAGS", FLAGS).env_remove("CARGO_ENCODED_RUSTDOCFLAGS");
    process::run(doc.arg("--quiet"))?;

    let read = |name: &&str| {
        let file = workspace.target.join(format!("doc/{name}.json"));
        let text = fs::read_to_string(&file).context(format!("cannot read {file}"))?;
        serde_json::from_str(&text).context(format!("cannot parse {file}"))
    };
    PUBLIC.iter().chain(&INTERNAL).map(read).collect()
}

/// A line for each cargo feature of a public crate, and for each other feature that it turns on.
pub fn features(workspace: &Workspace, source: Source<'_>) -> Result<BTreeSet<String>> {
    let json =
        process::read(&mut cargo(workspace, source, "metadata --format-version=1 --no-deps"))?;
    let metadata: Value = serde_json::from_str(&json).context("cannot parse `cargo metadata`")?;
    let mut lines = BTreeSet::new();
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let name = package["name"].as_str().unwrap_or_default();
        if !PUBLIC.contains(&name.replace('-', "_").as_str()) {
            continue;
        }
        let features =
            package["features"].as_object().context(format!("{name} has no features"))?;
        for (feature, enabled) in features {
            lines.insert(format!("feature {name}/{feature}"));
            let enabled = enabled.as_array().into_iter().flatten().filter_map(Value::as_str);
            for other in enabled.filter(|other| features.contains_key(*other)) {
                lines.insert(format!("feature {name}/{feature}, which turns on {other}"));
            }
        }
    }
    Ok(lines)
}

fn cargo(workspace: &Workspace, source: Source<'_>, words: &str) -> Command {
    let mut cargo = match source {
        Source::Checkout => workspace.cargo(words),
        Source::Commit(files) => files.cargo(workspace, words),
    };
    cargo.env("CARGO_TARGET_DIR", &workspace.target);
    cargo
}
