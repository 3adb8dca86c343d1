//! The release binary of an earlier commit, built once and kept.

use std::fs;

use camino::Utf8PathBuf;

use crate::commit::Commit;
use crate::error::{Context, Result};
use crate::process;
use crate::workspace::{PRODUCT, Workspace, build_product_with};

/// A build here replaces the checkout's binary, so build that one afterwards.
pub fn binary(workspace: &Workspace, commit: &Commit) -> Result<Utf8PathBuf> {
    // A binary from another compiler would be no fair baseline.
    let toolchain = process::read(&mut workspace.cargo("--version"))?;
    let toolchain = toolchain.split(' ').nth(1).context("cargo states no version")?;
    let folder = workspace.target.join(format!("baselines/{}-{toolchain}", commit.id));
    let binary = folder.join(PRODUCT);
    if !binary.is_file() {
        let files = commit.unpack(workspace)?;
        let built = build_product_with(files.cargo(workspace, "build"), "release")?;
        let partial = binary.with_extension("partial");
        fs::create_dir_all(&folder)
            .and_then(|()| fs::copy(built, &partial))
            .and_then(|_| fs::rename(&partial, &binary))
            .context(format!("cannot write {binary}"))?;
    }
    Ok(binary)
}
