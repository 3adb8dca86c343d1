//! What the program takes from its environment, and what it passes on.

use std::fs;
use std::process::Command;

use camino::Utf8Path;
use turnkeep_testkit::openai::{Reply, ScriptedServer};

use crate::gateway::rig::{running, sandbox};
use crate::support::codex::{installed, open_turn};
use crate::support::sandbox::Sandbox;

/// Written by a child: a file open here would pass to other tests' children, and be too busy to run.
fn install(path: &Utf8Path, script: &str) {
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod 700 "$0""#;
    let status = Command::new("/bin/sh").args(["-c", write, path.as_str(), script]).status();
    assert!(status.unwrap().success());
}

#[test]
fn with_no_provider_chosen_a_server_comes_before_a_codex_on_the_path() {
    let mut sandbox = Sandbox::unconfigured();
    install(&sandbox.root.join("codex"), r#"echo "error: no sign-in in $CODEX_HOME" >&2; exit 1"#);
    sandbox.set("PATH", &format!("{}:/usr/bin:/bin", sandbox.root));
    sandbox.set("CODEX_HOME", "plums");
    sandbox.run(&["run", "Hello"]).assert_fails(1, "no sign-in in plums");
    assert_eq!(sandbox.snapshot()["provider"], "codex");

    sandbox.set("OPENAI_BASE_URL", &sandbox.server.base_url());
    sandbox.server.push(Reply::text(["Hi"]));
    sandbox.run(&["run", "Hello"]).ok();
    assert_eq!(sandbox.snapshot()["provider"], "openai");
}

#[test]
fn a_server_on_loopback_is_never_reached_through_a_proxy() {
    let (mut sandbox, proxy) = (sandbox(), ScriptedServer::start().unwrap());
    sandbox.set("HTTP_PROXY", proxy.base_url().trim_end_matches("/v1"));
    assert_eq!(sandbox.run(&["run", "Hello"]).ok().stdout, "re: Hello\n");
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_server_elsewhere_is_reached_through_the_proxy() {
    for variable in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        let mut sandbox = sandbox();
        let proxy = sandbox.server.base_url();
        sandbox.set(variable, proxy.trim_end_matches("/v1"));
        sandbox.set("OPENAI_BASE_URL", "http://model.invalid/v1");
        assert_eq!(sandbox.run(&["run", "Hello"]).ok().stdout, "re: Hello\n");
        assert_eq!(sandbox.server.requests()[0].path, "http://model.invalid/v1/chat/completions");
    }
}

#[test]
fn a_command_runs_in_the_users_shell() {
    let mut sandbox = sandbox();
    let shell = sandbox.root.join("own-shell");
    install(&shell, r#"echo "given $*""#);
    sandbox.set("SHELL", shell.as_str());
    assert!(sandbox.pipe(&[], b"!plums").ok().stdout.contains("given -c plums\nexit 0"));
}

#[test]
fn the_gateways_token_is_kept_from_a_model_outside_the_gateway_too() {
    let (mut sandbox, token) = (sandbox(), "Zq7".repeat(12));
    sandbox.set("TURNKEEP_TOKEN", &token);
    fs::write(sandbox.folder.join("notes"), &token).unwrap();
    sandbox.server.push(running(r#"echo "<${#TURNKEEP_TOKEN}>"; cat notes"#));
    sandbox.run(&["run", "--approve", "allow", "Go"]).ok();
    let result = sandbox.server.requests()[1].tool_results().remove(0);
    assert!(result.starts_with("<0>\n[redacted:"), "{result}");
}

#[test]
fn a_flag_beats_the_profiles_policy() {
    let sandbox = sandbox();
    sandbox.configure("default_profile = 'p'\n[profiles.p]\napprove = 'allow'");
    for (args, is_run) in [(&["run", "--approve", "deny", "Go"][..], false), (&["run", "Go"], true)]
    {
        sandbox.server.push(running("touch made"));
        sandbox.run(args).ok();
        assert_eq!(sandbox.folder.join("made").exists(), is_run);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_profile_chooses_the_sandbox_of_codex() {
    let (sandbox, codex, _folder) = installed();
    let config = fs::read_to_string(sandbox.home.join("config.toml")).unwrap();
    sandbox.configure(config + "\nsandbox = 'read-only'");
    let run = sandbox.start(&["run", "Hello"]);
    open_turn(&codex).await;
    assert_eq!(codex.settings()["sandbox"], "read-only");
    codex.complete();
    run.finish().ok();
}
