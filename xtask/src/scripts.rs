//! Lints the project's JavaScript, and checks the types of what it ships.

use std::fs;
use std::process::Command;

use camino::Utf8Path;

use crate::error::{Context, Result, ensure};
use crate::process;
use crate::setup::install_with_node;
use crate::workspace::{Scratch, Workspace};

const PACKAGES: &[&str] =
    &["eslint@10.17.0", "@eslint/js@10.0.1", "globals@17.15.1", "typescript@7.1.2"];

pub const TYPES: &str = "app/web/client/types";
const STRICT: &str =
    "--strict --allowJs --checkJs --target es2023 --module nodenext --lib es2023,dom";

/// It is written beside the packages that it imports.
const RULES: &str = r#"
import js from "@eslint/js";
import globals from "globals";
export default [
  js.configs.recommended,
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
  { files: ["app/web/**", "tests/**/web/*.mjs"], languageOptions: { globals: globals.browser } },
];
"#;

pub fn check(workspace: &Workspace) -> Result {
    let modules = install_with_node(workspace, "linters", PACKAGES)?;
    let rules = modules.with_file_name("eslint.config.mjs");
    fs::write(&rules, RULES).context(format!("cannot write {rules}"))?;
    let mut eslint = Command::new(modules.join(".bin/node"));
    eslint.arg(modules.join(".bin/eslint")).args([
        "--config",
        rules.as_str(),
        "--max-warnings",
        "0",
    ]);
    process::run(eslint.args(["tests", "app/web"]).current_dir(&workspace.root))?;

    process::run(tsc(workspace)?.args(["--noEmit", "app/web/page/main.js"]))?;
    let fresh = Scratch::new()?;
    declare(workspace, &fresh.path)?;
    for file in fresh.path.read_dir_utf8().context("cannot list the types")?.flatten() {
        let kept = fs::read(workspace.root.join(TYPES).join(file.file_name())).ok();
        let stale = format!("{TYPES}/{} is stale: run `cargo xtask schema`", file.file_name());
        ensure(kept == fs::read(file.path()).ok(), stale)?;
    }
    Ok(())
}

/// Writes the client's declarations, which are committed so that packing it takes no build.
pub fn declare(workspace: &Workspace, folder: &Utf8Path) -> Result {
    let emit = ["--declaration", "--emitDeclarationOnly", "--outDir", folder.as_str()];
    process::run(tsc(workspace)?.args(emit).arg("app/web/client/src/index.js"))
}

fn tsc(workspace: &Workspace) -> Result<Command> {
    let modules = install_with_node(workspace, "linters", PACKAGES)?;
    let mut tsc = Command::new(modules.join(".bin/node"));
    tsc.arg(modules.join(".bin/tsc")).args(STRICT.split(' ')).current_dir(&workspace.root);
    Ok(tsc)
}
