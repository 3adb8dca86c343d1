//! The tests that need Node.js. `cargo xtask real mcp` installs their packages and runs them.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::Child;

use rustix::process::Signal;
use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use super::{calls, flags_for, scripted_server};
use crate::repl::rig::Terminal;
use crate::support::calls::calling;
use crate::support::gateway::Gateway;
use crate::support::lifeline::Lifeline;
use crate::support::sandbox::{PROGRAM, Sandbox};

const ALLOW: [&str; 2] = ["--approve", "allow"];

fn sandbox() -> Sandbox {
    let modules = env::var("TURNKEEP_TEST_MCP_MODULES").expect("run `cargo xtask real mcp`");
    let mut sandbox = Sandbox::new();
    sandbox.set("PATH", &format!("{modules}/.bin:{}", env::var("PATH").unwrap()));
    std::os::unix::fs::symlink(modules, sandbox.root.join("node_modules")).unwrap();
    sandbox
}

fn scripted(sandbox: &Sandbox, args: &[&str]) -> Vec<&'static str> {
    [flags_for(sandbox, json!({"shop": scripted_server(sandbox, args)})), ALLOW].concat()
}

fn echo() -> (&'static str, Value) {
    ("shop__echo", json!({"say": "hi"}))
}

/// The scripted server over HTTP, and its URL. It ends with its input.
fn over_http(sandbox: &Sandbox, key: &str) -> (Child, String) {
    let entry = scripted_server(sandbox, &[]);
    let mut node = sandbox.command("node", &[entry["args"][0].as_str().unwrap(), "http"]);
    let mut server = node.env("KEY", key).env("CALLS", sandbox.root.join("calls")).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (server, url)
}

#[test]
#[ignore = "needs Node.js: cargo xtask real mcp"]
fn the_conformance_suites_client_scenarios_pass() {
    let sandbox = sandbox();
    sandbox.write("client.mjs", include_str!("conformance.mjs"));
    let old_era = ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"];
    let new_era = [
        "tools_call",
        "request-metadata",
        "sep-2322-client-request-state",
        "http-standard-headers",
        "http-custom-headers",
        "http-invalid-tool-headers",
        "json-schema-ref-no-deref",
        "json-schema-2020-12-preservation",
    ];
    let old_era = old_era.map(|scenario| ("@modelcontextprotocol/conformance", scenario, &[][..]));
    let new_era = new_era.map(|it| ("conformance-next", it, &["--spec-version", "2026-07-28"][..]));
    let mut failures = String::new();
    for (package, scenario, version) in old_era.into_iter().chain(new_era) {
        let (suite, client) = (
            format!("../node_modules/{package}/dist/index.js"),
            format!("node client.mjs {PROGRAM}"),
        );
        let args =
            [&[&suite, "client", "--command", &client, "--scenario", scenario], version].concat();
        let ran = sandbox.ran(sandbox.command("node", &args).output().unwrap());
        if ran.status != Some(0)
            || ran.stderr.contains("Passed: 0/")
            || !ran.stderr.contains("OVERALL: PASSED")
        {
            failures += &format!("{package} {scenario}: {ran}\n");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
#[ignore = "needs Node.js: cargo xtask real mcp"]
fn the_reference_servers_and_one_of_the_new_era_work() {
    let mut sandbox = sandbox();
    sandbox.set("COLOUR", "mauve");
    std::fs::write(sandbox.root.join("modern.mjs"), include_str!("modern.mjs")).unwrap();
    let flags = flags_for(
        &sandbox,
        json!({
            "all": {"command": "mcp-server-everything", "env": {"GIVEN": "${COLOUR}ish"}},
            "disk": {"command": "mcp-server-filesystem", "args": ["."]},
            "new": {"command": "node", "args": ["../modern.mjs"]},
        }),
    );
    let file = sandbox.folder.join("note");
    let (_, results) = sandbox.make_calls(
        &[flags, ALLOW].concat(),
        &[
            ("all__get-sum", json!({"a": 2, "b": 3})),
            ("all__get-env", json!({})),
            ("disk__write_file", json!({"path": file, "content": "plums"})),
            ("disk__read_text_file", json!({"path": file})),
            ("new__greet", json!({})),
            ("all__get-tiny-image", json!({})),
        ],
    );
    assert_eq!(
        [&results[0], &results[3], &results[4]],
        ["The sum of 2 and 3 is 5.", "plums", "hello from the new era"]
    );
    assert!(
        results[1].contains("mauveish")
            && !results[1].contains("COLOUR")
            && !results[1].contains("OPENAI")
    );
    assert!(sandbox.last_body().to_string().contains("data:image/png;base64,"));

    let doctor = sandbox.run(&[&["doctor"][..], &flags].concat()).ok();
    assert!(
        doctor.stdout.contains("ok       MCP server disk: it answers, with 14 tools"),
        "{doctor}"
    );
    let listed = sandbox.pipe(&flags, b"/mcp\n").ok();
    assert!(listed.stdout.contains("new: 1 tools\nnew__greet"), "{listed}");
}

#[test]
#[ignore = "needs Node.js: cargo xtask real mcp"]
fn a_call_is_asked_about_whatever_its_hints_unless_it_is_listed_or_granted() {
    let sandbox = sandbox();
    let mut server = scripted_server(&sandbox, &[]);
    server["allow"] = json!(["odd.name"]);
    let flags = flags_for(&sandbox, json!({"shop": server}));
    assert!(
        sandbox.make_calls(&flags, &[echo()]).1[0].contains("nobody was there")
            && calls(&sandbox).is_empty()
    );
    let odd = sandbox.tool_names().pop().unwrap();
    assert_eq!(sandbox.make_calls(&flags, &[(&odd, json!({"say": "hi"}))]).1, ["odd.name says hi"]);

    sandbox.script(&[echo(), ("shop__echo", json!({"say": "more"})), ("shop__fail", json!({}))]);
    let mut terminal = Terminal::start(&sandbox, &flags);
    terminal.enter("Go");
    terminal.until("s allows every `shop__echo`");
    terminal.enter("s");
    terminal.until("s allows every `shop__fail`");
    terminal.enter("y");
    terminal.until_idle_after("Done.");
    assert_eq!(sandbox.tool_results(), ["echo says hi", "echo says more", "out of stock"]);
}

#[test]
#[ignore = "needs Node.js: cargo xtask real mcp"]
fn a_call_without_an_answer_is_unknown_and_is_not_repeated() {
    let sandbox = sandbox();
    let mut server = scripted_server(&sandbox, &["noisy", "brittle"]);
    let lost = ["shop__vanish", "shop__flood"].map(|name| (name, json!({})));
    let flags = [flags_for(&sandbox, json!({"shop": server})), ALLOW].concat();
    let (_, results) = sandbox.make_calls(&flags, &[&lost[..], &[echo()]].concat());
    assert!(
        results[0].starts_with("The outcome is unknown") && results[0].contains("exit status 3"),
        "{results:?}"
    );
    assert!(
        results[1].contains("over the limit of 32 MiB") && results[2] == "echo says hi",
        "{results:?}"
    );
    server["timeout_seconds"] = json!(1);
    flags_for(&sandbox, json!({"shop": server}));
    assert!(sandbox.make_calls(&flags, &[("shop__hang", json!({}))]).1[0].contains("may have run"));
    let names: Vec<Value> = calls(&sandbox).iter().map(|call| call["name"].clone()).collect();
    assert_eq!(names, ["vanish", "flood", "echo", "hang"]);
}

#[test]
#[ignore = "needs Node.js: cargo xtask real mcp"]
fn a_server_ends_with_a_killed_host_and_its_call_does_not_run_again() {
    let sandbox = sandbox();
    let mut lifeline = Lifeline::new(&sandbox.folder);
    sandbox.sh("mkfifo ../calls");
    sandbox.server.push(calling("shop__hang", "{}"));
    let job = ["run", "Go", "--input-id", "job", "--on-restart", "continue"];
    let running = sandbox.start(&[&job[..], &scripted(&sandbox, &["stubborn"])].concat());
    lifeline.wait_for_start();
    assert_eq!(calls(&sandbox).len(), 1);
    running.signal(Signal::KILL);
    lifeline.wait_for_end();

    sandbox.sh("rm ../calls");
    sandbox.script(&[]);
    sandbox.run(&[&job[..], &scripted(&sandbox, &[])].concat()).ok();
    assert!(
        sandbox.tool_results()[0].contains("may have run in part") && calls(&sandbox).is_empty()
    );
}

#[test]
#[ignore = "needs Node.js: cargo xtask real mcp"]
fn a_slow_server_costs_a_notice_and_its_tools_come_later_even_where_thinking_is_bound() {
    let mut sandbox = sandbox();
    sandbox.set("ANTHROPIC_BASE_URL", &sandbox.server.base_url());
    let flags =
        [&["--provider", "anthropic", "--model", "small"][..], &scripted(&sandbox, &["late"])]
            .concat();
    let gateway = Gateway::with(&sandbox, &flags);
    let mut session = gateway.session();
    sandbox.server.set_fallback(|_| Reply::stream().reasoning("Hm").delta("Fine.").finish());
    session.ask("first");
    assert!(
        session.rows()[1].contains("MCP server `shop`: it has not answered in 15 s"),
        "{:?}",
        session.rows()
    );
    sandbox.write("go", "");
    let has_come = (0..2000).any(|turn| {
        session.ask(&format!("turn {turn}"));
        sandbox.tool_names().contains(&"shop__echo".to_owned())
    });
    assert!(has_come && session.rows().iter().filter(|row| row.starts_with("notice")).count() == 1);
}

#[test]
#[ignore = "needs Node.js: cargo xtask real mcp"]
fn tools_past_the_limit_are_left_out_and_counted() {
    let sandbox = sandbox();
    let (ran, _) = sandbox.make_calls(&scripted(&sandbox, &["crowded"]), &[]);
    assert!(
        ran.stderr.contains("1 of its 121 tools") && sandbox.tool_names().len() == 122,
        "{ran}"
    );
}

#[test]
#[ignore = "needs Node.js: cargo xtask real mcp"]
fn a_list_and_a_result_are_taken_at_their_limits_and_not_past_them() {
    let sandbox = sandbox();
    let empty = r#"{"properties":{},"title":"","type":"object"}"#.len();
    for (word, limit, why) in
        [("pages", 100, "cannot be listed"), ("title", (64 << 10) - empty, "64 KiB")]
    {
        for size in [limit, limit + 1] {
            let (ran, _) =
                sandbox.make_calls(&scripted(&sandbox, &[&format!("{word}={size}")]), &[]);
            let is_listed = sandbox.tool_names().contains(&"shop__echo".to_owned());
            assert!(is_listed == (size == limit) && ran.stderr.contains(why) != is_listed, "{ran}");
        }
    }
    for (size, is_cut) in [(8000, false), (8001, true)] {
        sandbox.make_calls(&scripted(&sandbox, &[&format!("description={size}")]), &[]);
        assert_eq!(
            sandbox.last_body()["tools"].to_string().contains("characters left out"),
            is_cut
        );
    }
    let pictures = [20, 21].map(|count| ("shop__pictures", json!({"count": count})));
    let (_, results) = sandbox.make_calls(&scripted(&sandbox, &["pictures"]), &pictures);
    assert!(!results[0].contains("only 20") && results[1].contains("only 20"), "{results:?}");
    let flood = ("shop__flood", json!({"kib": (32 << 10) - 1}));
    assert!(sandbox.make_calls(&scripted(&sandbox, &[]), &[flood]).1[0].starts_with("x x x"));
}

#[test]
#[ignore = "needs Node.js: cargo xtask real mcp"]
fn a_server_over_http_is_told_the_key_and_the_owner_and_gets_each_call_once() {
    let (mut sandbox, key) = (sandbox(), format!("k{:020}", fastrand::u64(..)));
    let (mut server, url) = over_http(&sandbox, &key);
    sandbox.set("SHOP", &key);
    sandbox.set("TURNKEEP_LOG", "trace");
    let table = format!(
        "[mcp_servers.shop]\nurl = '{url}'\nheaders = {{ Authorization = 'Bearer ${{SHOP}}' }}"
    );
    sandbox
        .configure(format!("default_profile = 'p'\n{table}\n[profiles.p]\nmcp_servers = ['shop']"));
    let leaks =
        [("shop__echo", json!({"say": "hi"})), ("terminal", json!({"command": "echo ${#SHOP}"}))];
    sandbox.script(&[&[("shop__vanish", json!({}))], &leaks[..]].concat());
    let gateway = Gateway::with(&sandbox, &ALLOW);
    let mut session = gateway.create(json!({"owner": "zoë 7"}));
    session.ask("Go");
    let (results, seen, rows) =
        (sandbox.tool_results(), calls(&sandbox), session.snapshot()["messages"].take());
    assert!(
        results[0].starts_with("The outcome is unknown") && results[2].starts_with("0\n"),
        "{results:?}"
    );
    assert_eq!(seen.len(), 2);
    let (headers, meta, call_key) = (&seen[1]["headers"], &seen[1]["_meta"], &rows[2]["call_key"]);
    assert_eq!([&headers["idempotency-key"], &meta["turnkeep/call_key"]], [call_key; 2]);
    assert_eq!([&headers["turnkeep-owner"], &meta["turnkeep/owner"]], ["zo%C3%AB%207", "zoë 7"]);
    assert!(call_key.is_string() && sandbox.files().iter().all(|(_, text)| !text.contains(&key)));

    drop(gateway);
    sandbox.set("SHOP", "another-key");
    let doctor = sandbox.run(&["doctor"]);
    assert!(doctor.stdout.contains("problem  MCP server shop: auth"), "{doctor}");
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(sandbox.run(&["doctor"]).stdout.contains("problem  MCP server shop: network"));
}
