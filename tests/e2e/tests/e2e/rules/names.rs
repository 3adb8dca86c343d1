//! The names that outside programs are written against.

use serde_json::json;

use crate::gateway::rig::sandbox;
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

const OPTIONS: &str = "--provider --model --temperature --top-p --max-output-tokens --effort --default-params --max-rounds --base-url --provider-command --approve --on-restart --no-tools --tools --isolation --mcp-config --no-project-context --profile --store --connect --help";

const METHODS: &str = "gateway.info model.list session.create session.resume session.list \
    session.messages session.snapshot session.update session.detach session.compact \
    session.continue session.delete session.interrupt prompt.retry prompt.submit prompt.cancel prompt.resolve \
    prompt.background prompt.btw preview.restart task.cancel approval.respond shell.run \
    execution.observe execution.list execution.read execution.changes execution.kill command.list \
    usage.get auth.renew attachment.upload attachment.read tool.respond mcp.list session.fork \
    session.equip session.timeline";

#[test]
fn each_command_takes_its_own_flags_and_the_provider_options() {
    let sandbox = Sandbox::unconfigured();
    for (command, own) in [
        ("", "--continue --session --system --version"),
        (
            "run",
            "--continue --session --input-id --retry --json --system --attach --schema --final --timeout",
        ),
        ("acp", ""),
        ("models", "--json"),
        ("sessions", "--json --search --cwd --source"),
        ("fork", "--before"),
        ("export", "--format"),
        ("import", ""),
        ("sessions delete", "--owner --older-than"),
        ("token", "--user --scope --profiles --expires"),
        ("show", "--json"),
        ("history", "--json"),
        (
            "serve",
            "--listen --allow-remote --allow-origin --drain --max-turns --max-memory --stdio \
             --open --profiles --no-shell --advertise --log-format --max-user-turns \
             --max-user-connections --max-user-subscriptions --max-user-requests-per-minute",
        ),
        ("approvals", "--json"),
        ("approve", "--deny"),
        ("redact", ""),
        ("doctor", "--repair"),
        ("completions", ""),
    ] {
        let help =
            sandbox.run(&Vec::from_iter(command.split_whitespace().chain(["-h"]))).ok().stdout;
        let entries = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let mut flags: Vec<&str> = entries
            .filter_map(|line| line.split(' ').find(|word| word.starts_with("--")))
            .collect();
        let mut expected: Vec<&str> = own.split_whitespace().chain(OPTIONS.split(' ')).collect();
        flags.sort_unstable();
        expected.sort_unstable();
        assert_eq!(flags, expected, "{command}");
    }
    assert!(sandbox.run(&["serve", "-h"]).stdout.contains("127.0.0.1:7437"));
}

#[test]
fn every_method_refuses_another_profile() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut peer = gateway.connect();
    for method in METHODS.split(' ') {
        let refusal = peer.error(method, json!({"profile": "other"}));
        assert_eq!(refusal["message"], "profile_mismatch", "{method}");
    }
}

#[test]
fn only_the_repl_takes_a_bang_or_a_slash_for_a_command() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    for text in ["!touch made", "!!", "/clear"] {
        sandbox.run(&["run", text]).ok();
        assert_eq!(sandbox.context(), [format!("user: {text}")]);
        gateway.session().ask(text);
        assert_eq!(sandbox.context(), [format!("user: {text}")]);
    }
}
