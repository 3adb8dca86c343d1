//! Going on with another provider.

use serde_json::json;
use turnkeep_testkit::openai::Reply;

use super::fork;
use crate::gateway::rig::sandbox;
use crate::support::gateway::Gateway;
use crate::support::session::Session;

const MODELS: [&str; 3] = ["openai", "openai-responses", "anthropic"];

#[test]
fn between_any_two_models_the_calls_go_along_and_no_vendors_own_data() {
    for (from, to) in MODELS.into_iter().flat_map(|from| MODELS.map(|to| (from, to))) {
        let sandbox = sandbox();
        let url = sandbox.server.base_url();
        let profile = |name, kind| {
            format!(
                "[profiles.{name}]\nprovider = '{kind}'\nmodel = '{name}'\nbase_url = '{url}'\n"
            )
        };
        sandbox.configure(profile("old", from) + &profile("new", to));
        let call = Reply::stream()
            .reasoning("Musing")
            .function_call("terminal", json!({"command": "echo plums"}));
        sandbox.server.push(call.finish());
        sandbox
            .run(&["run", "--profile", "old", "--temperature", "1", "--approve", "allow", "One"])
            .ok();
        let forked = sandbox.run(&["fork", &sandbox.sessions()[0], "--profile", "new"]).ok();
        assert!(forked.stderr.contains("`new`. Not carried over: earlier reasoning"), "{forked}");

        sandbox.run(&["run", "-c", "Two"]).ok();
        let body = sandbox.last_body();
        assert!(body["model"] == "new" && body["temperature"].is_null(), "{body}");
        assert!(
            !body.to_string().contains("Musing") && !body.to_string().contains("signature"),
            "{body}"
        );
        assert!(sandbox.tool_results()[0].starts_with("plums\n"), "{from} to {to}");
    }
}

#[test]
fn a_turn_is_named_by_its_id_or_its_number() {
    let sandbox = sandbox();
    sandbox.run(&["run", "One"]).ok();
    sandbox.run(&["run", "-c", "--input-id", "second", "Two"]).ok();
    let original = sandbox.sessions().remove(0);
    for turn in ["second", "2"] {
        let id = fork(&sandbox, &original, &["--before", turn, "--model", "large"]);
        sandbox.run(&["run", "--session", &id, "Other"]).ok();
        assert_eq!(sandbox.context(), ["user: One", "assistant: re: One", "user: Other"]);
        assert_eq!(sandbox.last_body()["model"], "large");
    }
    sandbox.run(&["fork", &original, "--before", "3"]).assert_fails(2, "no turn 3");
    sandbox.run(&["run", "-c", "--provider", "demo", "Hi"]).assert_fails(2, "turnkeep fork");
}

#[test]
fn a_gateway_forks_onto_another_of_its_profiles() {
    let sandbox = sandbox();
    sandbox.configure("[profiles.a]\nmodel = 'small'\n[profiles.b]\nprovider = 'openai-responses'\nmodel = 'large'");
    let gateway = Gateway::with(&sandbox, &["--profile", "a", "--profiles", "b"]);
    let mut original = gateway.session();
    original.ask("One");
    let mut peer = gateway.connect();
    let snapshot = peer.call("session.fork", original.about(json!({"profile": "b"})));
    Session::new(peer, snapshot).ask("Two");
    assert!(sandbox.last_body()["model"] == "large" && sandbox.last_body()["input"].is_array());
    assert_eq!(sandbox.context(), ["user: One", "assistant: re: One", "user: Two"]);

    let id = fork(&sandbox, &original.id, &["--connect", "--profile", "b"]);
    assert_eq!(gateway.join(&id).snapshot()["profile"], "b");
}
