//! `turnkeep export` and `turnkeep import`.

use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use crate::gateway::rig::{each, hold_next_reply, running, sandbox};
use crate::support::files::png;
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

/// A session with an attachment, long output, a reply in many pieces, and a refused message.
pub fn varied(sandbox: &Sandbox) -> String {
    sandbox.write("shot.png", png(1));
    sandbox.server.push(running("seq 3000"));
    sandbox.server.push(Reply::text(["It ", "counts ", "<b>far</b>", " and ", "wide", "\u{9b}."]));
    sandbox.run(&["run", "--approve", "allow", "--attach", "shot.png", "Count *all*"]).ok();
    sandbox.server.push(Reply::error(401, "{}"));
    sandbox.run(&["run", "-c", "Refused"]);
    sandbox.sessions().remove(0)
}

pub fn export(sandbox: &Sandbox, id: &str) -> String {
    sandbox.run(&["export", id, "--format", "jsonl"]).ok().stdout
}

/// Its transcript, receipts, attachments and commands' output.
pub fn contents(sandbox: &Sandbox, id: &str) -> Value {
    let mut session = sandbox.run(&["show", id, "--json"]).ok().last_json();
    session
        .as_object_mut()
        .unwrap()
        .retain(|field, _| !["fence", "cursor", "endpoint"].contains(&field.as_str()));
    let commands = sandbox.run(&["history", id, "--json"]).ok().last_json();
    let output = sandbox.run(&["history", id, &each(&commands, "execution_id")[0]]).ok().stdout;
    let exported = export(sandbox, id);
    let files: Vec<&str> =
        exported.lines().filter(|it| it.starts_with(r#"{"attachment""#)).collect();
    assert!(output.ends_with("2999\n3000\n") && files.len() == 1);
    json!([session, commands, output, files])
}

#[test]
fn an_import_has_all_that_the_original_had_however_its_file_was_saved() {
    let first = sandbox();
    let id = varied(&first);
    let text = export(&first, &id);
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let loose = format!("\u{feff}\n{}", text.replace('\n', " \r\n\r\n"));
    for bytes in [text.clone().into_bytes(), loose.into_bytes(), utf16] {
        let second = sandbox();
        assert_eq!(second.pipe(&["import", "-"], &bytes).ok().stdout.trim(), id);
        assert_eq!(contents(&second, &id), contents(&first, &id));
        second.run(&["run", "--session", &id, "More"]).ok();
        assert!(
            second.context().ends_with(&["user: More".to_owned()])
                && second.times_sent(&png(1)) == 1
        );
        second.pipe(&["import", "-"], &bytes).assert_fails(2, "already");
    }
}

#[test]
fn a_file_that_is_not_whole_is_refused_and_leaves_nothing() {
    let (first, second) = (sandbox(), sandbox());
    let text = export(&first, &varied(&first));
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    for (text, words) in [
        (String::new(), "no export"),
        (lines[..lines.len() - 1].concat(), "cut short"),
        (text.replacen(lines[3], "", 1), "taken out"),
        (text.replacen(lines[3], "{\"record\": \"Count\"}\n", 1), "line 4 is damaged"),
        (text.replacen("\"data\":\"iVBOR", "\"data\":\"iVBOS", 1), "damaged attachment"),
        (text.replacen("\"payloads\":[\"", "\"payloads\":[\"AAAA", 1), "not all there"),
        (text.replacen("\"version\":1", "\"version\":2", 1), "newer turnkeep"),
        (text.repeat(2), "more than one"),
    ] {
        let ran = second.pipe(&["import", "-"], text.as_bytes());
        ran.assert_fails(2, words);
        assert!(!ran.stderr.contains("Count"), "{ran}");
    }
    assert!(second.files().iter().all(|(path, _)| !path.as_str().contains("/sessions/")));
    second.sh("truncate -s 1025M large");
    second.run(&["import", "large"]).assert_fails(2, "limit of 1024 MiB");
}

#[test]
fn an_import_delivers_nothing_and_brings_no_permission() {
    let (first, mut second) = (sandbox(), sandbox());
    let gateway = Gateway::with(&first, &["--on-restart", "continue"]);
    let mut session = gateway.session();
    session.call("session.update", json!({"approve": "allow"}));
    let _gate = hold_next_reply(&first);
    session.submit("Held", "queue");
    session.until("message.delta");
    session.submit("Waiting", "queue");
    second.pipe(&["import", "-"], export(&first, &session.id).as_bytes()).ok();

    assert!(second.snapshot()["endpoint"].is_null());
    second.set("OPENAI_BASE_URL", &first.server.base_url());
    let gateway = Gateway::with(&second, &["--on-restart", "continue"]);
    let mut imported = gateway.join(&session.id);
    imported.ask("Next");
    let snapshot = imported.snapshot();
    assert_eq!(each(&snapshot["submissions"], "state"), ["accepted", "rejected", "accepted"]);
    assert_eq!(first.context(), ["user: Held", "assistant: Working", "user: Next"]);
    assert!(snapshot["approve"].is_null() && first.server.requests().len() == 2);
}

#[test]
fn an_import_starts_no_program_that_its_file_names() {
    let (first, second) = (sandbox(), sandbox());
    let command = format!("/usr/bin/touch {}/ran", second.folder);
    first.run(&["run", "--provider", "acp", "--provider-command", &command, "Hi"]);
    let id = first.sessions().remove(0);
    second.sh("rm ran");
    second.pipe(&["import", "-"], export(&first, &id).as_bytes()).ok();
    second.run(&["run", "--session", &id, "Hi"]).assert_fails(2, "--provider-command");
    assert!(!second.folder.join("ran").exists());
}

#[test]
fn markdown_folds_long_output_and_keeps_text_as_text() {
    let sandbox = sandbox();
    let page = sandbox.run(&["export", &varied(&sandbox)]).ok().stdout;
    for part in [
        "# Count \\*all\\*\n",
        "## User\n\nCount \\*all\\*\n\n*Attached: shot.png",
        "**terminal**\n\n```\nseq 3000\n```\n\n<details><summary>Output, ",
        "It counts &lt;b>far&lt;/b> and wide",
        "## Other messages\n\nRefused\n\n*rejected",
    ] {
        assert!(page.contains(part), "{part}: {page}");
    }
}
