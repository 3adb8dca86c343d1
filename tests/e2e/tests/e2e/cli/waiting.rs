//! `--approve wait`, `turnkeep approvals` and `turnkeep approve`.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

const JOB: [&str; 7] = ["run", "--approve", "wait", "--input-id", "job", "--retry", "Work"];

fn push_command(sandbox: &Sandbox, command: &str) {
    sandbox
        .server
        .push(Reply::stream().function_call("terminal", json!({"command": command})).finish());
}

fn waiting(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.run(&["approvals", "--json"]).ok().last_json().as_array().unwrap().clone()
}

#[test]
fn a_script_leaves_its_approval_and_an_answer_finishes_the_turn() {
    let sandbox = Sandbox::new();
    push_command(&sandbox, "echo ran >> runs");
    push_command(&sandbox, "echo \u{1b}[2J");
    sandbox.server.push(Reply::text(["Done."]));
    let left = sandbox.run(&[&JOB[..], &["--json"]].concat());
    let [first] = waiting(&sandbox).try_into().unwrap();
    let (session, id) =
        (first["session_id"].as_str().unwrap(), first["approval_id"].as_str().unwrap());
    left.assert_fails(75, &format!("turnkeep approve {session} {id}"));
    assert_eq!(left.last_json()["payload"]["approval_id"], id);

    sandbox.run(&JOB).assert_fails(75, id);
    sandbox.run(&["run", "-c", "More"]).assert_fails(75, "nothing was sent");
    sandbox.run(&["approve", session, "approval_0"]).assert_fails(2, "is not waiting");
    assert_eq!(waiting(&sandbox), std::slice::from_ref(&first));

    sandbox.run(&["approve", &session[..8]]).assert_fails(75, "Approved: echo ran");
    assert_eq!(fs::read_to_string(sandbox.folder.join("runs")).unwrap(), "ran\n");
    assert!(sandbox.run(&["approvals"]).ok().stdout.contains(r"echo \u{1b}[2J"));
    assert_eq!(sandbox.run(&["approve", session, "--deny"]).ok().stdout, "Done.\n");
    assert!(sandbox.server.requests()[2].tool_results()[1].contains("the user declined"));

    assert_eq!(sandbox.run(&JOB).ok().stdout, "Done.\n");
    sandbox.run(&["approve", session]).assert_fails(2, "nothing waits");
}

#[test]
fn an_approval_at_a_gateway_survives_its_restarts_and_is_answered_there() {
    let sandbox = Sandbox::new();
    push_command(&sandbox, "echo ran >> runs");
    sandbox.server.push(Reply::text(["Done."]));
    let serve = || Gateway::with(&sandbox, &["--approve", "wait"]);
    let gateway = serve();
    sandbox.run(&[&JOB[..], &["--connect"]].concat()).assert_fails(75, "approval_pending");
    let before = waiting(&sandbox);
    gateway.signal(Signal::KILL);
    serve().signal(Signal::TERM).ok();

    let gateway = serve();
    assert_eq!((waiting(&sandbox), before.len()), (before.clone(), 1));
    let id = before[0]["session_id"].as_str().unwrap();
    let listed = gateway.connect().call("session.list", json!({}));
    assert_eq!(listed["sessions"][0]["has_pending_approvals"], true);
    sandbox.run(&["approve", id]).ok();
    assert_eq!(sandbox.run(&[&JOB[..], &["--connect"]].concat()).ok().stdout, "Done.\n");
    assert_eq!(fs::read_to_string(sandbox.folder.join("runs")).unwrap(), "ran\n");
}

#[test]
fn an_answer_without_a_gateway_sees_the_messages_behind_it_through() {
    let sandbox = Sandbox::new();
    push_command(&sandbox, "true");
    sandbox.server.push(Reply::text(["First."]));
    sandbox.server.push(Reply::text(["Second."]));
    let gateway = Gateway::with(&sandbox, &["--approve", "wait"]);
    let mut session = gateway.session();
    session.submit("Work", "queue");
    session.until("approval.request");
    session.submit("Later", "queue");
    gateway.signal(Signal::TERM).ok();
    sandbox.run(&["sessions", "delete", &session.id]).assert_fails(75, "an approval waits");
    assert_eq!(sandbox.run(&["approve", &session.id]).ok().stdout, "First.\n\nSecond.\n");
}

#[test]
fn a_piped_chat_names_an_approval_that_waits_and_leaves_it() {
    let sandbox = Sandbox::new();
    push_command(&sandbox, "true");
    sandbox.pipe(&["--approve", "wait"], b"Work\nMore\n").assert_fails(75, "turnkeep approve");
    sandbox.pipe(&["-c"], b"More\n").assert_fails(75, "turnkeep approve");
    assert_eq!((waiting(&sandbox).len(), sandbox.server.requests().len()), (1, 1));
}
