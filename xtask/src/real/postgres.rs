//! The end-to-end tests that need a real PostgreSQL. They start its servers themselves.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use crate::error::{Error, Result, ensure};
use crate::isolation::Isolation;
use crate::process;
use crate::test_suite::CARGO_TEST;
use crate::workspace::Workspace;

/// Names the folder of PostgreSQL's programs, to this task and to the tests.
pub const VARIABLE: &str = "TURNKEEP_TEST_POSTGRES";

/// The module of the tests, which a plain `cargo test` ignores.
const MODULE: &str = "postgres::";

/// Debian has a folder here for each version, and keeps the server off the `PATH`.
const DEBIAN: &str = "/usr/lib/postgresql";

/// Runs the tests whose names contain `filter`.
pub fn run(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    let programs = locate()?;
    // This also builds them, which may need the network.
    let list = process::read(tests(workspace).args(["--list", MODULE]))?;
    let names = list.lines().filter_map(|line| line.strip_suffix(": test"));
    let chosen = |name: &&str| name.starts_with(MODULE) && name.contains(filter.unwrap_or(""));
    let names: Vec<&str> = names.filter(chosen).collect();
    ensure(!names.is_empty(), "no test against PostgreSQL has such a name")?;

    print!("{}", process::read(Command::new(programs.join("postgres")).arg("--version"))?);
    let mut tests = tests(workspace);
    tests.arg("--exact").args(names).env(VARIABLE, programs).env("CARGO_NET_OFFLINE", "true");
    isolation.run("the tests against PostgreSQL", tests)
}

/// The folder of the server's programs: the named one, Debian's newest, or the one on the `PATH`.
pub fn locate() -> Result<Utf8PathBuf> {
    if process::find_program("openssl").is_none() {
        return Err(Error::Unavailable("there is no `openssl` to make a certificate".to_owned()));
    }
    if let Some(named) = process::setting(VARIABLE).map(Utf8PathBuf::from) {
        ensure(has_server(&named), format!("{VARIABLE} names no folder with PostgreSQL's server"))?;
        return Ok(named);
    }
    newest_of_debian().or_else(on_path).ok_or_else(|| {
        Error::Unavailable(format!("no PostgreSQL server is in {DEBIAN} or on the PATH"))
    })
}

fn newest_of_debian() -> Option<Utf8PathBuf> {
    let versions = Utf8Path::new(DEBIAN).read_dir_utf8().ok()?.flatten().filter_map(|entry| {
        Some((entry.file_name().parse::<u32>().ok()?, entry.path().join("bin")))
    });
    Some(versions.filter(|(_, folder)| has_server(folder)).max()?.1)
}

fn on_path() -> Option<Utf8PathBuf> {
    let server = process::find_program("postgres")?.canonicalize_utf8().ok()?;
    server.parent().filter(|folder| has_server(folder)).map(Utf8Path::to_owned)
}

fn has_server(folder: &Utf8Path) -> bool {
    ["postgres", "initdb", "pg_ctl", "psql"].iter().all(|name| folder.join(name).is_file())
}

fn tests(workspace: &Workspace) -> Command {
    let mut command = workspace.cargo(CARGO_TEST);
    command.args(["--test", "e2e", "--", "--ignored"]);
    command
}
