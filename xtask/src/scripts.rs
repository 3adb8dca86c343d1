//! Lints the project's JavaScript.

use std::fs;
use std::process::Command;

use crate::error::{Context, Result};
use crate::process;
use crate::setup::install_with_node;
use crate::workspace::Workspace;

const PACKAGES: &[&str] = &["eslint@10.17.0", "@eslint/js@10.0.1", "globals@17.15.1"];

/// It is written beside the packages that it imports.
const RULES: &str = r#"
import js from "@eslint/js";
import globals from "globals";
export default [js.configs.recommended, { languageOptions: { globals: globals.node } }];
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
    process::run(eslint.args(["tests"]).current_dir(&workspace.root))
}
