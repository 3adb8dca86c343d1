//! Installs the binary as its users would, and runs a turn with it outside the checkout.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::error::{Context, Result, ensure};
use crate::workspace::{PRODUCT, Scratch, Workspace};
use crate::{outside, process};

/// The other packages that are published. The product's manifest names them all.
const PARTS: [&str; 4] =
    ["turnkeep-adapters", "turnkeep-domain", "turnkeep-ports", "turnkeep-testkit"];
/// What every package has beside its sources.
const PAPERS: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", "README.md"];
/// The demo model says it back.
const PROMPT: &str = "Is it installed?";

/// Installs the working files once from a git URL, and once from their packages.
pub fn run(workspace: &Workspace) -> Result {
    let (url, home) = (outside::publish(workspace)?, Scratch::new()?);
    process::run(install(workspace, &home.path)?.args(["--git", &url, PRODUCT]))?;
    run_turn(&home.path).context("installed from a git URL")?;

    let home = Scratch::new()?;
    install_packages(workspace, &home.path)?;
    run_turn(&home.path).context("installed from the packages")?;
    println!(
        "installed from a git URL and from the packages, {PRODUCT} runs a turn and serves its page"
    );
    Ok(())
}

/// Unpacks a tar archive into `folder`. Its files are dated now, so that cargo sees them as new.
pub fn unpack(archive: &Utf8Path, folder: &Utf8Path) -> Result {
    process::run(Command::new("tar").args(["-xmf", archive.as_str(), "-C", folder.as_str()]))
}

fn install_packages(workspace: &Workspace, home: &Utf8Path) -> Result {
    let built = Scratch::new()?;
    // Installing builds them, which is what verifying would do.
    let mut package = workspace.cargo("package --workspace --locked --allow-dirty --no-verify");
    process::run(package.args(["--quiet", "--target-dir", built.path.as_str()]))?;

    let mut install = install(workspace, home)?;
    for name in PARTS {
        let path = Value::from(open_package(&built.path, name)?.as_str());
        install.arg(format!("--config=patch.crates-io.{name}.path={path}"));
    }
    process::run(install.arg("--path").arg(open_package(&built.path, PRODUCT)?))
}

/// Unpacks a package that was built in `target`, and gives its folder.
fn open_package(target: &Utf8Path, name: &str) -> Result<Utf8PathBuf> {
    // Every member has the workspace's version.
    let package = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
    unpack(&target.join(format!("package/{package}.crate")), target)?;
    let folder = target.join(package);
    for paper in PAPERS {
        ensure(folder.join(paper).is_file(), format!("the package {name} has no {paper}"))?;
    }
    Ok(folder)
}

/// A debug build, which keeps only the dependencies of earlier ones.
fn install(workspace: &Workspace, home: &Utf8Path) -> Result<Command> {
    let target = workspace.target.join("install");
    // Cargo would take an earlier build of these for that of any git commit.
    let mut clean = workspace.cargo("clean --quiet --target-dir");
    clean.arg(&target).args(PARTS.iter().chain([&PRODUCT]).map(|name| format!("--package={name}")));
    process::run(&mut clean)?;

    let mut install = workspace.cargo("install --locked --debug --no-track");
    install.args(["--root", home.as_str(), "--target-dir", target.as_str()]);
    install.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    Ok(install)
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
    serve_page(&binary, home)
}

fn serve_page(binary: &Utf8Path, home: &Utf8Path) -> Result {
    let mut serve = process::clean_command(binary, home);
    serve.args(["serve", "--provider=demo", "--listen=127.0.0.1:0"]).stderr(Stdio::piped());
    let mut gateway = serve.spawn().context("cannot start the gateway")?;
    let mut said = gateway
        .stderr
        .take()
        .into_iter()
        .flat_map(|it| BufReader::new(it).lines())
        .map_while(|it| it.ok());
    let page = said.find_map(|line| Some(line.strip_prefix("Its page is at ")?.to_owned()));
    let fetch =
        |url: String| process::read(Command::new("curl").args(["-fsS", "--noproxy", "*", &url]));
    let script = page.map(|page| fetch(format!("{page}/client/src/index.js")));
    gateway.kill().and_then(|()| gateway.wait()).context("cannot end the gateway")?;
    ensure(
        script.transpose()?.is_some_and(|it| it.contains("class Client")),
        "`serve` has no page".to_owned(),
    )
}
