//! What a model with tools is told of its folder.

use serde_json::json;

use super::sandbox;
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

fn system_prompt(sandbox: &Sandbox, flags: &[&str]) -> String {
    sandbox.make_calls(flags, &[]);
    let first = &sandbox.last_body()["messages"][0];
    first["content"].as_str().filter(|_| first["role"] == "system").unwrap_or_default().to_owned()
}

#[test]
fn it_has_the_notes_from_the_root_down_and_stays_the_same() {
    let mut sandbox = sandbox();
    sandbox.set("SHELL", "/bin/sh");
    sandbox.sh("mkdir -p a/b/c; echo ABOVE > ../AGENTS.md; echo PRIVATE > ~/file; ln -s ~/file a/AGENTS.md");
    sandbox.write("AGENTS.md", "\u{feff}Use tabs.\r\nBe kind.\r\n");
    sandbox.write("a/b/agents.md", b"\xff\xfeN\0e\0a\0r\0.\0");
    let root = sandbox.folder.clone();
    sandbox.folder.push("a/b/c");
    sandbox.configure("default_profile = 'p'\n[profiles.p]\ninstructions = 'First.'");
    let prompt = system_prompt(&sandbox, &["--system", "Last."]);
    let date = regex::Regex::new(r"20\d\d-\d\d-\d\d").unwrap();
    let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
    assert_eq!(
        date.replace(&prompt.replace(root.as_str(), "ROOT"), "DATE"),
        format!(
            "First.\n\nWorking folder: ROOT/a/b/c\nSystem: {os} on {arch}\nShell: sh\n\
             This session began on DATE (UTC).\n\n\
             The project's instructions, from ROOT/AGENTS.md:\n\nUse tabs.\nBe kind.\n\n\
             The project's instructions, from ROOT/a/b/agents.md:\n\nNear.\n\nLast."
        )
    );
    sandbox.write("AGENTS.md", "x".repeat(40 << 10));
    assert_eq!(system_prompt(&sandbox, &["-c"]), prompt);
    let cut = system_prompt(&sandbox, &[]);
    assert!(cut.len() < 34 << 10 && cut.contains("xxx\n[The rest is left out"));
    sandbox.write("AGENTS.md", "N\0o\0");
    assert!(system_prompt(&sandbox, &[]).contains("not text: it holds a NUL byte"));
}

#[test]
fn a_session_without_those_tools_gets_none_and_any_can_do_without() {
    let sandbox = sandbox();
    sandbox.configure("[profiles.bare]\nproject_context = false");
    assert!(system_prompt(&sandbox, &["--tools", "files"]).starts_with("Working folder"));
    for flags in [&["--no-tools"][..], &["--no-project-context"], &["--profile", "bare"]] {
        assert_eq!(system_prompt(&sandbox, flags), "");
    }
    let gateway = Gateway::start(&sandbox);
    for params in [
        json!({"project_context": false}),
        json!({"toolsets": [], "client_tools": [{"name": "a"}]}),
    ] {
        sandbox.script(&[]);
        gateway.create(params).ask("Hello");
        assert_eq!(sandbox.last_body()["messages"][0]["role"], "user");
    }
}
