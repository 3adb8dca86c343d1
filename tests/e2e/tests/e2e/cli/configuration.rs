use insta::assert_snapshot;
use turnkeep_testkit::openai::{Reply, Request, ScriptedServer};

use crate::support::sandbox::Sandbox;
use crate::support::token;

fn sent(sandbox: &Sandbox, args: &[&str]) -> Request {
    sandbox.server.push(Reply::text(["ok"]));
    sandbox.run(&[&["run"], args, &["Hello"]].concat()).ok();
    sandbox.server.requests().pop().unwrap()
}

/// The manual's example, with each server's origin swapped for the scripted one's.
fn documented_example(server: &ScriptedServer) -> String {
    let manual = include_str!("../../../../../docs/configuration.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let lines = example.lines().map(|line| match line.strip_prefix("base_url = \"") {
        Some(url) => {
            let path = url.splitn(4, '/').nth(3).unwrap();
            format!("base_url = \"{}{path}\n", server.base_url().trim_end_matches("v1"))
        }
        None => format!("{line}\n"),
    });
    lines.collect()
}

#[test]
fn each_example_profile_sends_its_own_key_to_its_own_path() {
    let mut sandbox = Sandbox::unconfigured();
    sandbox.configure(documented_example(&sandbox.server));
    for name in ["OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "OPENROUTER_API_KEY"] {
        sandbox.set(name, &format!("value of {name}"));
    }
    let requests = ["openai", "azure", "openrouter", "ollama"].map(|profile| {
        let request = sent(&sandbox, &["--profile", profile]);
        let headers =
            ["authorization", "api-key", "x-title"].map(|name| request.header(name).unwrap_or("-"));
        format!("{} {} | {}", request.path, request.json()["model"], headers.join(" | "))
    });
    assert_snapshot!(requests.join("\n"), @r#"
    /v1/chat/completions "gpt-5" | Bearer value of OPENAI_API_KEY | - | -
    /openai/deployments/my-deployment/chat/completions?api-version=2024-10-21 "my-deployment" | - | value of AZURE_OPENAI_API_KEY | -
    /api/v1/chat/completions "openai/gpt-5" | Bearer value of OPENROUTER_API_KEY | - | turnkeep
    /v1/chat/completions "llama3.2" | - | - | -
    "#);
}

#[test]
fn flags_beat_the_session_which_beats_the_profile_which_beats_the_environment() {
    let mut sandbox = Sandbox::unconfigured();
    let url = sandbox.server.base_url();
    let profile = |model: &str, path: &str| {
        format!(
            "default_profile = 'p'\n[profiles.p]\nmodel = '{model}'\nbase_url = '{url}/{path}'\ninstructions = 'Be brief.'"
        )
    };
    let place = |request: Request| format!("{} {}", request.path, request.json()["model"]);
    sandbox.set("OPENAI_BASE_URL", &format!("{url}/environment"));
    sandbox.configure(profile("first", "first"));
    assert_eq!(place(sent(&sandbox, &[])), r#"/v1/first/chat/completions "first""#);
    assert_eq!(sandbox.context()[0], "system: Be brief.");
    sandbox.configure(profile("second", "second"));
    assert_eq!(place(sent(&sandbox, &["-c"])), r#"/v1/first/chat/completions "first""#);
    sent(&sandbox, &["-c", "--model", "flag", "--base-url", &format!("{url}/flag")]);
    assert_eq!(place(sent(&sandbox, &["-c"])), r#"/v1/flag/chat/completions "flag""#);
    sandbox
        .run(&["run", "-c", "--provider", "demo", "Hello"])
        .assert_fails(2, "belongs to provider `openai`");
    sandbox.configure("");
    sandbox.run(&["run", "-c", "Hello"]).assert_fails(2, "there is no profile `p`");
}

#[test]
fn ordinary_variations_of_the_file_work_like_the_clean_one() {
    let sandbox = Sandbox::unconfigured();
    let url = sandbox.server.base_url();
    let clean = format!(
        "default_profile = 'home'\n[profiles.home]\nprovider = 'openai'\nmodel = 'M'\nbase_url = '{url}'\n"
    );
    let shouted = format!(
        "Default_Profile=' HOME '\n[ PROFILES.Home ]\n\tProvider='OpenAI'\nMODEL='M '\nBase_URL=' {url}/ '"
    );
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for config in [clean.into_bytes(), shouted.into_bytes(), windows.into_bytes(), utf16] {
        sandbox.configure(config);
        assert_eq!(sent(&sandbox, &[]).json()["model"], "M");
    }
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line_and_never_its_value() {
    let (sandbox, token) = (Sandbox::unconfigured(), token());
    let printed = [
        "base_ulr = 'x'".to_owned(),
        "provider = 'opnai'".to_owned(),
        "context_window = -1".to_owned(),
        "toolsets = ['termnal']".to_owned(),
        "model = 'a'\nModel = 'b'".to_owned(),
        format!("api_key = '{token}'"),
        format!("api_key_env = '{token}'"),
        format!("headers = {{ x = {token} }}"),
        "api_key_env = 'WORK_KEY'".to_owned(),
        "model\u{a0}= 'a'".to_owned(),
    ]
    .map(|line| {
        sandbox.configure(format!("[profiles.work]\n{line}\n"));
        let ran = sandbox.run(&["run", "--profile", "work", "Hello"]);
        assert!(!ran.stderr.contains(&token));
        ran.to_string()
    });
    assert_snapshot!(printed.join("\n"));
}

#[test]
fn a_remembered_server_gets_the_key_that_it_had_but_not_another_servers() {
    let (mut sandbox, other) = (Sandbox::unconfigured(), ScriptedServer::start().unwrap());
    let key_of = |request: Request| request.header("authorization").map(str::to_owned);
    sandbox.set("OPENAI_API_KEY", "first");
    sent(&sandbox, &["--base-url", &sandbox.server.base_url()]);
    assert_eq!(key_of(sent(&sandbox, &["-c"])).as_deref(), Some("Bearer first"));

    sandbox.set("OPENAI_BASE_URL", &other.base_url());
    sandbox.set("OPENAI_API_KEY", "second");
    assert_eq!(key_of(sent(&sandbox, &["-c"])), None);

    sandbox.configure("[profiles.work]\napi_key_env = 'OPENAI_API_KEY'");
    other.push(Reply::text(["ok"]));
    sandbox.run(&["run", "-c", "--profile", "work", "Hello"]).ok();
    assert_eq!(key_of(other.requests().remove(0)).as_deref(), Some("Bearer second"));
}
