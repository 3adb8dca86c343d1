//! Tools that the client runs.

use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use crate::support::calls::calling;
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;
use crate::support::session::Session;
use crate::support::token;

/// A session whose model has just called `locate`, and that request.
fn asked(sandbox: &Sandbox, gateway: &Gateway<'_>) -> (Session, Value) {
    let tool = json!({"name": "locate", "description": "Where the user is", "parameters": {"type": "object"}});
    let mut session = gateway.create(json!({"client_tools": [tool], "toolsets": []}));
    sandbox.server.push(calling("locate", json!({"exact": true})));
    session.submit("Where am I?", "queue");
    let request = session.until("tool.request");
    (session, request)
}

#[test]
fn a_call_waits_through_a_restart_under_any_policy_and_the_first_answer_wins() {
    for policy in ["ask", "allow", "deny", "wait"] {
        let sandbox = Sandbox::new();
        let gateway = Gateway::with(&sandbox, &["--approve", policy]);
        let (session, request) = asked(&sandbox, &gateway);
        assert_eq!(
            json!([request["name"], request["arguments"]]),
            json!(["locate", {"exact": true}])
        );
        drop(gateway);
        assert_eq!(sandbox.run(&["approvals", "--json"]).last_json(), json!([]));

        let gateway = Gateway::with(&sandbox, &["--approve", policy]);
        let (mut session, key) = (gateway.join(&session.id), &request["call_key"]);
        assert_eq!(
            json!([session.first["tool_requests"], session.first["approvals"]]),
            json!([[request], []])
        );
        assert_eq!(
            session.refusal("approval.respond", json!({"approval_id": key, "choice": "once"})),
            "not_found"
        );
        sandbox.server.push(Reply::text(["In Oslo."]));
        let won =
            session.call("tool.respond", json!({"call_key": key, "result": {"city": "Oslo"}}));
        assert_eq!(won, json!({"result": r#"{"city":"Oslo"}"#}));
        assert_eq!(session.call("tool.respond", json!({"call_key": key, "error": "late"})), won);
        assert_eq!(session.until("turn.complete")["status"], "complete");
        assert_eq!(sandbox.tool_results(), [r#"{"city":"Oslo"}"#]);
        assert_eq!(
            (sandbox.tool_names(), sandbox.server.requests().len()),
            (vec!["locate".to_owned()], 2)
        );
        assert_eq!(session.seen("tool.settled").len(), 1);
        assert!(
            session.seen("approval.settled").is_empty()
                && session.snapshot()["tool_requests"].is_null()
        );
    }
}

#[test]
fn an_error_reaches_the_model_and_is_masked_before_it_is_stored() {
    let sandbox = Sandbox::new();
    let gateway = Gateway::start(&sandbox);
    let (mut session, request) = asked(&sandbox, &gateway);
    let key = &request["call_key"];
    for wrong in [json!({"call_key": key}), json!({"call_key": key, "result": "a", "error": "b"})] {
        assert_eq!(session.refusal("tool.respond", wrong), "invalid_params");
    }
    assert_eq!(
        session.refusal("tool.respond", json!({"call_key": "other", "result": ""})),
        "not_found"
    );
    sandbox.server.push(Reply::text(["No luck."]));
    session.call("tool.respond", json!({"call_key": key, "error": format!("refused {}", token())}));
    session.until("turn.complete");
    assert!(sandbox.tool_results()[0].starts_with("refused [redacted:"));
    assert_eq!(session.snapshot()["messages"][1]["status"], "error");
    assert!(sandbox.files().iter().all(|(_, text)| !text.contains(&token())));
}

#[test]
fn after_a_stop_or_a_timeout_the_model_hears_that_the_call_may_have_run() {
    let sandbox = Sandbox::new();
    sandbox.configure("[profiles.brief]\napproval_timeout_seconds = 1");
    let gateway = Gateway::start(&sandbox);
    let (mut session, request) = asked(&sandbox, &gateway);
    session.call("session.interrupt", json!({}));
    session.until("turn.complete");
    let late = json!({"call_key": request["call_key"], "result": "Oslo"});
    assert_eq!(session.refusal("tool.respond", late), "operation_conflict");
    sandbox.server.set_fallback(|_| Reply::text(["Fine."]));
    session.ask("And now?");
    assert!(sandbox.tool_results()[0].contains("may have run"), "{:?}", sandbox.tool_results());

    drop(gateway);
    let gateway = Gateway::with(&sandbox, &["--profile", "brief"]);
    let (mut session, request) = asked(&sandbox, &gateway);
    assert!(
        request["expires_ms"].is_u64() && session.until("turn.complete")["status"] == "complete"
    );
    assert!(sandbox.tool_results()[0].contains("did not answer in time. It may have run"));
}

#[test]
fn tools_that_a_model_could_not_take_are_refused_at_once() {
    let sandbox = Sandbox::new();
    let gateway = Gateway::start(&sandbox);
    let many =
        |count: usize| (0..count).map(|it| json!({"name": format!("t{it}")})).collect::<Value>();
    let long = |bytes: usize| json!([{"name": "a", "description": "x".repeat(bytes)}]);
    for tools in [many(64), long((64 << 10) - 40)] {
        gateway.create(json!({"client_tools": tools}));
    }
    for (tools, words) in [
        (many(65), "over the limit"),
        (long(64 << 10), "over the limit"),
        (json!([{"name": "a b"}]), "letters, digits"),
        (json!([{"name": "a"}, {"name": "a"}]), "two client tools"),
        (json!([{"name": "terminal"}]), "one of the host's"),
        (json!([{"name": "a", "parameters": "text"}]), "parameters"),
    ] {
        let error = gateway.connect().error("session.create", json!({"client_tools": tools}));
        assert!(error.to_string().contains(words), "{error}");
    }
}
