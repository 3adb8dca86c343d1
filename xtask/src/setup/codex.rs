//! Installs Codex from npm.

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::with_retries;
use crate::error::{Context, Error, Result, ensure};
use crate::process;
use crate::workspace::{Scratch, Workspace};

const PACKAGE: &str = "@openai/codex";

/// The launcher that npm puts on a user's `PATH`.
const PROGRAM: &str = "node_modules/.bin/codex";

/// The `codex` program of exactly `version`, installed under `target/` unless it is there already.
pub fn install_codex(workspace: &Workspace, version: &str) -> Result<Utf8PathBuf> {
    let find = |name: &str| {
        process::find_program(name).ok_or_else(|| {
            Error::Unavailable(format!("no `{name}` on the PATH; install Node.js and npm"))
        })
    };
    // The launcher is a Node.js script.
    find("node")?;
    let parent = workspace.target.join("codex");
    let folder = parent.join(version);
    if !folder.join(PROGRAM).exists() {
        let npm = find("npm")?;
        println!("installing {PACKAGE} {version} into {folder}");
        with_retries(|| install(&npm, version, &parent, &folder))
            .map_err(|error| Error::Unavailable(format!("the install failed: {error}")))?;
    }
    Ok(folder.join(PROGRAM))
}

/// Works in a draft folder, so that an interrupted install is not taken for a whole one.
fn install(npm: &Utf8Path, version: &str, parent: &Utf8Path, folder: &Utf8Path) -> Result {
    let draft = Scratch::inside(parent)?;
    process::run(
        Command::new(npm)
            .args(["install", "--prefix", draft.path.as_str(), "--ignore-scripts"])
            .args(["--include=optional", "--fetch-retries=0", "--loglevel=error"])
            .args(["--no-audit", "--no-fund", "--no-update-notifier"])
            .arg(format!("{PACKAGE}@{version}")),
    )?;
    // The binary is in an optional package, and npm succeeds when it cannot get one of those.
    let scope = draft.path.join("node_modules/@openai");
    let mut packages = scope.read_dir_utf8().context(format!("cannot read {scope}"))?.flatten();
    let has_binary = packages.any(|package| package.file_name().starts_with("codex-"));
    ensure(has_binary, "npm installed no Codex binary for this platform")?;
    if folder.exists() {
        fs::remove_dir_all(folder).context(format!("cannot clear {folder}"))?;
    }
    fs::rename(&draft.path, folder).context(format!("cannot create {folder}"))
}
