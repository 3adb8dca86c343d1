//! The methods about sessions, and those about the gateway itself.

use std::fs;

use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use super::rig::{assert_has, each, hold_next_reply, said, sandbox};
use crate::support::gateway::Gateway;
use crate::support::peer::Peer;

#[test]
fn a_new_session_has_the_settings_asked_for_and_its_creator_is_subscribed() {
    let sandbox = sandbox();
    let cwd = sandbox.root.join("elsewhere");
    fs::create_dir(&cwd).unwrap();
    let gateway = Gateway::start(&sandbox);
    let settings = json!({"source": "web", "cwd": cwd, "model": "small", "title": "Plums"});
    let mut params = settings.clone();
    params["toolsets"] = json!([]);
    let mut session = gateway.create(params);
    assert_has(&session.first, settings);
    assert_has(
        &session.first,
        json!({
            "fence": 1, "provider": "openai", "running": false, "live_turn_id": null,
            "messages": [], "next_page": null, "submissions": [], "approvals": [],
            "executions": [], "last_failure": null,
        }),
    );
    assert!(session.first["cursor"].is_string() && session.first["capabilities"].is_object());

    session.ask("Hello");
    assert_eq!(session.rows(), ["user: Hello", "assistant: re: Hello"]);
    assert!(session.events.iter().all(|event| event["session_id"] == session.id));
    gateway.session().ask("With tools");
    let requests = sandbox.server.requests();
    assert!(requests[0].json()["model"] == "small" && requests[0].tool_names().is_empty());
    assert_eq!(requests[1].tool_names()[..2], ["terminal", "executions"]);
}

#[test]
fn a_repeated_create_gives_the_same_session_and_no_event_twice() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let params = json!({"request_id": "nightly", "title": "Plums"});
    let mut session = gateway.create(params.clone());
    let again = Peer::call(&mut session, "session.create", params);
    let other = session.error("session.create", json!({"request_id": "nightly", "title": "Pears"}));
    assert!(again["session_id"] == session.id && other["message"] == "operation_conflict");

    session.ask("One");
    session.ask("Two");
    assert_eq!(session.seen("turn.start").len(), 2);
    assert_eq!(sandbox.sessions(), [session.id]);
}

#[test]
fn sessions_are_listed_in_pages_the_latest_changed_first() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut peer = gateway.connect();
    assert_eq!(peer.call("session.list", json!({})), json!({"sessions": [], "next_page": null}));
    for number in 0..5 {
        peer.call("session.create", json!({"title": format!("No. {number}")}));
    }

    let (mut params, mut pages) = (json!({"limit": 2}), Vec::new());
    loop {
        let page = peer.call("session.list", params.clone());
        pages.push(page["sessions"].as_array().unwrap().clone());
        match &page["next_page"] {
            Value::Null => break,
            next => params["page"] = next.clone(),
        }
    }
    assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [2, 2, 1]);
    let listed = pages.concat();
    assert!(
        listed.iter().rev().is_sorted_by_key(|session| session["updated_ms"].as_u64().unwrap())
    );
    assert_eq!(each(&listed.into(), "session_id"), sandbox.sessions());
}

#[test]
fn older_rows_are_paged_backwards() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    for text in ["a", "b", "c"] {
        session.ask(text);
    }
    let newer = session.call("session.messages", json!({"limit": 4}));
    let older = session.call("session.messages", json!({"limit": 4, "page": newer["next_page"]}));
    assert_eq!(each(&newer["messages"], "text"), ["b", "re: b", "c", "re: c"]);
    assert_eq!(each(&older["messages"], "text"), ["a", "re: a"]);
    assert_eq!(older["next_page"], Value::Null);
    assert_eq!(
        session.call("session.messages", json!({}))["messages"],
        session.snapshot()["messages"]
    );
}

#[test]
fn an_update_reaches_every_client_and_the_next_request() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    let mut watcher = gateway.join(&session.id);
    let changes = json!({"title": "Plums", "model": "large"});
    assert_eq!(session.call("session.update", changes.clone()), json!({}));
    assert_eq!(watcher.until("session.updated"), changes);
    watcher.ask("Hello");
    assert_has(&session.snapshot(), changes);
    assert_eq!(sandbox.server.requests()[0].json()["model"], "large");
}

#[test]
fn a_detached_client_gets_no_more_events_of_that_session_but_those_of_its_others() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (mut left, mut kept, mut peer) = (gateway.session(), gateway.session(), gateway.connect());
    for session in [&left, &kept] {
        peer.call("session.resume", session.about(json!({})));
    }
    assert_eq!(peer.call("session.detach", left.about(json!({}))), json!({}));
    left.ask("Unheard");
    kept.ask("Heard");
    assert_eq!(peer.until("turn.complete")["turn_id"], "Heard");
    assert_eq!(peer.events, kept.events);
}

#[test]
fn a_compaction_is_a_turn_and_replaces_the_context() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (mut session, gate) = (gateway.session(), hold_next_reply(&sandbox));
    session.submit("Long story", "steer");
    assert_eq!(session.refusal("session.compact", json!({})), "session_busy");
    gate.open();
    session.until("turn.complete");

    sandbox.server.push(Reply::text(["In short"]));
    let turn = session.call("session.compact", json!({}))["turn_id"].take();
    assert_has(&session.until("turn.complete"), json!({"turn_id": turn, "status": "complete"}));
    session.ask("Go on");
    assert_eq!(session.rows()[2..4], ["user: /compact", "notice: Context compacted"]);
    let context = said(&sandbox.server.requests()[2]);
    assert!(context.contains("In short") && !context.contains("Long story"), "{context}");
}

#[test]
fn only_an_idle_session_can_be_deleted_and_its_watchers_are_told() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let (mut session, gate) = (gateway.session(), hold_next_reply(&sandbox));
    let mut watcher = gateway.join(&session.id);
    session.submit("Hello", "steer");
    assert_eq!(session.refusal("session.delete", json!({})), "session_busy");
    gate.open();
    session.until("turn.complete");

    assert_eq!(session.call("session.delete", json!({})), json!({}));
    watcher.until("session.deleted");
    assert_eq!(watcher.refusal("session.resume", json!({})), "not_found");
    assert!(sandbox.sessions().is_empty());
}

#[test]
fn a_session_that_another_process_owns_is_locked() {
    let sandbox = sandbox();
    let (gateway, gate) = (Gateway::start(&sandbox), hold_next_reply(&sandbox));
    let mut run = sandbox.start(&["run", "Hello"]);
    run.expect("Working");
    let id = &sandbox.sessions()[0];
    let refused = gateway.connect().error("session.resume", json!({"session_id": id}));
    assert_eq!(refused["message"], "session_locked");
    gate.open();
    run.finish().ok();
    assert_eq!(gateway.join(id).rows(), ["user: Hello", "assistant: Working done"]);
}

#[test]
fn the_gateway_names_its_models_and_serves_one_profile() {
    let sandbox = sandbox();
    sandbox.configure("[profiles.work]\nmodel = 'small'\n[profiles.home]\nmodel = 'large'");
    sandbox.server.set_models(["large", "small"]);
    let gateway = Gateway::with(&sandbox, &["--profile", "work"]);
    let mut peer = gateway.connect();
    assert_has(&peer.call("gateway.info", json!({})), json!({"profile": "work"}));
    assert_eq!(peer.call("model.list", json!({})), json!({"models": ["large", "small"]}));
    assert_eq!(peer.call("session.create", json!({"profile": "work"}))["profile"], "work");
    for method in ["model.list", "session.list", "session.create"] {
        assert_eq!(peer.error(method, json!({"profile": "home"}))["message"], "profile_mismatch");
    }
    assert_eq!(sandbox.sessions().len(), 1);
}
