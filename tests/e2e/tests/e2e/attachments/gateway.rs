use serde_json::{Value, json};
use turnkeep::Digest;

use crate::support::files::{PDF, base64, png};
use crate::support::gateway::Gateway;
use crate::users::rig::{USUAL, create, sandbox, user};

#[test]
fn a_message_carries_its_bytes_and_keeps_its_place_among_the_others() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    let wrapped = base64(&png(1)).replace("AAAA", "AA\r\nAA");
    let file = json!({"media_type": "IMAGE/JPEG", "data": wrapped, "name": "a.jpg"});
    let first = session.send("prompt.submit", json!({"attachments": [file], "input_id": "first"}));
    session.submit("second", "queue");
    assert_eq!(session.result(&first)["attachments"][0]["media_type"], "image/png");
    assert_eq!(
        [(); 2].map(|()| session.until("turn.complete")["turn_id"].take()),
        ["first", "second"]
    );
    assert_eq!(sandbox.times_sent(&png(1)), 1);
    let page = session.call("attachment.read", json!({"digest": Digest::of(&png(1))}));
    let expected = json!({"media_type": "image/png", "size": png(1).len(), "data": base64(&png(1)), "next_offset": null});
    assert_eq!(page, expected);

    for (files, word) in [
        (json!([{"data": "!"}]), "invalid_params"),
        (json!([{"name": "a"}]), "invalid_params"),
        (json!([{"media_type": "image/png", "data": base64(b"<html>")}]), "invalid_params"),
        (json!([{"digest": "../journal.jsonl"}]), "invalid_params"),
        (json!(vec![json!({"data": "YQ"}); 21]), "too_large"),
    ] {
        assert_eq!(
            session.refusal("prompt.submit", json!({"text": "Hi", "attachments": files})),
            word,
            "{files}"
        );
    }
    assert_eq!(session.snapshot()["submissions"].as_array().unwrap().len(), 2);
}

#[test]
fn an_upload_survives_a_restart_and_a_repeat_and_must_match_its_digest() {
    let (sandbox, bytes) = (sandbox(), [PDF, &[7; 150_000]].concat());
    let piece = |offset: usize, digest: &Digest| -> Value {
        let data = base64(&bytes[offset..bytes.len().min(offset + 70_000)]);
        json!({"digest": digest, "size": bytes.len(), "offset": offset, "data": data})
    };
    let (digest, wrong) = (Digest::of(&bytes), Digest::of(b"other"));
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    assert_eq!(session.call("attachment.upload", piece(0, &digest)), json!({"attachment": null}));
    assert_eq!(session.refusal("attachment.upload", piece(140_000, &digest)), "invalid_params");
    drop(gateway);

    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.join(&session.id);
    session.call("attachment.upload", piece(70_000, &digest));
    for _ in 0..2 {
        assert_eq!(
            session.call("attachment.upload", piece(140_000, &digest))["attachment"]["size"],
            bytes.len()
        );
    }
    session.call("prompt.submit", json!({"attachments": [{"digest": digest}]}));
    session.until("turn.complete");
    assert_eq!(sandbox.times_sent(&bytes), 1);

    session.call("attachment.upload", piece(0, &wrong));
    session.call("attachment.upload", piece(70_000, &wrong));
    assert_eq!(session.refusal("attachment.upload", piece(140_000, &wrong)), "invalid_params");
    let huge = json!({"digest": digest, "size": (20 << 20) + 1, "data": "YQ"});
    assert_eq!(session.refusal("attachment.upload", huge), "too_large");
    let stored = sandbox
        .files()
        .into_iter()
        .filter(|(path, _)| path.parent().unwrap().ends_with("attachments"));
    assert_eq!(stored.count(), 1);
}

#[test]
fn run_gets_a_file_larger_than_a_message_through_and_it_is_read_in_pages() {
    let (sandbox, bytes) = (sandbox(), [PDF, &vec![7; 7 << 20]].concat());
    sandbox.write("large.pdf", &bytes);
    let gateway = Gateway::start(&sandbox);
    sandbox.server.push(turnkeep_testkit::openai::Reply::text(["Seen"]));
    sandbox.run(&["run", "--connect", "--attach", "large.pdf", "Look"]).ok();
    let sent = sandbox.last_body()["messages"][1]["content"][1]["file"]["file_data"].take();
    assert!(sent.as_str().unwrap().ends_with(&base64(&bytes)));
    let (mut session, digest) = (gateway.join(&sandbox.sessions()[0]), Digest::of(&bytes));
    let next = session.call("attachment.read", json!({"digest": digest}))["next_offset"].take();
    let last = session.call("attachment.read", json!({"digest": digest, "offset": next}));
    assert!(last["next_offset"].is_null() && last["data"] == base64(&bytes[4 << 20..]));
}

#[test]
fn knowing_a_digest_gives_no_user_the_bytes_of_another() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let [mut owner, mut other] =
        ["owner", "other"].map(|name| create(user(&gateway, name, USUAL), json!({})));
    owner.call("prompt.submit", json!({"attachments": [{"data": base64(&png(1))}]}));
    owner.until("turn.complete");
    let (digest, size) = (Digest::of(&png(1)), png(1).len());
    owner.call("attachment.read", json!({"digest": digest}));

    assert_eq!(other.refusal("attachment.read", json!({"digest": digest})), "not_found");
    assert_eq!(
        other.refusal("prompt.submit", json!({"attachments": [{"digest": digest}]})),
        "not_found"
    );
    let claim = json!({"digest": digest, "size": size, "offset": size - 1, "data": "YQ"});
    assert_eq!(other.refusal("attachment.upload", claim), "invalid_params");
    let theirs = json!({"session_id": owner.id, "digest": digest});
    assert_eq!(other.peer.error("attachment.read", theirs)["message"], "not_found");
    assert_eq!(sandbox.server.requests().len(), 1);
}
