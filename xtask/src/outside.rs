//! Builds a crate outside the checkout, as a team that embeds turnkeep would.

use std::fs;
use std::process::Command;

use camino::Utf8Path;

use crate::error::{Context, Error, Result, ensure};
use crate::process;
use crate::workspace::{Scratch, Workspace};

/// What only the gateway, the HTTP models and the command line need.
const UNWANTED: &[&str] = &["axum", "clap", "crossterm", "reqwest"];

/// The crate's sources, which are the example of a custom provider.
const SOURCES: &[(&str, &str)] = &[
    ("app/examples/provider.rs", "src/main.rs"),
    ("app/examples/common/mod.rs", "src/common/mod.rs"),
    ("Cargo.lock", "Cargo.lock"),
];
const REPLY: &str = "olleH";

const MANIFEST: &str = r#"[package]
name = "outside"
edition = "2024"

[workspace]

[dependencies]
futures-util = { version = "0.3", default-features = false, features = ["std"] }
tokio = { version = "1", features = ["macros", "rt", "sync"] }
turnkeep = { git = "URL", default-features = false, features = ["memory"] }

[dev-dependencies]
turnkeep-testkit = { git = "URL" }

[profile.dev]
debug = false
"#;

/// Runs a turn and the contract suite on the crate's own provider, and checks what that builds.
pub fn run(workspace: &Workspace) -> Result {
    let (url, scratch) = (publish(workspace)?, Scratch::new()?);
    for (from, to) in SOURCES {
        let text = fs::read_to_string(workspace.root.join(from));
        write(&scratch.path.join(to), &text.context(format!("cannot read {from}"))?)?;
    }
    write(&scratch.path.join("Cargo.toml"), &MANIFEST.replace("URL", &url))?;
    let cargo = |words: &str| {
        let mut command = workspace.cargo(words);
        command
            .current_dir(&scratch.path)
            .env("CARGO_TARGET_DIR", workspace.target.join("outside/target"));
        command
    };

    // `--offline` would refuse even a local git URL. The lock file settles every other version.
    let tree = process::read(&mut cargo("tree --edges=all --prefix=none"))?;
    let unwanted = unwanted_in(&tree);
    ensure(unwanted.is_empty(), format!("an embedder has to build {}", unwanted.join(", ")))?;
    let reply = process::read(&mut cargo("run --quiet"))?;
    ensure(reply.trim() == REPLY, format!("the turn's reply is {reply:?}, not {REPLY:?}"))?;
    process::run(&mut cargo("test --quiet"))?;
    println!(
        "an outside crate runs a turn and its contract suite, without {}",
        UNWANTED.join(", ")
    );
    Ok(())
}

/// Commits the working files to a new bare repository, and gives its URL. The checkout need not
/// have any history.
pub fn publish(workspace: &Workspace) -> Result<String> {
    process::find_program("git").ok_or_else(|| Error::Unavailable("no `git`".to_owned()))?;
    // Cargo keeps a copy of each git URL for good, so every run uses the same one.
    let repository = &workspace.target.join("outside/turnkeep.git");
    if repository.exists() {
        fs::remove_dir_all(repository).context(format!("cannot remove {repository}"))?;
    }
    process::run(git().args(["init", "--quiet", "--bare", repository.as_str()]))?;
    if let Ok(target) = workspace.target.strip_prefix(&workspace.root) {
        write(&repository.join("info/exclude"), &format!("/{target}\n"))?;
    }
    for words in ["add --all", "commit --quiet --message=Snapshot"] {
        let mut git = git();
        git.current_dir(&workspace.root).env("GIT_DIR", repository).env("GIT_WORK_TREE", ".");
        process::run(git.args(words.split(' ')))?;
    }
    Ok(file_url(repository))
}

/// Free of the user's settings and of the clock, so that the same files give the same commit.
fn git() -> Command {
    let mut git = Command::new("git");
    process::remove_variables(&mut git, |name| name.starts_with("GIT_"));
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        git.env(format!("GIT_{role}_NAME"), "xtask")
            .env(format!("GIT_{role}_EMAIL"), "xtask@localhost")
            .env(format!("GIT_{role}_DATE"), "2000-01-01T00:00:00Z");
    }
    git
}

fn file_url(path: &Utf8Path) -> String {
    let encode = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._".contains(&byte) => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    format!("file://{}", path.as_str().bytes().map(encode).collect::<String>())
}

fn unwanted_in(tree: &str) -> Vec<&'static str> {
    let is_built = |name: &&str| tree.lines().any(|line| line.split(' ').next() == Some(name));
    UNWANTED.iter().copied().filter(is_built).collect()
}

fn write(path: &Utf8Path, text: &str) -> Result {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, text)).context(format!("cannot write {path}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unwanted_crate_is_known_by_its_whole_name() {
        let tree =
            "outside v0.0.0 (/axum)\nclap v4.5.0\nreqwest-like v1.0.0\ncrossterm v0.29.0 (*)\n";
        assert_eq!(unwanted_in(tree), ["clap", "crossterm"]);
    }

    #[test]
    fn any_path_makes_a_url_that_fits_in_a_manifest() {
        assert_eq!(file_url("/a b/\"ü#".into()), "file:///a%20b/%22%C3%BC%23");
    }
}
