//! Fewer approvals: the policy `auto`, listed commands, and changing the policy.

use serde_json::{Value, json};

use super::{isolating, sandbox};
use crate::repl::rig::Terminal;
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

fn command(text: &str) -> (&'static str, Value) {
    ("terminal", json!({"command": text}))
}

fn outside(text: &str) -> (&'static str, Value) {
    ("terminal", json!({"command": text, "outside_sandbox": true}))
}

fn one_line_fix(sandbox: &Sandbox) -> [(&'static str, Value); 5] {
    sandbox.write("sum.sh", "echo $(($1 - $2))\n");
    let test = command("test $(sh sum.sh 2 3) = 5");
    [
        test.clone(),
        ("search", json!({"pattern": "echo"})),
        ("read", json!({"path": "sum.sh"})),
        ("edit", json!({"path": "sum.sh", "old": " - ", "new": " + "})),
        test,
    ]
}

#[test]
fn a_one_line_fix_under_auto_asks_nothing_and_shows_its_diff() {
    let Some(sandbox) = isolating() else { return };
    let (ran, results) = sandbox.make_calls(&["--approve", "auto"], &one_line_fix(&sandbox));
    assert!(
        results[0].ends_with("exit status 1]") && results[4].ends_with("exit status 0]"),
        "{results:?}"
    );
    assert!(ran.stderr.contains("  -echo $(($1 - $2))\n  +echo $(($1 + $2))\n"), "{ran}");
    let (ran, _) = sandbox.make_calls(&["--approve", "auto", "--json"], &one_line_fix(&sandbox));
    assert!(
        ran.stdout.contains(r#""diff":"--- a/sum.sh"#) && !ran.stdout.contains("approval."),
        "{ran}"
    );
}

#[test]
fn leaving_the_sandbox_is_declined_in_a_script_and_waits_in_a_gateway() {
    let Some(sandbox) = isolating() else { return };
    let calls = [command("touch ../made"), outside("touch ../made")];
    let (_, results) = sandbox.make_calls(&["--approve", "auto"], &calls);
    assert!(
        results[0].contains("`outside_sandbox` asks") && results[1].contains("nobody was there"),
        "{results:?}"
    );

    sandbox.script(&[outside("touch ../made"), command("touch ../again")]);
    let gateway = Gateway::with(&sandbox, &["--approve", "auto"]);
    sandbox.run(&["run", "--connect", "Go"]).assert_fails(75, "needs an answer");
    drop(gateway);
    assert!(sandbox.run(&["approvals"]).stdout.contains("outside the sandbox"));
    let gateway = Gateway::with(&sandbox, &["--approve", "auto"]);
    let mut session = gateway.join(&sandbox.sessions()[0]);
    sandbox.run(&["approve", &session.id]).ok();
    session.until("turn.complete");
    assert!(sandbox.root.join("made").exists() && !sandbox.root.join("again").exists());
}

#[test]
fn the_repl_offers_auto_at_its_first_approval_and_can_go_back() {
    let Some(sandbox) = isolating() else { return };
    sandbox.script(&[&[command("touch ../made")], &one_line_fix(&sandbox)[..]].concat());
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("Fix it");
    terminal.until("a(uto) stops asking");
    assert_eq!(sandbox.tool_names(), ["terminal", "executions", "read", "search", "edit", "write"]);
    terminal.enter("a");
    terminal.until_idle_after("Done.");
    assert!(
        terminal.screen().contains("+echo $(($1 + $2))") && !sandbox.root.join("made").exists()
    );
    assert!(sandbox.last_body()["tools"][0].to_string().contains("outside_sandbox"));

    terminal.enter("/approve ASK");
    terminal.until_idle_after("The sandbox stays on");
    sandbox.script(&[command("true")]);
    terminal.enter("Again");
    terminal.until("Allow?");
    assert!(terminal.screen().contains("in the sandbox") && !terminal.screen().contains("a(uto)"));
}

#[test]
fn a_flag_beats_a_sessions_own_policy_and_a_host_that_declines_all_cannot_be_overruled() {
    let sandbox = sandbox();
    sandbox.script(&[command("touch first")]);
    sandbox.pipe(&[], b"/approve allow\nGo\n").ok();
    let session = sandbox.sessions().remove(0);
    sandbox.make_calls(&["--session", &session], &[command("touch second")]);
    sandbox.make_calls(&["--session", &session, "--approve", "ask"], &[command("touch third")]);
    assert_eq!(sandbox.sh("ls"), "first\nsecond\n");

    let gateway = Gateway::with(&sandbox, &["--approve", "deny"]);
    assert_eq!(
        gateway.session().refusal("session.update", json!({"approve": "allow"})),
        "invalid_params"
    );
}

#[test]
fn listed_commands_run_unasked_and_nothing_rides_along() {
    let sandbox = sandbox();
    sandbox.configure(
        "default_profile = 'dev'\n[profiles.dev]\nallow_commands = ['git status', 'echo']",
    );
    let refused = [
        command("git status; touch made"),
        command("echo $(touch made)"),
        command("echo a > made"),
        ("terminal", json!({"command": "git status", "cwd": ".."})),
    ];
    let allowed = command("git status --short && echo 'a; b'");
    let (_, results) = sandbox.make_calls(
        &[],
        &[&[Clone::clone(&allowed)], &refused[..2], &[allowed], &refused[2..]].concat(),
    );
    let has_run = results.iter().map(|result| result.starts_with("a; b\n"));
    assert_eq!(has_run.collect::<Vec<bool>>(), [true, false, false, true, false, false]);
    assert!(results[5].contains("nobody was there") && !sandbox.folder.join("made").exists());

    sandbox.configure("[profiles.dev]\nallow_commands = ['git *']");
    sandbox
        .run(&["run", "Go"])
        .assert_fails(2, "line 2: `allow_commands` has an entry that must be");
}

#[test]
fn neither_a_list_nor_a_grant_for_the_sandbox_lets_a_command_out_of_it() {
    let Some(sandbox) = isolating() else { return };
    sandbox.configure("default_profile = 'dev'\n[profiles.dev]\nallow_commands = ['touch']\nisolation = 'workspace'");
    sandbox.script(&[command("mkdir ../made")]);
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    session.submit("one", "queue");
    let asked = session.until("approval.request");
    assert_eq!(asked["sandboxed"], true);
    session.call(
        "approval.respond",
        json!({"approval_id": asked["approval_id"], "choice": "session"}),
    );
    session.until("turn.complete");

    session.call("session.update", json!({"approve": "auto"}));
    sandbox.script(&[outside("mkdir ../made"), outside("touch ../made")]);
    session.submit("two", "queue");
    for _ in 0..2 {
        let asked = session.until("approval.request");
        let answer = json!({"approval_id": asked["approval_id"], "choice": "deny"});
        assert_eq!(session.call("approval.respond", answer)["by"], "client");
    }
    session.until("turn.complete");
    assert!(!sandbox.root.join("made").exists());
}
