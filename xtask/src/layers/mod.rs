//! Enforces what each part of the workspace must never know.

mod app_folders;
mod cycles;
mod dependencies;
mod files;
mod paths;
mod sources;

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use self::cycles::Depth;
use self::files::SourceFile;
use crate::error::{Context, Result, ensure};
use crate::workspace::Workspace;

const CHECKED_FOLDERS: [&str; 3] = ["domain/src", "adapters/src", "app/src"];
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
    let features = workspace.features_of("turnkeep-adapters")?;
    let [domain, adapters, app] = CHECKED_FOLDERS.map(|folder| read_crate(workspace, folder));
    let (domain, adapters, app) = (domain?, adapters?, app?);
    for source in domain.iter().chain(&adapters).chain(&app) {
        found.extend(sources::violations(source, features));
    }
    found.extend(app.iter().flat_map(app_folders::violations));
    found.extend(cycles::violations(&app, Depth::TopFolders));
    found.extend(cycles::violations(&adapters, Depth::EveryFile));
    Ok(found)
}

fn read_crate(workspace: &Workspace, folder: &str) -> Result<Vec<SourceFile>> {
    let mut sources = Vec::new();
    for path in rust_files(&workspace.root.join(folder))? {
        let text = fs::read_to_string(&path).context(format!("cannot read {path}"))?;
        sources
            .push(SourceFile::parse(path.strip_prefix(&workspace.root).unwrap_or(&path), &text)?);
    }
    files::follow_reexports(&mut sources);
    Ok(sources)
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
        for folder in CHECKED_FOLDERS {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        for (path, text) in files {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        let adapters = Package {
            name: "turnkeep-adapters".into(),
            folder: "adapters".into(),
            features: vec!["openai".into()],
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

    #[test]
    fn a_reexport_at_the_root_hides_no_forbidden_import() {
        let found = violations_with(&[
            ("app/src/lib.rs", "mod host; pub use host::Host;"),
            ("app/src/host/mod.rs", ""),
            ("app/src/config/file.rs", "use crate::Host;"),
            ("adapters/src/lib.rs", "mod openai; pub use openai::Wire;"),
            ("adapters/src/openai/mod.rs", ""),
            ("adapters/src/shared/mod.rs", "use crate::Wire;"),
        ]);
        assert_eq!(found.len(), 2, "{found:#?}");
        assert!(found[0].starts_with("adapters/src/shared/mod.rs:1: `crate::openai::Wire`"));
        assert!(found[1].starts_with("app/src/config/file.rs:1: `crate::host::Host`"));
    }

    #[test]
    fn cycles_are_sought_in_app_and_in_adapters() {
        let found = violations_with(&[
            ("app/src/lib.rs", "pub use host::Host;"),
            ("app/src/host/mod.rs", "use crate::tools::Terminal;"),
            ("app/src/tools/mod.rs", "use crate::Host;"),
            ("adapters/src/openai/a.rs", "use super::b::B;"),
            ("adapters/src/openai/b.rs", "use super::a::A;"),
        ]);
        let cycles = found.iter().filter(|line| line.contains("import cycle"));
        assert_eq!(cycles.count(), 2, "{found:#?}");
    }
}
