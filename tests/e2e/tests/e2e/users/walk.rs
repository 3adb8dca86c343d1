//! Every method and route, with each scope: as the owner, as a stranger and with no token.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use turnkeep::adapters::memory::MemoryJournal;
use turnkeep_testkit::provider::ScriptedProvider;

use super::rig::{EVERY, sandbox, token};
use crate::support::gateway::Gateway;
use crate::support::peer::Refused;

const SCHEMA: &str = include_str!("../../../../../docs/gateway.schema.json");

/// Each route, and its status with no token, a user's and the admin's. `/` wants an upgrade.
/// Those that take a POST are tried in `clients::http`.
const ROUTES: [(&str, [u16; 3]); 14] = [
    ("/", [401, 400, 400]),
    ("/ag-ui", [405, 405, 405]),
    ("/ag-ui/{id}", [405, 405, 405]),
    ("/ag-ui/{id}/stop", [405, 405, 405]),
    ("/ai-sdk/chat", [405, 405, 405]),
    ("/ai-sdk/chat/{id}", [405, 405, 405]),
    ("/ai-sdk/chat/{id}/messages", [401, 200, 200]),
    ("/ai-sdk/chat/{id}/stop", [405, 405, 405]),
    ("/ai-sdk/chat/{id}/stream", [401, 204, 204]),
    ("/health", [200, 200, 200]),
    ("/metrics", [401, 403, 200]),
    ("/ready", [200, 200, 200]),
    ("/rpc", [405, 405, 405]),
    ("/sessions/{id}/events", [401, 404, 404]),
];

/// Requests, each with the scopes that it takes. One that names a session gets the one at hand.
fn cases(renewal: &str) -> Vec<(&'static str, &'static str, Value)> {
    let about = |mut params: Value| {
        params["session_id"] = Value::Null;
        params
    };
    let (none, input, command) =
        (json!({}), json!({"input_id": "m"}), json!({"execution_id": "e"}));
    let digest = turnkeep::Digest::of(b"a");
    vec![
        ("gateway.info", "read", none.clone()),
        ("auth.renew", "", json!({"token": renewal})),
        ("model.list", "configure", none.clone()),
        ("command.list", "shell", none.clone()),
        ("mcp.list", "shell", none.clone()),
        ("usage.get", "read", none.clone()),
        ("session.list", "read", none.clone()),
        ("session.list", "read shell", json!({"cwd": "/"})),
        ("session.create", "chat", json!({"title": "T", "toolsets": []})),
        ("session.create", "chat shell", json!({"cwd": "/"})),
        ("session.create", "chat shell", json!({"toolsets": ["terminal"]})),
        ("session.create", "chat shell", json!({"toolsets": ["files"]})),
        ("session.create", "chat", json!({"toolsets": [], "client_tools": [{"name": "pick"}]})),
        ("session.create", "chat configure", json!({"model": "large"})),
        ("session.create", "chat configure", json!({"metadata": 1})),
        ("session.create", "chat configure", json!({"instructions": "Be brief"})),
        ("session.create", "chat configure", json!({"params": {"top_p": 1}})),
        ("session.create", "chat configure", json!({"history": [{"role": "user", "text": "a"}]})),
        ("session.fork", "chat read", about(none.clone())),
        ("session.fork", "chat read configure", about(json!({"model": "large"}))),
        ("session.resume", "read", about(none.clone())),
        ("session.snapshot", "read", about(none.clone())),
        ("session.timeline", "read", about(json!({"turn_id": "t"}))),
        ("session.messages", "read", about(none.clone())),
        ("session.update", "chat", about(json!({"title": "T"}))),
        ("session.update", "chat configure", about(json!({"model": "large"}))),
        ("session.update", "chat configure", about(json!({"default_model": true}))),
        ("session.update", "chat configure", about(json!({"params": {"top_p": 1}}))),
        ("session.update", "chat configure", about(json!({"default_params": true}))),
        ("session.update", "chat approve configure shell", about(json!({"approve": "ask"}))),
        ("session.update", "chat approve configure shell", about(json!({"isolation": "none"}))),
        ("session.equip", "chat", about(json!({"client_tools": []}))),
        ("session.equip", "chat shell", about(json!({"mcp_servers": []}))),
        ("tool.respond", "chat", about(json!({"call_key": "k", "result": "r"}))),
        ("attachment.upload", "chat", about(json!({"digest": digest, "size": 1, "data": "YQ"}))),
        ("attachment.read", "read", about(json!({"digest": digest}))),
        ("prompt.submit", "chat configure", about(json!({"text": "Hi", "schema": {}}))),
        ("session.compact", "chat", about(none.clone())),
        ("session.continue", "chat", about(none.clone())),
        ("prompt.submit", "chat", about(json!({"text": "Hi", "input_id": "m"}))),
        ("prompt.cancel", "chat", about(input.clone())),
        ("prompt.resolve", "chat", about(json!({"input_id": "m", "action": "dismiss"}))),
        ("prompt.retry", "chat", about(input)),
        ("prompt.background", "chat", about(json!({"text": "Hi"}))),
        ("prompt.btw", "chat", about(json!({"text": "Hi"}))),
        ("preview.restart", "shell", about(json!({"url": "http://localhost:1"}))),
        ("task.cancel", "chat", about(json!({"task_id": "t"}))),
        ("approval.respond", "approve", about(json!({"approval_id": "a", "choice": "once"}))),
        ("shell.run", "shell", about(json!({"command": "true"}))),
        ("execution.list", "read", about(none.clone())),
        ("execution.read", "read", about(command.clone())),
        ("execution.observe", "read", about(json!({"items": [command]}))),
        ("execution.changes", "read", about(json!({"cursor": "x", "execution_ids": []}))),
        ("execution.kill", "shell", about(command)),
        ("session.interrupt", "chat", about(none.clone())),
        ("session.detach", "read", about(none.clone())),
        ("session.delete", "chat", about(none)),
    ]
}

/// None, each alone, each with `all`, all but each, and all.
fn scope_sets() -> BTreeSet<String> {
    let mut sets = BTreeSet::from([String::new(), EVERY.to_owned()]);
    for word in EVERY.split(' ') {
        let others: Vec<&str> = EVERY.split(' ').filter(|other| *other != word).collect();
        sets.extend([word.to_owned(), format!("{word} all"), others.join(" ")]);
    }
    sets
}

#[test]
fn every_method_and_route_is_closed_to_those_without_the_right() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let table = schema["properties"]["methods"]["properties"].as_object().unwrap();
    let covered: BTreeSet<&str> = cases("").iter().map(|case| case.0).collect();
    assert_eq!(covered, table.keys().map(String::as_str).collect(), "add the method to `cases`");
    assert_eq!(routes(), ROUTES.map(|route| route.0), "add the route to `ROUTES`");

    let sandbox = sandbox();
    let flags =
        ["--model", "small", "--max-user-requests-per-minute", "99999", "--max-user-turns", "999"];
    let gateway = Gateway::with(&sandbox, &flags);
    assert_eq!(gateway.handshake(&[]).unwrap_err(), Refused::Status(401));
    for scopes in scope_sets() {
        let tokens = [None, Some(token("owner", &scopes)), Some(gateway.token.clone())];
        for (route, statuses) in ROUTES {
            for (token, status) in tokens.iter().zip(statuses) {
                let response = gateway.get_as(token.as_deref(), &route.replace("{id}", "abcd"));
                assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{route}: {response}");
            }
        }
        for (caller, owner) in
            [("owner", Some("owner")), ("stranger", Some("owner")), ("stranger", None)]
        {
            let session = gateway.create(json!({"owner": owner, "toolsets": []})).id;
            walk(&gateway, caller, &scopes, &session);
        }
    }
}

fn walk(gateway: &Gateway<'_>, caller: &str, scopes: &str, session: &str) {
    let has = |word: &str| scopes.split(' ').any(|it| it == word);
    let (token, is_hidden) = (token(caller, scopes), caller != "owner" && !has("all"));
    let (mut peer, mut admin) = (gateway.connect_as(&token), gateway.connect());
    let mut stored =
        || admin.call("session.snapshot", json!({"session_id": session}))["cursor"].take();
    let before = stored();
    for (method, needs, mut params) in cases(&token) {
        let is_about_session =
            params.get_mut("session_id").map(|id| *id = session.into()).is_some();
        let request = peer.send(method, params.clone());
        let answer = peer.answer(&request).unwrap();
        let (word, place) = (
            &answer["error"]["message"],
            format!("{caller} [{scopes}] {method} {params}: {answer}"),
        );
        if is_about_session && is_hidden {
            let mut params = params.clone();
            params["session_id"] = "absent".into();
            let absent = peer.error(method, params).to_string().replace("absent", session);
            assert_eq!(word, "not_found", "{place}");
            assert_eq!(answer["error"].to_string(), absent);
        } else if needs.split_whitespace().all(has) {
            let is_refused = word == "forbidden" || place.contains("there is no session");
            assert!(!is_refused && !place.contains("parameter"), "{place}");
        } else {
            assert_eq!(word, "forbidden", "{place}");
        }
        if method == "session.list" && answer["result"].is_object() && params.get("cwd").is_none() {
            assert_eq!(answer.to_string().contains(session), !is_hidden, "{place}");
        }
        let told = format!("{answer} {:?}", peer.events);
        assert!(
            !told.contains("127.0.0.1") && (has("shell") || !told.contains("/folder")),
            "{place}"
        );
    }
    if is_hidden {
        assert_eq!(stored(), before);
        assert!(peer.events.iter().all(|event| event["session_id"] != session));
    }
}

/// A router lists its paths only in its `Debug`.
fn routes() -> Vec<String> {
    let host =
        turnkeep::Host::builder(Arc::new(ScriptedProvider::new()), Arc::new(MemoryJournal::new()));
    let router = format!("{:?}", turnkeep::Gateway::builder(host.build()).build().router::<()>());
    let paths =
        router.split('"').filter(|text| text.starts_with('/') && !text.contains("__private"));
    paths.map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect()
}
