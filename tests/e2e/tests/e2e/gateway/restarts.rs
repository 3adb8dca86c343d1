//! What a gateway that starts with other settings may and may not change.

use rustix::process::Signal;
use serde_json::json;
use turnkeep_testkit::openai::{Reply, ScriptedServer};

use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

#[test]
fn a_conversation_goes_to_another_server_only_on_a_flag() {
    let (sandbox, other) = (Sandbox::new(), ScriptedServer::start().unwrap());
    other.push(Reply::text(["Hi"]));
    sandbox.run(&["run", "--base-url", &other.base_url(), "Hello"]).ok();
    let id = &sandbox.sessions()[0];
    let gateway = Gateway::start(&sandbox);
    let refusal = gateway.connect().error("session.resume", json!({"session_id": id}));
    assert_eq!(refusal["message"], "profile_mismatch");
    assert_eq!(sandbox.snapshot()["endpoint"], other.base_url());
    gateway.signal(Signal::TERM);
    let flagged = Gateway::with(&sandbox, &["--base-url", &sandbox.server.base_url()]);
    assert_eq!(flagged.join(id).first["endpoint"], sandbox.server.base_url());
}

#[test]
fn a_repeated_create_finds_its_session_under_a_new_default_model() {
    let sandbox = Sandbox::new();
    let create = |model: &str| {
        Gateway::with(&sandbox, &["--model", model]).create(json!({"request_id": "r"})).id
    };
    assert_eq!(create("one"), create("two"));
}

#[test]
fn the_token_is_masked_by_a_process_that_never_read_it() {
    let sandbox = Sandbox::new();
    let token = Gateway::start(&sandbox).token.clone();
    assert_eq!(sandbox.pipe(&["redact"], token.as_bytes()).ok().stdout, "[redacted:turnkeep]");
}
