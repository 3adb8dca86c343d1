//! The HTTP routes, through curl.

use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply};

use super::Curl;
use crate::gateway::rig::{hold_next_reply, running, sandbox};
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

fn rpc(sandbox: &Sandbox, gateway: &Gateway, method: &str, params: Value) -> Value {
    let request =
        json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).to_string();
    serde_json::from_str(&Curl::start(sandbox, gateway, "/rpc", &["-d", &request]).body()).unwrap()
}

fn post(chat: &str, id: &str, text: &str) -> String {
    json!({"id": chat, "messages": [{"id": id, "role": "user", "parts": [{"type": "text", "text": text}]}]}).to_string()
}

#[test]
fn events_go_on_from_the_last_id_with_nothing_lost_or_repeated() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let id = rpc(&sandbox, &gateway, "session.create", json!({}))["result"]["session_id"].take();
    let path = format!("/sessions/{}/events", id.as_str().unwrap());
    let mut whole = Curl::start(&sandbox, &gateway, &path, &[]);
    let first = whole.until("session.snapshot").remove(0).0.unwrap();
    rpc(&sandbox, &gateway, "prompt.submit", json!({"session_id": id, "text": "hi"}));
    let stored = |curl: &mut Curl| -> Vec<_> {
        curl.until("turn.complete")
            .into_iter()
            .filter_map(|(id, event)| Some((id?, event)))
            .collect()
    };
    let events = stored(&mut whole);
    assert!(events.iter().all(|(id, event)| event["cursor"] == **id));

    let again = format!("{path}?cursor={first}");
    let end = |events: &[(String, Value)]| events.last().unwrap().clone();
    assert_eq!(end(&stored(&mut Curl::start(&sandbox, &gateway, &again, &[]))), end(&events));
    let latest = format!("Last-Event-ID: {}", events[events.len() - 2].0);
    assert_eq!(
        stored(&mut Curl::start(&sandbox, &gateway, &again, &["-H", &latest])),
        [end(&events)]
    );
    assert_eq!(Curl::start(&sandbox, &gateway, &format!("{path}?cursor=x"), &[]).status(), 400);
    let refused = rpc(&sandbox, &gateway, "session.resume", json!({"session_id": id}));
    assert!(refused["error"]["data"]["detail"].as_str().unwrap().contains("needs the WebSocket"));
}

#[test]
fn somebody_who_only_watches_is_not_waited_for() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let id = rpc(&sandbox, &gateway, "session.create", json!({}))["result"]["session_id"].take();
    let mut watcher =
        Curl::start(&sandbox, &gateway, &format!("/sessions/{}/events", id.as_str().unwrap()), &[]);
    watcher.until("session.snapshot");
    sandbox.server.push(running("touch made"));
    rpc(&sandbox, &gateway, "prompt.submit", json!({"session_id": id, "text": "go"}));
    let settled = watcher.until("approval.settled").pop().unwrap().1;
    assert_eq!(settled["payload"]["answer"]["by"], "policy");
    watcher.until("turn.complete");
    assert!(!sandbox.folder.join("made").exists());
}

#[test]
fn every_post_needs_a_token_and_a_page_needs_an_allowed_origin() {
    let sandbox = sandbox();
    let gateway = Gateway::with(&sandbox, &["--allow-origin", "https://app.example"]);
    for path in ["/rpc", "/ai-sdk/chat", "/ai-sdk/chat/c/stop", "/ag-ui", "/ag-ui/c/stop"] {
        let from = |origin: &str, more: &[&str]| {
            Curl::bare(
                &sandbox,
                &gateway,
                path,
                &[&["-H", &format!("Origin: {origin}")], more].concat(),
            )
        };
        let refused = from("https://app.example", &["-d{}"]);
        let allows = "access-control-allow-origin: https://app.example";
        assert!(
            refused.status() == 401 && refused.head.contains(allows),
            "{path}: {}",
            refused.head
        );
        let asked = from(
            "https://app.example",
            &["-XOPTIONS", "-HAccess-Control-Request-Headers: authorization"],
        );
        assert!(
            asked.status() == 204 && asked.head.contains("allow-headers: authorization"),
            "{}",
            asked.head
        );
        let other = from("https://other.example", &["-XOPTIONS"]);
        assert!(other.status() == 403 && !other.head.contains("access-control-allow"));
    }
}

#[test]
fn a_repeated_post_joins_the_reply_and_a_bad_one_says_why() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let send =
        |body: &str| Curl::start(&sandbox, &gateway, "/ai-sdk/chat", &["--data-binary", body]);
    let gate = hold_next_reply(&sandbox);
    send(&post("c", "m1", "hi")).until("text-delta");
    let mut again = send(&post("c", "m1", "hi"));
    gate.open();
    for reply in [&mut again, &mut send(&post("c", "m1", "hi"))] {
        let events = reply.until("finish");
        assert_eq!(
            events.iter().filter_map(|it| it.1["delta"].as_str()).collect::<String>(),
            "Working done"
        );
    }
    assert_eq!(sandbox.server.requests().len(), 1);

    sandbox.write("large", " ".repeat((32 << 20) + 1));
    for (body, status, why) in [
        (post("c", "m1", "other").as_str(), 409, "operation_conflict"),
        (r#"{"id":"c","messages":[]}"#, 400, "`messages` is empty"),
        ("{", 400, "JSON"),
        ("@large", 413, "32 MiB"),
    ] {
        let refused = send(body);
        assert_eq!((refused.status(), refused.body().contains(why)), (status, true), "{body}");
    }
}

#[test]
fn a_message_does_not_wait_behind_a_later_approval_and_a_page_that_was_cut_off_gets_the_end() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let call = |path: &str, more: &[&str]| {
        Curl::start(&sandbox, &gateway, &format!("/ai-sdk/chat{path}"), more)
    };
    let gate = Gate::new();
    let asking = Reply::stream()
        .delta("First")
        .wait(&gate)
        .function_call("terminal", json!({"command": "true"}));
    sandbox.server.push(asking.finish());
    call("", &["-d", &post("c", "m1", "one")]).until("text-delta");
    let mut second = call("", &["-d", &post("c", "m2", "two")]);
    second.until("start");
    call("/c/messages", &[]).body();
    gate.open();
    second.until("finish");
    call("/c/stream", &[]).until("finish");
    assert_eq!(call("/c/stream", &[]).status(), 204);
    assert_eq!((call("/c", &["-XDELETE"]).status(), sandbox.sessions().len()), (204, 0));
}

#[test]
fn two_users_chats_of_one_name_are_two_sessions() {
    let sandbox = crate::users::rig::sandbox();
    let gateway = Gateway::start(&sandbox);
    for user in ["first", "second"] {
        let bearer = format!(
            "-HAuthorization: Bearer {}",
            sandbox.run(&["token", "--user", user]).ok().stdout.trim()
        );
        let call = |path: &str, more: &[&str]| {
            Curl::bare(&sandbox, &gateway, path, &[&[bearer.as_str()], more].concat())
        };
        assert_eq!(call("/ai-sdk/chat/c/messages", &[]).body(), "[]");
        call("/ai-sdk/chat", &["-d", &post("c", "m1", user)]).until("finish");
        assert!(call("/ai-sdk/chat/c/messages", &[]).body().contains(&format!("re: {user}")));
    }
}
