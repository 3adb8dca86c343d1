//! Enforces what each part of the workspace must never know.

mod dependencies;
mod paths;
mod sources;

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use crate::error::{Context, Result, ensure};
use crate::workspace::Workspace;

const TOP_LEVEL_FOLDERS: &[&str] =
    &["adapters", "app", "docs", "domain", "ports", "tests", "xtask"];

/// Checks the folders, manifests and sources, and fails with every violation found.
pub fn run(workspace: &Workspace) -> Result {
    let violations = violations(workspace)?;
    let list = violations.join("\n  ");
    ensure(violations.is_empty(), format!("the layering is broken:\n  {list}"))?;
    println!("the layering holds");
    Ok(())
}

fn violations(workspace: &Workspace) -> Result<Vec<String>> {
    let mut found = stray_folders(workspace)?;
    found.extend(dependencies::violations(&workspace.packages));
    let adapters = workspace.features_of("turnkeep-adapters")?;
    for folder in sources::CHECKED_FOLDERS {
        for path in rust_files(&workspace.root.join(folder))? {
            let text = fs::read_to_string(&path).context(format!("cannot read {path}"))?;
            let file = path.strip_prefix(&workspace.root).unwrap_or(&path);
            found.extend(sources::violations(file, &text, adapters)?);
        }
    }
    Ok(found)
}

fn stray_folders(workspace: &Workspace) -> Result<Vec<String>> {
    let is_known =
        |name: &str| name.starts_with('.') || name == "target" || TOP_LEVEL_FOLDERS.contains(&name);
    Ok(entries(&workspace.root)?
        .iter()
        .filter(|path| path.is_dir() && **path != workspace.target)
        .filter_map(|path| path.file_name().filter(|name| !is_known(name)))
        .map(|name| format!("{name}/: the top level has only {}", TOP_LEVEL_FOLDERS.join(", ")))
        .collect())
}

fn rust_files(folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let mut files = Vec::new();
    for path in entries(folder)? {
        if path.is_dir() {
            files.extend(rust_files(&path)?);
        } else if path.extension() == Some("rs") {
            files.push(path);
        }
    }
    Ok(files)
}

fn entries(folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let mut paths: Vec<Utf8PathBuf> = folder
        .read_dir_utf8()
        .and_then(|entries| entries.map(|entry| Ok(entry?.into_path())).collect())
        .context(format!("cannot list {folder}"))?;
    paths.sort();
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::{Package, Scratch};

    fn violations_with(files: &[(&str, &str)]) -> Vec<String> {
        let scratch = Scratch::new().unwrap();
        let root = scratch.path.clone();
        for folder in sources::CHECKED_FOLDERS {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        for (path, text) in files {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        let adapters = Package {
            name: "turnkeep-adapters".into(),
            folder: "adapters".into(),
            features: vec![],
            dependencies: vec![],
        };
        violations(&Workspace { target: root.join("out"), root, packages: vec![adapters] }).unwrap()
    }

    #[test]
    fn another_top_level_folder_is_refused() {
        let found =
            violations_with(&[("scripts/a", ""), (".ci/run", ""), ("out/a", ""), ("A", "")]);
        assert_eq!(found.len(), 1, "{found:?}");
        assert!(found[0].starts_with("scripts/:"));
    }

    #[test]
    fn a_violation_in_a_nested_file_is_reported_with_its_line() {
        let found = violations_with(&[("domain/src/a/b/c.rs", "\n\nuse std::fs;")]);
        assert_eq!(found.len(), 1, "{found:?}");
        assert!(found[0].starts_with("domain/src/a/b/c.rs:3: `std::fs`"), "{found:?}");
    }
}
