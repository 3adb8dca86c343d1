//! The fake Codex, as the program that a sandbox's default profile runs.

use camino::Utf8Path;
use tempfile::TempDir;
use turnkeep_testkit::codex::{FakeCodex, Version};

use super::sandbox::Sandbox;

const FAKE: &str = env!("CARGO_BIN_EXE_fake-codex-under-test");

/// The tests block on the program, so the fake needs a worker thread of the runtime.
pub fn installed() -> (Sandbox, FakeCodex, TempDir) {
    // A path under the build folder can be too long for a socket.
    let folder = tempfile::tempdir().unwrap();
    let socket = Utf8Path::from_path(folder.path()).unwrap().join("codex");
    let (sandbox, codex) = (Sandbox::unconfigured(), FakeCodex::new(Version::V0_177_3));
    codex.listen(&socket).unwrap();
    sandbox.configure(format!(
        "default_profile = 'p'\n[profiles.p]\nprovider = 'codex'\n\
         provider_command = \"'{FAKE}' '{socket}'\""
    ));
    (sandbox, codex, folder)
}

pub async fn open_turn(codex: &FakeCodex) -> String {
    let start = codex.expect("turn/start").await;
    let input = start.client_id().to_owned();
    start.answer();
    codex.open();
    codex.echo(&input);
    input
}
