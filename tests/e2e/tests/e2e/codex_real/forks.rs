//! Forks of Codex's sessions.

use turnkeep_testkit::openai::Reply;

use super::rig::{Rig, command};
use crate::forks::fork;

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_fork_is_codexs_own_and_ends_where_it_was_made() {
    let rig = Rig::new();
    let say = |flags: &[&str], text: &str| {
        rig.server.push(Reply::text([format!("re: {text}")]));
        rig.prompt(&[flags, &[text]].concat()).ok()
    };
    say(&[], "One");
    say(&["-c"], "Two");
    let original = rig.sessions().remove(0);
    let (early, whole) = (fork(&rig, &original, &["--before", "2"]), fork(&rig, &original, &[]));
    say(&["--session", &original], "Later");

    say(&["--session", &early], "Other");
    assert_eq!(rig.model_saw(), ["user: One", "assistant: re: One", "user: Other"]);
    say(&["--session", &fork(&rig, &whole, &[])], "Three");
    say(&["-c"], "Four");
    assert_eq!(
        rig.model_saw()[2..],
        ["user: Two", "assistant: re: Two", "user: Three", "assistant: re: Three", "user: Four"]
    );

    rig.sh(&format!("rm -r {}/sessions {0}/*.sqlite*", rig.codex_home));
    let ran = say(&["--session", &whole], "Alone");
    assert!(ran.stderr.contains("was given the transcript"), "{ran}");
    assert!(rig.model_saw()[0].contains("[assistant] re: Two\n```\n\nAlone"));
}

#[test]
#[ignore = "needs the real Codex: run `cargo xtask real codex`"]
fn a_model_gets_codexs_calls_as_calls_and_an_unasked_change_shows_its_diff() {
    let rig = Rig::new();
    let patch = "*** Begin Patch\n*** Add File: notes\n+plums\n*** End Patch\n";
    rig.server.push(Reply::stream().custom_tool_call("apply_patch", patch).finish());
    rig.server.push(command("cat notes"));
    rig.server.push(Reply::text(["Done."]));
    let ran = rig.prompt(&["Write"]).ok();
    assert!(ran.stderr.contains("\n  +plums\n"), "{ran}");

    for provider in ["openai", "openai-responses", "anthropic"] {
        let flags = ["--provider", provider, "--model", "a", "--base-url", &rig.server.base_url()];
        let id = fork(&rig, rig.sessions().last().unwrap(), &flags);
        rig.server.push(Reply::text(["Plums."]));
        rig.run(&["run", "--session", &id, "What"]).ok();
        assert!(rig.tool_results()[1].starts_with("plums"), "{provider}");
    }
}
