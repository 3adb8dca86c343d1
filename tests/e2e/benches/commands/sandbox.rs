//! What the sandbox adds to each of a model's commands, through the whole program.

use std::process::Command;
use std::time::Instant;

use serde_json::json;
use turnkeep_testkit::openai::{Reply, ScriptedServer};

use crate::at_most;

const COMMANDS: u32 = 50;
const ROUNDS: usize = 11;
const TARGET_MS: f64 = 15.0;

pub fn measure() {
    let rounds = (0..ROUNDS).map(|_| Some(ms_per_command("workspace")? - ms_per_command("none")?));
    let Some(mut added) = rounds.collect::<Option<Vec<f64>>>() else {
        return println!("- the sandbox: not measured, as none can be made here");
    };
    added.sort_by(f64::total_cmp);
    at_most("added to a command by the sandbox, in ms", added[ROUNDS / 2], TARGET_MS);
}

fn ms_per_command(isolation: &str) -> Option<f64> {
    let [folder, home] =
        [(); 2].map(|()| tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    assert!(Command::new("git").arg("init").arg(folder.path()).output().unwrap().status.success());
    let server = ScriptedServer::start().unwrap();
    let call = |reply: Reply, _| reply.function_call("terminal", json!({"command": "true"}));
    server.push((0..COMMANDS).fold(Reply::stream(), call).finish());
    server.push(Reply::text(["Done."]));
    let mut program = Command::new(env!("CARGO_BIN_EXE_turnkeep-under-test"));
    program.args([
        "run",
        "--approve",
        "allow",
        "--isolation",
        isolation,
        "--base-url",
        &server.base_url(),
        "Go",
    ]);
    program.env_clear().envs(std::env::vars().filter(|(name, _)| name == "PATH" || name == "HOME"));
    let start = Instant::now();
    let ran = program.env("TURNKEEP_HOME", home.path()).current_dir(&folder).output().unwrap();
    let time = ran.status.success().then(|| start.elapsed())?;
    assert!(server.requests()[1].tool_results().iter().all(|it| it.ends_with("exit status 0]")));
    Some(time.as_secs_f64() * 1e3 / f64::from(COMMANDS))
}
