use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use crate::gateway::rig::{assert_has, sandbox};
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

const FLAGS: [&str; 8] =
    ["--temperature", "0.2", "--top-p", "0.9", "--max-output-tokens", "77", "--effort", "HIGH"];

/// The latest request, less what every request has.
fn settings(sandbox: &Sandbox) -> Value {
    let mut body = sandbox.last_body();
    let usual =
        ["model", "messages", "input", "tools", "stream", "stream_options", "include", "store"];
    body.as_object_mut()
        .unwrap()
        .retain(|key, _| !usual.contains(&key.as_str()) && key != "instructions");
    body
}

#[test]
fn each_api_is_sent_only_what_was_set_and_the_session_remembers_it() {
    let chat =
        json!({"temperature": 0.2, "top_p": 0.9, "max_tokens": 77, "reasoning_effort": "high"});
    let reasoning = json!({"summary": "auto", "effort": "high"});
    let responses =
        json!({"temperature": 0.2, "top_p": 0.9, "max_output_tokens": 77, "reasoning": reasoning});
    for (provider, unset, mut set) in [
        ("openai", json!({}), chat),
        ("openai-responses", json!({"reasoning": {"summary": "auto"}}), responses),
    ] {
        let sandbox = sandbox();
        sandbox.run(&["run", "--provider", provider, "One"]).ok();
        assert_eq!(settings(&sandbox), unset);
        sandbox.run(&[&["run", "-c", "Two"][..], &FLAGS].concat()).ok();
        assert_eq!(settings(&sandbox), set);
        sandbox.run(&["run", "-c", "--temperature", "0", "Three"]).ok();
        set["temperature"] = json!(0.0);
        assert_eq!(settings(&sandbox), set);
    }
}

#[test]
fn a_flag_beats_the_session_which_beats_the_profile_and_extra_fields_are_merged() {
    let sandbox = sandbox();
    let profile = |temperature: u8| {
        let keys = "provider = 'openai-responses'\nTop_P = 0.5\nextra_body = { topK = 4, top_p = 0.1, reasoning = { summary = 'detailed', effort = 'high' } }";
        sandbox.configure(format!(
            "default_profile = 'a'\n[profiles.a]\n{keys}\ntemperature = {temperature}"
        ));
    };
    profile(1);
    sandbox.run(&["run", "--effort", "low", "--top-p", "1", "One"]).ok();
    profile(2);
    sandbox.run(&["run", "-c", "Two"]).ok();
    let reasoning = json!({"summary": "detailed", "effort": "low"});
    assert_eq!(
        settings(&sandbox),
        json!({"temperature": 1.0, "top_p": 1.0, "topK": 4, "reasoning": reasoning})
    );
    sandbox.run(&["run", "-c", "--profile", "a", "Three"]).ok();
    assert_has(&settings(&sandbox), json!({"temperature": 2.0, "top_p": 0.5}));
}

#[test]
fn a_session_forgets_its_parameters_on_request_or_with_its_profile() {
    let sandbox = sandbox();
    sandbox.configure("[profiles.warm]\ntemperature = 1\n[profiles.plain]\n");
    sandbox.run(&["run", "--temperature", "0.3", "One"]).ok();
    sandbox.run(&["run", "-c", "--default-params", "--top-p", "1", "Two"]).ok();
    assert_eq!(settings(&sandbox), json!({"top_p": 1.0}));
    sandbox.run(&["run", "-c", "--profile", "warm", "Three"]).ok();
    assert_eq!(settings(&sandbox), json!({"temperature": 1.0}));
    sandbox.run(&["run", "-c", "--profile", "plain", "Four"]).ok();
    assert_eq!(settings(&sandbox), json!({}));
}

#[test]
fn one_that_cannot_be_honoured_is_an_error_and_does_not_stick() {
    let sandbox = sandbox();
    for (flags, words) in [
        (&["--temperature", "-1"][..], "must be a number from 0 to 2"),
        (&["--top-p", "NaN"], "must be a number from 0 to 1"),
        (&["--effort", "much"], "must be none, minimal"),
        (&["--provider", "codex", "--top-p", "1"], "provider `codex` cannot honour top_p"),
        (&["--provider", "codex", "--max-rounds", "1"], "--max-rounds does not apply"),
    ] {
        sandbox.run(&[&["run", "Hi"], flags].concat()).assert_fails(2, words);
    }
    sandbox.run(&["run", "One"]).ok();
    sandbox
        .server
        .push(Reply::error(400, json!({"error": {"message": "Unsupported: 'temperature'"}})));
    sandbox.run(&["run", "-c", "--temperature", "1", "Two"]).assert_fails(1, "temperature");
    sandbox.run(&["run", "-c", "Three"]).ok();
    assert_eq!(settings(&sandbox), json!({}));
    sandbox.configure("[profiles.a]\nextra_body = { messages = [] }");
    sandbox.run(&["run", "Hi"]).assert_fails(2, "line 2: `extra_body` cannot set `messages`");
}

#[test]
fn the_limit_on_output_goes_under_the_name_that_the_server_asks_for() {
    let sandbox = sandbox();
    let message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
    sandbox.server.push(Reply::error(400, json!({"error": {"message": message}})));
    sandbox.run(&["run", "--max-output-tokens", "9", "Hi"]).ok();
    assert_eq!(settings(&sandbox), json!({"max_completion_tokens": 9}));
}

#[test]
fn a_gateways_client_sets_changes_and_forgets_them() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.create(json!({"params": {"temperature": 1}}));
    session.call("session.update", json!({"params": {"effort": "low"}}));
    assert_eq!(session.until("session.updated"), json!({"params": {"effort": "low"}}));
    assert_eq!(session.snapshot()["params"], json!({"temperature": 1.0, "effort": "low"}));
    session.ask("one");
    assert_eq!(settings(&sandbox), json!({"temperature": 1.0, "reasoning_effort": "low"}));
    for params in
        [json!({"temperature": 3}), json!({"temprature": 1}), json!({"max_output_tokens": 0})]
    {
        assert_eq!(session.refusal("session.update", json!({"params": params})), "invalid_params");
    }
    session.call("session.update", json!({"default_params": true}));
    session.ask("two");
    assert_eq!(settings(&sandbox), json!({}));
}
