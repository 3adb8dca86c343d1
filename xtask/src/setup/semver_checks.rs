//! Finds and installs cargo-semver-checks.

use camino::{Utf8Path, Utf8PathBuf};

use super::{cache_folder, with_retries};
use crate::error::{Context, Error, Result};
use crate::process;
use crate::workspace::{Scratch, Workspace};

const PROGRAM: &str = "cargo-semver-checks";
/// It must read the rustdoc JSON of the workspace's `rust-version`.
const VERSION: &str = "0.51.0";

/// The pinned version from the cache, or else the one on the `PATH`.
pub fn locate() -> Result<Utf8PathBuf> {
    let missing =
        || Error::Unavailable(format!("no {PROGRAM}; run `cargo xtask setup semver-checks`"));
    installed().or_else(|| process::find_program(PROGRAM)).ok_or_else(missing)
}

/// Builds the pinned version into the cache, unless it is there.
pub fn install(workspace: &Workspace) -> Result {
    if installed().is_some() {
        return Ok(());
    }
    let cache = cache_folder().context("neither XDG_CACHE_HOME nor HOME is set")?;
    let build = Scratch::inside(&workspace.target)?;
    // Optimising it would take far longer than it would save.
    let mut install = workspace.cargo(&format!("install --locked --debug {PROGRAM}@{VERSION}"));
    install.arg("--root").arg(prefix(&cache)).arg("--target-dir").arg(&build.path);
    install.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    with_retries(|| process::run(&mut install))
}

fn installed() -> Option<Utf8PathBuf> {
    Some(prefix(&cache_folder()?).join("bin").join(PROGRAM)).filter(|program| program.is_file())
}

fn prefix(cache: &Utf8Path) -> Utf8PathBuf {
    cache.join(format!("{PROGRAM}-{VERSION}"))
}
