//! What holds for every kind of side task.

use rustix::process::Signal;
use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply};

use super::{BACKGROUND, KINDS};
use crate::gateway::rig::{assert_has, each, hold_next_reply, running, said, sandbox};
use crate::support::gateway::Gateway;
use crate::support::lifeline::Lifeline;

#[test]
fn a_task_is_answered_at_once_and_its_result_comes_as_an_event_even_before_any_turn() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    for kind in KINDS {
        let (mut session, gate) = (gateway.session(), hold_next_reply(&sandbox));
        let task = kind.start(&mut session);
        assert!(task.as_str().unwrap().starts_with(kind.prefix), "{task}");
        assert_eq!(session.until("task.start")["task_id"], task);
        gate.wait_reached();
        assert_eq!(session.snapshot()["tasks"][0]["task_id"], task);
        assert!(said(sandbox.server.requests().last().unwrap()).contains(kind.param.1));

        gate.open();
        let mut expected = json!({"task_id": task, "text": "Working done"});
        if kind.method == "prompt.btw" {
            expected["question"] = kind.param.1.into();
        }
        assert_eq!(session.until(kind.event), expected);
        assert_has(
            &session.snapshot(),
            json!({"messages": [], "submissions": [], "running": false}),
        );
        assert_eq!(each(&session.stored().into(), "type"), ["task.start", kind.event]);
    }
    let listed = gateway.connect().call("session.list", json!({}));
    assert_eq!((each(&listed["sessions"], "session_id").len(), sandbox.sessions().len()), (3, 3));
}

#[test]
fn a_task_runs_beside_a_turn_and_leaves_no_trace_in_the_conversation() {
    let sandbox = sandbox();
    let gateway = Gateway::with(&sandbox, &["--approve", "allow"]);
    let (mut session, gate) = (gateway.session(), hold_next_reply(&sandbox));
    session.submit("Main", "steer");
    while session.rows() != ["user: Main", "assistant: Working"] {}
    let before = session.snapshot();
    for kind in KINDS {
        let aside = Reply::stream().reasoning("Aside").delta("Aside");
        sandbox.server.push(aside.function_call("terminal", json!({"command": "true"})).finish());
        sandbox.server.push(Reply::text(["Aside, done"]));
        assert_eq!(kind.run(&mut session).get("status"), None);
        let after = session.snapshot();
        for field in ["messages", "submissions", "live_turn_id"] {
            assert_eq!(after[field], before[field], "{}", kind.method);
        }
    }

    gate.open();
    assert_eq!(session.until("turn.complete")["turn_id"], "Main");
    for kind in ["row.put", "message.delta", "reasoning.delta"] {
        assert!(!json!(session.seen(kind)).to_string().contains("Aside"), "{kind}");
    }
    assert!(session.seen("execution.start").iter().all(|start| start["row_id"].is_null()));
    session.ask("Next");
    assert_eq!(sandbox.context(), ["user: Main", "assistant: Working done", "user: Next"]);
}

#[test]
fn a_bad_request_starts_no_task() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    for kind in KINDS {
        let name = kind.param.0;
        for bad in [json!(""), json!(" \n"), json!(7), json!(["a"]), Value::Null] {
            assert_eq!(session.refusal(kind.method, json!({name: bad})), "invalid_params", "{bad}");
        }
        for more in [json!({"request_id": 7}), json!({"context": 7}), json!({"cwd": false})] {
            assert_eq!(session.refusal(kind.method, kind.params(more)), "invalid_params");
        }
        let elsewhere = kind.params(json!({"profile": "other"}));
        assert_eq!(session.refusal(kind.method, elsewhere), "profile_mismatch");
        let unused = kind.params(json!({"session_id": "unused"}));
        assert_eq!(session.error(kind.method, unused)["message"], "not_found");
    }
    assert_eq!(session.refusal("task.cancel", json!({"task_id": "bg_1"})), "not_found");
    assert!(session.snapshot()["tasks"] == json!([]) && sandbox.server.requests().is_empty());
}

#[test]
fn a_repeated_request_id_gives_the_same_task_even_after_a_restart() {
    for kind in KINDS {
        let (sandbox, params) = (sandbox(), kind.params(json!({"request_id": "once"})));
        let gateway = Gateway::start(&sandbox);
        let mut session = gateway.session();
        let answer = session.call(kind.method, params.clone());
        assert_eq!(session.call(kind.method, params.clone()), answer);
        session.until(kind.event);
        drop(gateway);

        let gateway = Gateway::start(&sandbox);
        let mut session = gateway.join(&session.id);
        assert_eq!(session.call(kind.method, params), answer);
        let other = json!({"request_id": "once", kind.param.0: "http://other.invalid/"});
        assert_eq!(session.refusal(kind.method, other), "operation_conflict");
        assert_eq!(sandbox.server.requests().len(), 1);
    }
}

#[test]
fn a_result_or_a_failure_is_kept_for_a_client_that_was_away() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    for kind in KINDS {
        let mut away = gateway.session();
        away.call("session.detach", json!({}));
        let mut ends = Vec::new();
        let broke = Reply::error(402, json!({"error": {"message": "Out of credit"}}));
        for reply in [Reply::text(["Found"]), broke] {
            let count = sandbox.server.requests().len();
            sandbox.server.push(reply);
            ends.push(kind.start(&mut away));
            sandbox.server.wait_for_requests(count + 1);
        }

        let mut back = gateway.resume(&away.id, &away.first["cursor"]);
        let mut results = [back.until(kind.event), back.until(kind.event)];
        results.sort_by_key(|result| result["task_id"] != ends[0]);
        assert_has(&results[0], json!({"task_id": ends[0], "text": "Found"}));
        assert_has(&results[1], json!({"status": "error", "failure_reason": "billing_wall"}));
        assert!(results[1]["cause"].as_str().unwrap().contains("Out of credit"));
        let snapshot = gateway.join(&away.id).first;
        assert_has(&snapshot["tasks"][0], json!({"task_id": ends[0], "text": "Found"}));
        assert_has(&snapshot["tasks"][1], json!({"failure_reason": "billing_wall"}));
        assert_eq!(snapshot["last_failure"], Value::Null);
    }
}

#[test]
fn a_task_that_is_lost_to_a_restart_says_so_and_is_not_run_again() {
    for (kind, signal) in KINDS.iter().zip([Signal::KILL, Signal::TERM, Signal::KILL]) {
        let sandbox = sandbox();
        let gateway = Gateway::start(&sandbox);
        let (mut session, gate) = (gateway.session(), hold_next_reply(&sandbox));
        let task = kind.start(&mut session);
        gate.wait_reached();
        gateway.signal(signal);

        let gateway = Gateway::start(&sandbox);
        let mut session = gateway.resume(&session.id, &session.first["cursor"]);
        assert_has(
            &session.until(kind.event),
            json!({"task_id": task, "status": "interrupted", "failure_reason": "host_restarted"}),
        );
        session.ask("Hello");
        assert_eq!((sandbox.server.requests().len(), sandbox.sessions().len()), (2, 1));
    }
}

#[test]
fn a_cancelled_task_ends_with_its_command() {
    let sandbox = sandbox();
    let gateway = Gateway::with(&sandbox, &["--approve", "allow"]);
    let (mut session, mut lifeline) = (gateway.session(), Lifeline::new(&sandbox.folder));
    sandbox.server.push(running(&lifeline.command()));
    let task = BACKGROUND.start(&mut session);
    lifeline.wait_for_start();
    assert_eq!(session.call("task.cancel", json!({"task_id": task})), json!({}));
    assert_has(&session.until(BACKGROUND.event), json!({"task_id": task, "status": "interrupted"}));
    lifeline.wait_for_end();
    assert_eq!(sandbox.server.requests().len(), 1);
}

#[test]
fn a_ninth_task_is_refused_until_one_has_ended() {
    let (sandbox, gate) = (sandbox(), Gate::new());
    let held = Reply::stream().wait(&gate).delta("Done").finish();
    sandbox.server.set_fallback(move |_| held.clone());
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    let tasks: Vec<Value> = KINDS.iter().cycle().take(8).map(|k| k.start(&mut session)).collect();
    sandbox.server.wait_for_requests(8);
    for (kind, task) in KINDS.iter().zip(&tasks) {
        assert_eq!(session.refusal(kind.method, kind.params(json!({}))), "queue_full");
        session.call("task.cancel", json!({"task_id": task}));
        assert_has(&session.until(kind.event), json!({"task_id": task, "status": "interrupted"}));
        kind.start(&mut session);
    }
    BACKGROUND.start(&mut gateway.session());
}
