//! Installs Codex from npm.

use camino::{Utf8Path, Utf8PathBuf};

use super::npm::Install;
use crate::error::{Context, Result, ensure};
use crate::workspace::Workspace;

/// The launcher that npm puts on a user's `PATH`.
const PROGRAM: &str = ".bin/codex";

/// The `codex` program of exactly `version`, installed under `target/` unless it is there already.
pub fn install_codex(workspace: &Workspace, version: &str) -> Result<Utf8PathBuf> {
    let install = Install {
        packages: &[format!("@openai/codex@{version}")],
        parent: workspace.target.join("codex"),
        version,
        witness: PROGRAM,
        check: has_binary,
    };
    Ok(install.modules()?.join(PROGRAM))
}

/// The binary is in an optional package, and npm succeeds when it cannot get one of those.
fn has_binary(modules: &Utf8Path) -> Result {
    let scope = modules.join("@openai");
    let mut packages = scope.read_dir_utf8().context(format!("cannot read {scope}"))?.flatten();
    let has_binary = packages.any(|package| package.file_name().starts_with("codex-"));
    ensure(has_binary, "npm installed no Codex binary for this platform")
}
