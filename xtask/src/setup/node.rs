//! Finds or installs a Node.js that is new enough for current packages.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::npm::Install;
use super::{cache_or_unavailable, conda};
use crate::error::{Context, Result};
use crate::process;
use crate::workspace::Workspace;

const MAJOR_VERSION: u32 = 22;

/// A `node_modules` under `target/NAME` with these packages, and in its `.bin` a `node` to run them.
pub fn install_with_node(
    workspace: &Workspace,
    name: &str,
    packages: &[&str],
) -> Result<Utf8PathBuf> {
    let mut versions = DefaultHasher::new();
    packages.hash(&mut versions);
    with_node(&Install {
        packages: &packages.iter().map(|&package| package.to_owned()).collect::<Vec<String>>(),
        parent: workspace.target.join(name),
        version: &format!("{:016x}", versions.finish()),
        witness: ".package-lock.json",
        check: |_| Ok(()),
    })
}

pub(super) fn with_node(install: &Install<'_>) -> Result<Utf8PathBuf> {
    let (node, modules) = (recent_node()?, install.modules()?);
    let link = modules.join(".bin/node");
    if link.is_symlink() {
        fs::remove_file(&link).context(format!("cannot replace {link}"))?;
    }
    let made = fs::create_dir_all(modules.join(".bin")).and_then(|()| symlink(node, &link));
    made.context(format!("cannot create {link}")).map(|()| modules)
}

/// The `node` on the `PATH`, or else conda-forge's, which is installed into the cache.
fn recent_node() -> Result<Utf8PathBuf> {
    if let Some(node) = process::find_program("node").filter(|node| is_recent(node)) {
        return Ok(node);
    }
    let prefix = cache_or_unavailable()?.join(format!("nodejs-{MAJOR_VERSION}"));
    let node = prefix.join("bin/node");
    if !is_recent(&node) {
        conda::install(&prefix, &[&format!("nodejs={MAJOR_VERSION}")])?;
    }
    Ok(node)
}

fn is_recent(node: &Utf8Path) -> bool {
    let major = || {
        let version = process::capture(Command::new(node).arg("--version")).ok()?.stdout;
        version.strip_prefix('v')?.split('.').next()?.parse::<u32>().ok()
    };
    major().is_some_and(|major| major >= MAJOR_VERSION)
}
