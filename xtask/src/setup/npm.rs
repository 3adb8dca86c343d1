//! Installs packages from npm, with their scripts switched off.

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::with_retries;
use crate::error::{Context, Error, Result};
use crate::process;
use crate::workspace::Scratch;

/// Packages that are installed together, into `parent/version`.
pub struct Install<'a> {
    /// Each as `NAME@VERSION`.
    pub packages: &'a [String],
    pub parent: Utf8PathBuf,
    pub version: &'a str,
    /// A file in `node_modules` that shows the install to be there.
    pub witness: &'a str,
    /// Given a new `node_modules`, says whether it is whole.
    pub check: fn(&Utf8Path) -> Result,
}

impl Install<'_> {
    /// Its `node_modules`, which is installed unless it is there already.
    pub fn modules(&self) -> Result<Utf8PathBuf> {
        let find = |name: &str| {
            process::find_program(name).ok_or_else(|| {
                Error::Unavailable(format!("no `{name}` on the PATH; install Node.js and npm"))
            })
        };
        find("node")?;
        let folder = self.parent.join(self.version);
        let modules = folder.join("node_modules");
        if !modules.join(self.witness).exists() {
            let npm = find("npm")?;
            println!("installing {} into {folder}", self.packages.join(" and "));
            with_retries(|| self.install(&npm, &folder))
                .map_err(|error| Error::Unavailable(format!("the install failed: {error}")))?;
        }
        Ok(modules)
    }

    /// Works in a draft folder, so that an interrupted install is not taken for a whole one.
    fn install(&self, npm: &Utf8Path, folder: &Utf8Path) -> Result {
        let draft = Scratch::inside(&self.parent)?;
        process::run(
            Command::new(npm)
                .args(["install", "--prefix", draft.path.as_str(), "--ignore-scripts"])
                .args(["--include=optional", "--fetch-retries=0", "--loglevel=error"])
                .args(["--no-audit", "--no-fund", "--no-update-notifier"])
                .args(self.packages),
        )?;
        (self.check)(&draft.path.join("node_modules"))?;
        if folder.exists() {
            fs::remove_dir_all(folder).context(format!("cannot clear {folder}"))?;
        }
        fs::rename(&draft.path, folder).context(format!("cannot create {folder}"))
    }
}
