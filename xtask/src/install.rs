//! Installs the binary as its users would, and runs a turn with it outside the checkout.

use std::fs;
use std::process::Command;

use camino::Utf8Path;

use crate::error::{Context, Result, ensure};
use crate::workspace::{PRODUCT, Scratch, Workspace};
use crate::{outside, process};

/// The other packages that are published.
const LIBRARIES: [&str; 4] =
    ["turnkeep-adapters", "turnkeep-domain", "turnkeep-ports", "turnkeep-testkit"];
/// What every package has beside its sources.
const PAPERS: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", "README.md"];
/// The demo model says it back.
const PROMPT: &str = "Is it installed?";

/// Installs the working files once from a git URL, and once from their packages.
pub fn run(workspace: &Workspace) -> Result {
    let (url, home) = (outside::publish(workspace)?, Scratch::new()?);
    process::run(install(workspace, &home.path).args(["--git", &url, PRODUCT]))?;
    run_turn(&home.path).context("installed from a git URL")?;

    let home = Scratch::new()?;
    install_packages(workspace, &home.path)?;
    run_turn(&home.path).context("installed from the packages")?;
    println!("installed from a git URL and from the packages, {PRODUCT} runs a turn");
    Ok(())
}

/// Unpacks a tar archive into `folder`. Its files are dated now, so that cargo sees them as new.
pub fn unpack(archive: &Utf8Path, folder: &Utf8Path, skipped_levels: u8) -> Result {
    fs::create_dir_all(folder).context(format!("cannot make {folder}"))?;
    let mut tar = Command::new("tar");
    tar.args(["-xmf", archive.as_str(), "-C", folder.as_str()]);
    process::run(tar.arg(format!("--strip-components={skipped_levels}")))
}

fn install_packages(workspace: &Workspace, home: &Utf8Path) -> Result {
    let (built, sources) = (Scratch::new()?, Scratch::new()?);
    // Installing builds them, which is what verifying would do.
    let mut package = workspace.cargo("package --workspace --locked --allow-dirty --no-verify");
    process::run(package.args(["--quiet", "--target-dir", built.path.as_str()]))?;

    let mut install = install(workspace, home);
    open_package(&built.path, PRODUCT, &sources.path)?;
    for name in LIBRARIES {
        // Inside the product's folder, they are built under the same file names in every run.
        let folder = sources.path.join(name);
        open_package(&built.path, name, &folder)?;
        let path = serde_json::Value::from(folder.as_str());
        install.arg(format!("--config=patch.crates-io.{name}.path={path}"));
    }
    process::run(install.args(["--path", sources.path.as_str()]))
}

fn open_package(target: &Utf8Path, name: &str, folder: &Utf8Path) -> Result {
    // Every member has the workspace's version.
    let archive = target.join(format!("package/{name}-{}.crate", env!("CARGO_PKG_VERSION")));
    unpack(&archive, folder, 1)?;
    for paper in PAPERS {
        ensure(folder.join(paper).is_file(), format!("the package {name} has no {paper}"))?;
    }
    Ok(())
}

/// A debug build, which shares the dependencies that the checkout has built.
fn install(workspace: &Workspace, home: &Utf8Path) -> Command {
    let mut install = workspace.cargo("install --locked --debug --no-track");
    install.args(["--root", home.as_str(), "--target-dir", workspace.target.as_str()]);
    install.env("CARGO_PROFILE_DEV_DEBUG", "false");
    install
}

/// The second process must find the session that the first one stored.
fn run_turn(home: &Utf8Path) -> Result {
    let binary = home.join("bin").join(PRODUCT);
    for args in [&["run", "--provider=demo", PROMPT][..], &["sessions"]] {
        let output = process::capture(process::clean_command(&binary, home).args(args))?;
        let process::Captured { status, stdout, stderr, .. } = output;
        let failure = format!("`{}` ended with {status}, and said:\n{stdout}{stderr}", args[0]);
        ensure(status.success() && stdout.contains(PROMPT), failure)?;
    }
    Ok(())
}
