//! The whole program while a model's command prints 1 GiB: masked, stored and trimmed.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;
use turnkeep_testkit::openai::{Gate, Reply, ScriptedServer};

use crate::masking::build_log;
use crate::{at_least, at_most};

const GIB: usize = 1 << 30;
const TARGET_MB_PER_SECOND: f64 = 100.0;
const TARGET_MIB: f64 = 40.0;

pub fn measure() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let log = build_log("", "");
    fs::write(folder.path().join("log"), &log).unwrap();
    let copies = GIB.div_ceil(log.len());
    let (server, gate) = (ScriptedServer::start().unwrap(), Gate::new());
    let command = json!({"command": format!("cat{}", " log".repeat(copies))});
    server.push(Reply::stream().function_call("terminal", command).finish());
    server.push(Reply::stream().wait(&gate).delta("Done.").finish());

    let mut program = Command::new(env!("CARGO_BIN_EXE_turnkeep-under-test"));
    program.args(["run", "--approve", "allow", "--base-url", &server.base_url(), "Go"]);
    program.env_clear().env("PATH", "/usr/bin:/bin").env("TURNKEEP_HOME", folder.path());
    let start = Instant::now();
    let mut child =
        program.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    gate.wait_reached();
    let speed = (copies * log.len()) as f64 / 1e6 / start.elapsed().as_secs_f64();
    let peak = peak_mib(child.id());
    gate.open();
    assert!(child.wait().unwrap().success());
    assert!(server.requests()[1].tool_results()[0].ends_with("exit status 0]"));

    at_least("capturing 1 GiB, masked, in MB/s", speed, TARGET_MB_PER_SECOND);
    match peak {
        Some(peak) => at_most("its peak memory in MiB", peak, TARGET_MIB),
        None => println!("its peak memory: not measured, as this system has no /proc"),
    }
}

fn peak_mib(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}
