//! What a background agent and a question on the side are given, and may do.

use std::fs;

use serde_json::json;
use turnkeep_testkit::openai::Reply;

use super::{BACKGROUND, BTW, PREVIEW};
use crate::gateway::rig::{assert_has, last_message, running, said, sandbox};
use crate::support::gateway::Gateway;

#[test]
fn a_background_agent_has_the_sessions_settings_and_none_of_its_conversation() {
    let sandbox = sandbox();
    sandbox.configure("default_profile = 'p'\n[profiles.p]\ninstructions = 'Be brief.'");
    let cwd = sandbox.root.join("elsewhere");
    fs::create_dir(&cwd).unwrap();
    let gateway = Gateway::with(&sandbox, &["--approve", "allow"]);
    let mut session = gateway.create(json!({"cwd": cwd, "model": "small"}));
    session.ask("The old oak");
    session.call("session.update", json!({"model": "large"}));
    sandbox.server.push(running("pwd"));
    sandbox.server.push(Reply::text(["Nine"]));
    assert_eq!(BACKGROUND.run(&mut session)["text"], "Nine");

    let requests = sandbox.server.requests();
    assert_eq!(said(&requests[1]), "system: Be brief.\nuser: Count the plums\n");
    assert_eq!(requests[1].json()["model"], "large");
    assert_eq!(requests[1].tool_names(), ["terminal", "executions"]);
    assert!(requests[2].tool_results()[0].starts_with(cwd.as_str()));
    assert_eq!(session.call("execution.list", json!({}))["executions"][0]["label"], "pwd");

    session.ask("Next");
    assert_eq!(sandbox.context().last().unwrap(), "user: Next");
    BACKGROUND.run(&mut gateway.create(json!({"toolsets": []})));
    assert!(sandbox.server.requests().last().unwrap().tool_names().is_empty());
}

#[test]
fn a_question_on_the_side_reads_the_conversation_and_has_no_tools() {
    for api in ["openai", "openai-responses"] {
        let sandbox = sandbox();
        let gateway = Gateway::with(&sandbox, &["--approve", "allow", "--provider", api]);
        let mut session = gateway.session();
        sandbox.server.push(running("echo $((6 * 7)) rings"));
        sandbox.server.push(Reply::text(["It is old."]));
        session.ask("The old oak");
        sandbox.server.push(running("touch made"));
        sandbox.server.push(Reply::text(["The oak"]));
        assert_eq!(BTW.run(&mut session)["text"], "The oak");

        let request = &sandbox.server.requests()[2];
        for words in ["The old oak", "42 rings", "It is old."] {
            assert!(said(request).contains(words), "{}", said(request));
        }
        assert!(last_message(request).contains(BTW.param.1) && request.tool_names().is_empty());
        assert!(!sandbox.folder.join("made").exists());
    }
}

#[test]
fn a_tasks_approval_is_asked_on_its_parent_and_outlasts_the_parents_turn() {
    for (kind, choice) in [(BACKGROUND, "once"), (BACKGROUND, "deny"), (PREVIEW, "once")] {
        let sandbox = sandbox();
        let gateway = Gateway::start(&sandbox);
        let mut session = gateway.session();
        sandbox.server.push(running("touch made"));
        let task = kind.start(&mut session);
        let approval = session.until("approval.request");
        assert_has(&approval, json!({"task_id": task, "kind": "command", "detail": "touch made"}));
        assert!(approval["row_id"].is_null() && !sandbox.folder.join("made").exists());
        session.ask("Meanwhile");
        assert_eq!(session.snapshot()["approvals"], json!([approval]));

        let answer = json!({"approval_id": approval["approval_id"], "choice": choice});
        session.call("approval.respond", answer);
        assert_eq!(session.until("approval.settled")["task_id"], task);
        assert_eq!(session.until(kind.event).get("status"), None);
        assert_eq!(sandbox.folder.join("made").exists(), choice == "once");
    }
}

#[test]
fn the_parents_policy_answers_for_a_task() {
    for (policy, is_run) in [("allow", true), ("deny", false)] {
        let sandbox = sandbox();
        let gateway = Gateway::with(&sandbox, &["--approve", policy]);
        sandbox.server.push(running("touch made"));
        BACKGROUND.run(&mut gateway.session());
        assert_eq!(sandbox.folder.join("made").exists(), is_run);
        assert_eq!(sandbox.server.requests()[1].tool_results()[0].contains("declined"), !is_run);
    }
}

#[test]
fn cancelling_a_task_closes_its_approval() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    sandbox.server.push(running("touch made"));
    let task = BACKGROUND.start(&mut session);
    let approval = session.until("approval.request")["approval_id"].take();
    session.call("task.cancel", json!({"task_id": task}));
    session.until(BACKGROUND.event);
    let late = session.call("approval.respond", json!({"approval_id": approval, "choice": "once"}));
    assert_eq!(late, json!({"choice": "deny", "by": "closed"}));
    assert!(!sandbox.folder.join("made").exists());
}

#[test]
fn a_tasks_failure_that_quotes_its_text_or_the_conversation_leaks_neither() {
    let mut sandbox = sandbox();
    sandbox.set("TURNKEEP_LOG", "trace");
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    let (earlier, text) =
        ("the plum harvest begins on the ninth", "who else knows of the plum trees?");
    session.ask(earlier);
    let message = format!("bad ({earlier}) and ({text})");
    sandbox.server.push(Reply::error(400, json!({"error": {"message": message}})));
    session.call(BTW.method, json!({"text": text}));
    let cause = session.until(BTW.event)["cause"].to_string();
    assert!(cause.contains("bad (<prompt>) and (<prompt>)") && !cause.contains("plum"), "{cause}");
    assert!(!sandbox.log().contains("plum trees"));
}
