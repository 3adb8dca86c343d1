//! Where servers are named, and what a mistake there gets.

use serde_json::json;

use super::flags_for;
use crate::support::sandbox::Sandbox;

/// A server that notes how it was started, and ends.
const NOTING: &str = r#"echo "$0 $WORD" >> started; echo broken >&2; exit 7"#;

#[test]
fn only_a_server_that_is_named_starts_and_its_variables_are_filled_in() {
    let mut sandbox = Sandbox::new();
    sandbox.set("SET", "${NOT_READ}");
    let server = |name: &str| json!({"Command": "/bin/sh", "args": ["-c", NOTING, name], "env": {"WORD": "${SET} ${UNSET:-b} ${env:SET}"}, "type": "stdio"});
    let file = |name: &str| json!({"mcpServers": {name: server(name), "off": {"disabled": true, "command": "${UNSET}"}}});
    sandbox.write(".mcp.json", file("project").to_string());
    sandbox.write("named.json", format!("\u{feff}{:#}", file("named")).replace('\n', "\r\n"));
    let table = |name| {
        format!("[mcp_servers.{name}]\ncommand = '/bin/sh'\nargs = ['-c', '{NOTING}', '{name}']\n")
    };
    sandbox.configure(format!(
        "{}{}[profiles.dev]\nmcp_servers = ['Used']",
        table("used"),
        table("unused")
    ));
    sandbox.make_calls(&[], &[]);
    assert!(!sandbox.folder.join("started").exists());

    let (ran, _) = sandbox.make_calls(&["--profile", "dev", "--mcp-config", "named.json"], &[]);
    let started = sandbox.read("started");
    let started: std::collections::BTreeSet<&str> = started.lines().collect();
    assert_eq!(started, ["named ${NOT_READ} b ${NOT_READ}", "used "].into());
    let note = "note: Some tools are missing (provider_exited: MCP server `used`: it ended with exit status 7: broken)\n";
    assert!(ran.stderr.contains(note) && ran.stdout == "Done.\n", "{ran}");
}

#[test]
fn a_mistake_names_its_server_and_never_a_value() {
    let sandbox = Sandbox::new();
    let many = |count| (0..count).map(|it| (format!("s{it}"), json!({"command": "x"}))).collect();
    for (servers, words) in [
        (json!({"a": {}}), "\"a\" needs either `command`"),
        (json!({"a": {"command": "x", "url": "http://VALUE"}}), "needs either"),
        (json!({"a": {"url": "VALUE"}}), "does not begin with http"),
        (json!({"a": {"command": "x", "args": "VALUE"}}), "needs a list in `args`"),
        (json!({"a": {"command": "VALUE ${UNSET}"}}), "needs the variable UNSET"),
        (json!({"a": {"command": "${VALUE"}}), "with no `}`"),
        (json!({"a": {"command": "x", "envFile": "VALUE"}}), "has `envFile`"),
        (json!([]), "no object `mcpServers`"),
        (many(33), "limit of 32 servers"),
        (json!({"a".repeat(41): {"command": "x"}}), "1 to 40 characters"),
    ] {
        let ran = sandbox.run(&[&["run", "Go"][..], &flags_for(&sandbox, servers)].concat());
        ran.assert_fails(2, words);
        assert!(!ran.stderr.contains("VALUE"), "{ran}");
    }
    sandbox.run(&["run", "Go", "--mcp-config", "absent.json"]).assert_fails(2, "no such file");
    sandbox.configure("[mcp_servers.shop]\ncommand = 'x'\n[profiles.dev]\nmcp_servers = ['shpo']");
    sandbox.run(&["run", "Go", "--profile", "dev"]).assert_fails(2, "did you mean `shop`?");
    sandbox.configure("[mcp_servers.shop]\ncomand = 'x'");
    sandbox.run(&["run", "Go"]).assert_fails(2, "did you mean `command`?");
    assert!(sandbox.server.requests().is_empty());
}

#[test]
fn the_most_servers_with_the_longest_names_are_all_started() {
    let sandbox = Sandbox::new();
    let server =
        |it| (format!("s{it:039}"), json!({"command": "/bin/sh", "args": ["-c", "exit 1"]}));
    let (ran, _) = sandbox.make_calls(&flags_for(&sandbox, (0..32).map(server).collect()), &[]);
    assert!((0..32).all(|it| ran.stderr.contains(&server(it).0)), "{ran}");
}

#[test]
fn a_file_may_have_comments_and_a_server_with_a_sandbox_beside_it_starts_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir inner");
    let noting = |name| json!(["-c", format!("pwd > {}/{name}", sandbox.folder)]);
    let (a, b) = (noting("a"), noting("b"));
    sandbox.write(
        "servers.json",
        format!(
            r#"// Ours
            {{"servers": {{"a": {{"command": "/bin/sh", "args": {a}}},
            "b": {{"command": "/bin/sh", "args": {b}, "cwd": "inner"}}, }}, }}"#
        ),
    );
    for (isolation, folder) in [("none", sandbox.folder.as_str()), ("workspace", "/")] {
        let flags = ["--mcp-config", "servers.json", "--tools", "files", "--isolation", isolation];
        sandbox.make_calls(&flags, &[]);
        assert_eq!(sandbox.read("a").trim(), folder);
        assert_eq!(sandbox.read("b").trim(), sandbox.folder.join("inner"));
    }
}
