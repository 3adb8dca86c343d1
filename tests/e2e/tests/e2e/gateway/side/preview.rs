//! The agent that restarts a dev server, and the trimmed transcript that it reads.

use std::fs;

use serde_json::json;
use turnkeep_testkit::openai::Reply;

use super::{PREVIEW, URL};
use crate::gateway::rig::{running, said, sandbox};
use crate::support::gateway::Gateway;
use crate::support::lifeline::Lifeline;
use crate::support::sandbox::Sandbox;
use crate::support::session::Session;

/// Checks what a preview agent is told after the conversation that `talk` has.
#[track_caller]
fn assert_told(talk: impl FnOnce(&Sandbox, &mut Session), kept: &[&str], left_out: &[&str]) {
    let sandbox = sandbox();
    let gateway = Gateway::with(&sandbox, &["--approve", "allow"]);
    let mut session = gateway.session();
    talk(&sandbox, &mut session);
    assert_eq!(PREVIEW.run(&mut session).get("status"), None);
    let told = said(sandbox.server.requests().last().unwrap());
    assert!(kept.iter().all(|words| told.contains(words)), "{told}");
    assert!(!left_out.iter().any(|words| told.contains(words)), "{told}");
}

/// Each turn is two messages.
fn plain_turns(sandbox: &Sandbox, session: &mut Session, count: usize) {
    for number in 0..count {
        sandbox.server.push(Reply::text([format!("answer-{number:02}")]));
        session.ask(&format!("question-{number:02}"));
    }
}

#[test]
fn it_gets_the_terminal_even_without_toolsets_and_its_server_outlives_it() {
    let sandbox = sandbox();
    let site = sandbox.root.join("site");
    fs::create_dir(&site).unwrap();
    let gateway = Gateway::with(&sandbox, &["--approve", "allow"]);
    let (mut session, mut lifeline) =
        (gateway.create(json!({"toolsets": []})), Lifeline::new(&site));
    session.ask("Build the orchard page");
    let serve =
        json!({"command": format!("touch here; {}", lifeline.command()), "background": true});
    sandbox.server.push(Reply::stream().function_call("terminal", serve).finish());
    sandbox.server.push(Reply::text(["It is up."]));
    let params = json!({"url": URL, "cwd": site, "context": "ERR_CONNECTION_REFUSED"});
    session.call(PREVIEW.method, params);
    assert_eq!(session.until(PREVIEW.event)["text"], "It is up.");

    let request = &sandbox.server.requests()[1];
    for words in [URL, site.as_str(), "ERR_CONNECTION_REFUSED", "re: Build the orchard page"] {
        assert!(said(request).contains(words), "{}", said(request));
    }
    assert_eq!(request.tool_names(), ["terminal", "executions"]);

    // The pipe is in the folder that was asked for, and only a live command can open it.
    lifeline.wait_for_start();
    session.call("session.detach", json!({}));
    let mut later = gateway.join(&session.id);
    let server = later.first["executions"][0].take();
    assert!(server["cwd"] == site.as_str() && site.join("here").exists(), "{server}");
    later.call("execution.kill", json!({"execution_id": server["execution_id"]}));
    lifeline.wait_for_end();
}

#[test]
fn it_reads_the_last_24_messages() {
    let talk = |sandbox: &Sandbox, session: &mut Session| plain_turns(sandbox, session, 14);
    assert_told(talk, &["question-02", "answer-13"], &["question-01", "answer-01"]);
}

#[test]
fn it_reads_from_the_latest_user_message_if_that_is_older() {
    let talk = |sandbox: &Sandbox, session: &mut Session| {
        plain_turns(sandbox, session, 1);
        for number in 0..13 {
            sandbox.server.push(running(&format!("echo step-{number:02}")));
        }
        session.ask("The long job");
    };
    assert_told(talk, &["The long job", "echo step-00", "echo step-12"], &["answer-00"]);
}

#[test]
fn it_never_reads_a_result_without_its_call() {
    let talk = |sandbox: &Sandbox, session: &mut Session| {
        sandbox.server.push(running("echo $((6 * 7)) rings"));
        sandbox.server.push(Reply::text(["Counted."]));
        session.ask("The old oak");
        plain_turns(sandbox, session, 11);
    };
    assert_told(talk, &["6 * 7", "42 rings"], &["The old oak"]);
}

#[test]
fn it_reads_no_reasoning_and_only_the_start_of_a_long_result() {
    let talk = |sandbox: &Sandbox, session: &mut Session| {
        fs::write(sandbox.folder.join("notes"), "é".repeat(3_000)).unwrap();
        sandbox.server.push(running("cat notes"));
        sandbox.server.push(Reply::stream().reasoning("Musing").delta("Read.").finish());
        session.ask("Read the notes");
    };
    let cut = "é".repeat(1_200) + "\n... (truncated";
    assert_told(talk, &[&cut, "Read."], &["Musing", &"é".repeat(1_201)]);
}
