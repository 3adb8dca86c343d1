//! Checks the public API: that it is fit to be kept, and that it keeps what a commit had.

mod link;
mod rules;
mod rustdoc;
mod surface;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use camino::Utf8Path;
use serde_json::Value;

use self::rustdoc::Source;
use self::surface::Surface;
use crate::commit::Commit;
use crate::error::{Context, Result, ensure};
use crate::setup::semver_checks;
use crate::workspace::{Scratch, Workspace};

/// The crates that embedders depend on.
const PUBLIC: [&str; 3] = ["turnkeep", "turnkeep_ports", "turnkeep_testkit"];
/// The crates of which only the re-exported items count.
const INTERNAL: [&str; 2] = ["turnkeep_adapters", "turnkeep_domain"];

/// Fails if the working files take away or change anything that was public at `commit`.
pub fn run(workspace: &Workspace, commit: &str) -> Result {
    let earlier = Commit::find(workspace, commit)?.unpack(workspace)?;
    let old = Api::of(workspace, Source::Commit(&earlier)).context(commit)?;
    let new = Api::of(workspace, Source::Checkout)?;

    // One run reports all that is wrong, and a missing tool excuses nothing else.
    let tool = semver_checks::locate();
    let semver = tool.as_ref().map_or(Ok(()), |tool| new.passes_semver_checks(&old, tool));
    let results = [semver, new.keeps(&old), new.is_fit()];
    let failures: Vec<String> =
        results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())).collect();
    ensure(failures.is_empty(), failures.join("\n"))?;
    tool?;
    println!("the public API of {commit} is kept");
    Ok(())
}

/// Fails if a public item is undocumented, cannot grow, or shows a type that it must not.
pub fn check_surface(workspace: &Workspace) -> Result {
    Api::of(workspace, Source::Checkout)?.is_fit()
}

/// One version of the public API.
struct Api {
    /// The rustdoc JSON of all its crates, linked into one.
    docs: Value,
    features: BTreeSet<String>,
}

impl Api {
    fn of(workspace: &Workspace, source: Source<'_>) -> Result<Self> {
        let docs = link::link(rustdoc::document(workspace, source)?)?;
        Ok(Self { docs, features: rustdoc::features(workspace, source)? })
    }

    fn is_fit(&self) -> Result {
        let surface = Surface::of(&self.docs);
        all_clear("the public API is not fit to be kept", rules::violations(&surface))?;
        println!("all {} public paths follow the rules", surface.entries.len());
        Ok(())
    }

    /// Covers what cargo-semver-checks leaves out: types, trait impls and cargo features.
    fn keeps(&self, old: &Self) -> Result {
        let (had, has) = (Surface::of(&old.docs).shapes(), Surface::of(&self.docs).shapes());
        let items = had.difference(&has).map(|(path, _)| path);
        let lost = items.chain(old.features.difference(&self.features));
        all_clear("these are gone, or have another signature", lost.cloned().collect())
    }

    fn passes_semver_checks(&self, old: &Self, tool: &Utf8Path) -> Result {
        let scratch = Scratch::new()?;
        // Naming the type of release keeps a new version number from excusing a break.
        let mut check = Command::new(tool);
        check.args(["semver-checks", "--release-type=minor"]);
        for (side, api) in [("baseline", old), ("current", self)] {
            let file = scratch.path.join(format!("{side}.json"));
            fs::write(&file, api.docs.to_string()).context(format!("cannot write {file}"))?;
            check.arg(format!("--{side}-rustdoc={file}"));
        }
        let status = check.status().context("cannot start cargo-semver-checks")?;
        ensure(status.success(), format!("cargo-semver-checks ended with {status}"))
    }
}

fn all_clear(heading: &str, lines: BTreeSet<String>) -> Result {
    let list: String = lines.iter().map(|line| format!("\n  {line}")).collect();
    ensure(lines.is_empty(), format!("{heading}:{list}"))
}
