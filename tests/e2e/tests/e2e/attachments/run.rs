use std::fs;

use rustix::process::Signal;
use serde_json::json;
use turnkeep::Digest;
use turnkeep_testkit::openai::Reply;

use crate::gateway::rig::{hold_next_reply, sandbox};
use crate::support::files::{PDF, base64, png};
use crate::support::sandbox::Sandbox;

fn with_files() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write("shot.txt", png(1));
    sandbox.write("other.png", png(2));
    sandbox.write("bill.pdf", PDF);
    sandbox.write("notes.png", "\u{feff}plums");
    sandbox
}

#[test]
fn each_api_gets_each_kind_in_its_own_form_whatever_the_files_are_called() {
    let (image, pdf) = (base64(&png(1)), base64(PDF));
    let (image_url, pdf_url) =
        (format!("data:image/png;base64,{image}"), format!("data:application/pdf;base64,{pdf}"));
    let text = "Look\n\nThe attached file \"notes.png\":\n```\nplums\n```";
    let chat = json!([
        {"type": "text", "text": text},
        {"type": "image_url", "image_url": {"url": image_url}},
        {"type": "file", "file": {"filename": "bill.pdf", "file_data": pdf_url}},
    ]);
    let responses = json!([
        {"type": "input_text", "text": text},
        {"type": "input_image", "image_url": image_url, "detail": "auto"},
        {"type": "input_file", "filename": "bill.pdf", "file_data": pdf_url},
    ]);
    let files = ["--attach", "notes.png", "--attach", "shot.txt", "--attach", "bill.pdf"];
    for (provider, list, expected) in
        [("openai", "messages", chat), ("openai-responses", "input", responses)]
    {
        let sandbox = with_files();
        sandbox
            .run(&[&["run", "--no-tools", "--provider", provider, "Look"][..], &files].concat())
            .ok();
        assert_eq!(sandbox.last_body()[list][0]["content"], expected);
    }
    let sandbox = with_files();
    let flags =
        ["run", "--provider", "anthropic", "--base-url", &sandbox.server.base_url(), "Look"];
    sandbox.run(&[&flags[..], &files].concat()).ok();
    assert_eq!([sandbox.times_sent(&png(1)), sandbox.times_sent(PDF)], [1, 1]);
}

#[test]
fn an_image_alone_outlives_a_kill_stays_out_of_the_journal_and_goes_with_its_session() {
    let sandbox = with_files();
    let _gate = hold_next_reply(&sandbox);
    let mut running = sandbox.start(&["run", "--attach", "other.png", ""]);
    running.expect("Working");
    running.signal(Signal::KILL);
    fs::remove_file(sandbox.folder.join("other.png")).unwrap();
    sandbox.run(&["run", "-c", "And now?"]).ok();
    assert_eq!(sandbox.times_sent(&png(2)), 1);

    let (snapshot, digest) = (sandbox.snapshot(), Digest::of(&png(2)));
    let described = json!([{"digest": digest, "media_type": "image/png", "name": "other.png", "size": png(2).len()}]);
    assert_eq!(snapshot["messages"][0]["attachments"], described);
    assert_eq!(snapshot["title"], "other.png");
    assert!(sandbox.show().stdout.contains("❯ [attached: other.png (image/png, 1.1 KiB)]"));
    assert!(sandbox.files().iter().all(|(_, content)| !content.contains(&base64(&png(2))[..40])));

    let is_stored = || sandbox.files().iter().any(|(path, _)| path.ends_with(digest.as_str()));
    assert!(is_stored());
    sandbox.run(&["sessions", "delete", &sandbox.sessions()[0]]).ok();
    assert!(!is_stored());
}

#[test]
fn an_input_id_stands_for_the_bytes_too() {
    let sandbox = with_files();
    let job = ["run", "--input-id", "job", "--attach", "other.png", "Look"];
    assert_eq!(sandbox.run(&job).ok().stdout, sandbox.run(&job).ok().stdout);
    sandbox.write("other.png", png(3));
    sandbox.run(&job).assert_fails(2, "operation_conflict");
    assert_eq!(sandbox.server.requests().len(), 1);
}

#[test]
fn what_cannot_be_attached_is_named_and_stores_nothing() {
    let sandbox = with_files();
    sandbox.write("empty", "");
    sandbox.write("archive.png", b"PK\x03\x04\x14\0\0\0\0\0\0\0\0\0");
    sandbox.write("large", vec![b'a'; (20 << 20) + 1]);
    for (name, words) in [
        ("absent", "cannot read absent"),
        (".", "cannot read ."),
        ("empty", "cannot attach empty: it is empty"),
        ("archive.png", "it is not a PNG, JPEG"),
        ("large", "too_large: cannot attach large: it is over the limit of 20 MiB"),
    ] {
        sandbox.run(&["run", "--attach", name, "Look"]).assert_fails(2, words);
    }
    let many = [vec!["run", "Look"], ["--attach", "other.png"].repeat(21)].concat();
    sandbox.run(&many).assert_fails(2, "21 attachments, and the limit is 20");
    let codex = [
        "run",
        "--provider",
        "codex",
        "--provider-command",
        "absent",
        "--attach",
        "bill.pdf",
        "Look",
    ];
    sandbox.run(&codex).assert_fails(2, "provider `codex` cannot take application/pdf");
    assert!(sandbox.sessions().is_empty() && sandbox.server.requests().is_empty());
}

#[test]
fn one_that_the_server_refuses_blocks_no_later_message() {
    let sandbox = with_files();
    sandbox.run(&["run", "--attach", "shot.txt", "--attach", "notes.png", "First"]).ok();
    sandbox.server.set_fallback(|request| match request.json().to_string().contains("image_url") {
        true => Reply::error(400, json!({"error": {"message": "This model cannot see"}})),
        false => Reply::text(["Fine"]),
    });
    sandbox.run(&["run", "-c", "--attach", "other.png", "Second"]).assert_fails(1, "cannot see");
    let third = sandbox.run(&["run", "-c", "Third"]).ok();
    assert!(third.stderr.contains("the server refused the request with them: shot.txt"), "{third}");
    assert!(sandbox.context()[0].contains("An attachment is left out here"));
    assert!(sandbox.context()[0].contains("plums"), "the text file went with the image");

    let before = sandbox.server.requests().len();
    assert_eq!(sandbox.run(&["run", "-c", "Fourth"]).ok().stderr, "");
    assert_eq!(sandbox.server.requests().len(), before + 1);
    sandbox.server.set_fallback(|_| Reply::text(["I see"]));
    sandbox.run(&["run", "-c", "--attach", "shot.txt", "Fifth"]).ok();
    assert_eq!(sandbox.times_sent(&png(1)), 1);
}

#[test]
fn damaged_bytes_are_found_by_doctor_left_out_aloud_and_mended_by_attaching_them_again() {
    let sandbox = with_files();
    sandbox.run(&["run", "--attach", "other.png", "First"]).ok();
    let folder = sandbox.home.join("sessions").join(&sandbox.sessions()[0]);
    fs::write(folder.join("attachments").join(Digest::of(&png(2)).as_str()), png(9)).unwrap();
    let doctor = sandbox.run(&["doctor"]);
    assert!(doctor.status == Some(1) && doctor.stdout.contains("damaged of other.png"), "{doctor}");
    assert!(sandbox.run(&["run", "-c", "Second"]).ok().stderr.contains("the bytes are lost"));
    assert_eq!(sandbox.times_sent(&png(9)), 0);
    sandbox.run(&["run", "-c", "--attach", "other.png", "Third"]).ok();
    sandbox.run(&["doctor"]).ok();
}

#[test]
fn an_error_that_quotes_a_text_file_does_not_put_it_in_the_log() {
    let (sandbox, words) = (sandbox(), "the plum trees of the orchard are to be kept a secret");
    sandbox.write("plan.md", words);
    sandbox.server.push(Reply::error(400, json!({"error": {"message": format!("Bad: {words}")}})));
    sandbox.run(&["run", "--attach", "plan.md", "Look"]).assert_fails(1, "Bad: ");
    assert!(!sandbox.log().contains("orchard"), "{}", sandbox.log());
}

#[test]
fn the_repl_attaches_by_command_and_by_mention() {
    let sandbox = with_files();
    sandbox.write("my shot.png", png(4));
    let lines = "/attach my shot.png\n\n/attach absent\nAsk @bob about @other.png.\n";
    let printed = sandbox.pipe(&[], lines.as_bytes()).ok().stdout;
    assert!(
        printed.contains("❯ [attached: my shot.png") && printed.contains("cannot read absent"),
        "{printed}"
    );
    assert_eq!([sandbox.times_sent(&png(4)), sandbox.times_sent(&png(2))], [1, 1]);
    assert_eq!(
        sandbox.last_body()["messages"][3]["content"][0]["text"],
        "Ask @bob about @other.png."
    );
}

#[test]
fn the_repl_keeps_a_file_through_a_passing_failure_and_drops_one_that_cannot_be_taken() {
    let sandbox = with_files();
    sandbox.server.push(Reply::error(503, "{}").header("x-should-retry", "false"));
    sandbox.pipe(&[], b"/attach other.png\nFirst\nSecond\n").ok();
    assert_eq!((sandbox.context().len(), sandbox.times_sent(&png(2))), (1, 1));

    sandbox.write("huge.png", [png(1), vec![0; 8 << 20]].concat());
    let flags = ["--provider", "anthropic", "--base-url", &sandbox.server.base_url()];
    let printed = sandbox.pipe(&flags, b"/attach huge.png\nFirst\nSecond\n").ok().stdout;
    assert!(
        printed.contains("cannot take an image of") && printed.contains("Nothing is attached"),
        "{printed}"
    );
    assert_eq!(sandbox.context(), ["user: Second"]);
}
