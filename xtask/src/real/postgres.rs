//! The end-to-end tests that need a real PostgreSQL. They start its servers themselves.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::Suite;
use crate::error::{Error, Result, ensure};
use crate::isolation::Isolation;
use crate::process;
use crate::workspace::Workspace;

/// Names the folder of PostgreSQL's programs, to this task and to the tests.
pub const VARIABLE: &str = "TURNKEEP_TEST_POSTGRES";

pub const SUITE: Suite = Suite { against: "PostgreSQL", module: "postgres::", variable: VARIABLE };

/// Debian has a folder here for each version, and keeps the server off the `PATH`.
const DEBIAN: &str = "/usr/lib/postgresql";

/// Runs the tests whose names contain `filter`.
pub fn run(workspace: &Workspace, isolation: &Isolation, filter: Option<&str>) -> Result {
    let programs = locate()?;
    print!("{}", process::read(Command::new(programs.join("postgres")).arg("--version"))?);
    SUITE.run(workspace, isolation, filter, programs)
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
