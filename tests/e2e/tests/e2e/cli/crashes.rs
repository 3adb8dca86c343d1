use std::fs;

use insta::assert_snapshot;
use rustix::process::Signal;
use turnkeep::adapters::fs::FileJournal;
use turnkeep_ports::HostId;
use turnkeep_ports::journal::{Batch, Durability, JournalStore};
use turnkeep_testkit::openai::{Gate, Reply};

use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

#[test]
fn killed_mid_reply_all_that_was_printed_is_kept_and_the_conversation_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::stream().delta("Once upon ").delta("a time").wait(&Gate::new()));
    sandbox.server.push(Reply::text(["there was."]));
    let mut running = sandbox.start(&["run", "Tell a story"]);
    running.expect("a time");
    assert_eq!(sandbox.snapshot()["running"], true);
    sandbox.run(&["run", "-c", "Me too"]).assert_fails(75, "session_locked");
    sandbox.run(&["sessions", "delete", &sandbox.sessions()[0]]).assert_fails(75, "session_locked");
    assert_eq!(running.signal(Signal::KILL).stdout, "Once upon a time");

    let files = sandbox.files();
    assert_snapshot!(sandbox.show(), @"
    exit 0
    [stdout]
    session ID · openai · scripted · ROOT/folder

    ❯ Tell a story

    Once upon a time
    [interrupted]
    [stderr]
    note: the last turn was cut off: host_restarted: the host ended first
    ");
    let snapshot = sandbox.snapshot();
    assert!(snapshot["running"] == false && snapshot["messages"][1]["status"] == "interrupted");
    assert_eq!(sandbox.files(), files, "show writes nothing");

    sandbox.run(&["run", "-c", "Go on"]).ok();
    assert_eq!(
        sandbox.context(),
        ["user: Tell a story", "assistant: Once upon a time", "user: Go on"]
    );
}

#[test]
fn killed_before_the_reply_the_prompt_is_shown_as_undelivered_and_not_sent_again() {
    let (sandbox, gate) = (Sandbox::new(), Gate::new());
    sandbox.server.push(Reply::stream().wait(&gate));
    sandbox.server.push(Reply::text(["Fine."]));
    let running = sandbox.start(&["run", "First"]);
    gate.wait_reached();
    running.signal(Signal::KILL);
    assert!(sandbox.show().stdout.contains("❯ First\n[rejected, undelivered"));
    assert_snapshot!(sandbox.run(&["run", "-c", "Second"]), @"
    exit 0
    [stdout]
    Fine.
    [stderr]
    note: an earlier message is rejected, undelivered (host_restarted: the host ended first):
    ❯ First
    ");
    assert_eq!(sandbox.context(), ["user: Second"]);
}

#[test]
fn damage_is_reported_hides_nothing_else_and_is_repaired_beside_the_original() {
    let sandbox = Sandbox::new();
    sandbox.server.set_fallback(|request| {
        Reply::text([format!("Reply {}", crate::support::talk(request).len())])
    });
    sandbox.run(&["run", "Sound"]).ok();
    sandbox.run(&["run", "One"]).ok();
    sandbox.run(&["run", "-c", "Two"]).ok();
    let journal = sandbox.journal(&sandbox.sessions()[0]);
    let damaged = fs::read_to_string(&journal).unwrap().replace("Reply 1", "Reply ?");
    fs::write(&journal, &damaged).unwrap();
    let place =
        format!("line {}", 1 + damaged.lines().position(|line| line.contains("Reply ?")).unwrap());

    let shown = sandbox.show();
    assert!(shown.stdout.contains("❯ Two\n\nReply 3") && shown.stderr.contains(&place), "{shown}");
    assert_eq!(sandbox.sessions().len(), 2);
    sandbox.run(&["run", "-c", "Three"]).assert_fails(1, "doctor --repair");
    let diagnosis = sandbox.run(&["doctor"]);
    assert!(diagnosis.status == Some(1) && diagnosis.stdout.contains(&place), "{diagnosis}");
    assert_eq!(fs::read_to_string(&journal).unwrap(), damaged);

    sandbox.run(&["doctor", "--repair"]).ok();
    assert_eq!(
        fs::read_to_string(journal.with_file_name("journal.damaged-1.jsonl")).unwrap(),
        damaged
    );
    sandbox.run(&["run", "-c", "Three"]).ok();
    assert_eq!(sandbox.context(), ["user: One\n\nTwo", "assistant: Reply 3", "user: Three"]);
}

#[test]
fn a_message_whose_delivery_a_repair_dropped_is_unknown_and_is_not_sent_again() {
    for lost in [&["sent", "accepted"][..], &["accepted"]] {
        let sandbox = Sandbox::new();
        sandbox.server.set_fallback(|_| Reply::text(["Fine."]));
        sandbox.run(&["run", "Once"]).ok();
        let session = &sandbox.sessions()[0];
        let mut journal = fs::read_to_string(sandbox.journal(session)).unwrap();
        for entry in lost {
            journal = journal.replace(&format!(r#"{{"{entry}":"#), "?");
        }
        fs::write(sandbox.journal(session), journal).unwrap();
        sandbox.run(&["doctor", "--repair"]).ok();

        let gateway = Gateway::start(&sandbox);
        let mut client = gateway.join(session);
        assert_eq!(client.snapshot()["submissions"][0]["state"], "unknown");
        client.ask("Next");
        assert!(!sandbox.context().concat().contains("Once"));
    }
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_untouched() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::text(["Hi"]));
    sandbox.run(&["run", "Hello"]).ok();
    let session = &sandbox.sessions()[0];
    let newer = fs::read_to_string(sandbox.journal(session))
        .unwrap()
        .replace(r#""version":1"#, r#""version":7"#);
    fs::write(sandbox.journal(session), &newer).unwrap();
    sandbox.show().assert_fails(1, "format version 7");
    sandbox.run(&["run", "--session", session, "Again"]).assert_fails(1, "format version 7");
    assert_eq!(sandbox.run(&["doctor", "--repair"]).status, Some(1));
    assert_eq!(fs::read_to_string(sandbox.journal(session)).unwrap(), newer);
}

#[tokio::test]
async fn a_newer_record_is_refused_by_its_number_and_never_taken_for_damage() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::text(["Hi"]));
    sandbox.run(&["run", "Hello"]).ok();
    let session = &sandbox.sessions()[0];
    let (path, id) = (sandbox.journal(session), session.parse().unwrap());
    let store = FileJournal::new(sandbox.home.join("sessions"));
    let lease = store.acquire(&id, &HostId::from_number(1)).await.unwrap();
    let record = r#"{"v":99,"seq":99,"fence":2,"at_ms":1,"entry":{"not_invented_yet":{}}}"#;
    let batch = Batch::new(vec![record.to_owned()], Durability::Synced);
    store.append(&id, lease.fence(), batch).await.unwrap();
    store.release(&id, lease.fence()).await.unwrap();
    // With real damage beside it, which a repair would otherwise drop.
    let newer = fs::read_to_string(&path).unwrap().replacen("Hello", "Jello", 1);
    for journal in [fs::read_to_string(&path).unwrap(), newer] {
        fs::write(&path, &journal).unwrap();
        sandbox.show().assert_fails(1, "format version 99");
        sandbox.run(&["run", "--session", session, "Again"]).assert_fails(1, "format version 99");
        let doctor = sandbox.run(&["doctor", "--repair"]);
        assert!(doctor.status == Some(1) && doctor.stdout.contains("version 99"), "{doctor}");
        assert_eq!(fs::read_to_string(&path).unwrap(), journal);
    }
}
