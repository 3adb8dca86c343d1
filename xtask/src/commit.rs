//! An earlier commit, unpacked so that it can be built beside the checkout.

use std::process::Command;

use crate::error::{Result, ensure};
use crate::workspace::{Scratch, Workspace};
use crate::{install, process};

/// The last release, whose public API `ci` requires every change to keep.
pub const RELEASE: &str = "9e9fdaf7af222195ea47da10122bb8bbb15a7a5c";

/// A commit that the checkout's repository has.
pub struct Commit {
    /// Its full hash.
    pub id: String,
}

/// The files of a commit, in a temporary folder.
pub struct Unpacked(pub Scratch);

impl Commit {
    /// Takes whatever git does: a hash, a tag, a branch or `HEAD~2`.
    pub fn find(workspace: &Workspace, name: &str) -> Result<Self> {
        let mut parse = git(workspace, "rev-parse --verify --quiet --end-of-options");
        let found = process::capture(parse.arg(format!("{name}^{{commit}}")))?;
        let advice = "a shallow clone needs `git fetch --unshallow`";
        let missing = format!("git finds no commit {name:?}; {advice}\n{}", found.stderr);
        ensure(found.status.success(), missing.trim_end())?;
        Ok(Self { id: found.stdout.trim().to_owned() })
    }

    pub fn unpack(&self, workspace: &Workspace) -> Result<Unpacked> {
        let scratch = Scratch::new()?;
        let archive = scratch.path.join("commit.tar");
        process::run(git(workspace, "archive --output").arg(&archive).arg(&self.id))?;
        install::unpack(&archive, &scratch.path)?;
        Ok(Unpacked(scratch))
    }
}

impl Unpacked {
    /// A cargo command on these files. It shares the checkout's builds of the dependencies.
    pub fn cargo(&self, workspace: &Workspace, words: &str) -> Command {
        let mut cargo = workspace.cargo(words);
        cargo.current_dir(&self.0.path).env("CARGO_TARGET_DIR", &workspace.target);
        // With any wrapper, cargo keeps what it builds of the members apart from the checkout's.
        cargo.env("RUSTC_WORKSPACE_WRAPPER", "env");
        cargo
    }
}

fn git(workspace: &Workspace, words: &str) -> Command {
    let mut git = Command::new("git");
    git.current_dir(&workspace.root).args(words.split(' '));
    git
}
