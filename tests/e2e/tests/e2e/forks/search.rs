//! Finding a session again.

use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use crate::gateway::rig::{each, sandbox};
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

#[test]
fn titles_messages_and_replies_are_searched() {
    check_searches(&sandbox());
}

#[test]
fn a_search_passes_over_a_damaged_session_and_fails_if_the_store_does() {
    let sandbox = sandbox();
    for _ in 0..2 {
        sandbox.run(&["run", "About sencha"]).ok();
    }
    let (journal, search) =
        (sandbox.journal(&sandbox.sessions()[0]), ["sessions", "--search", "sencha"]);
    let text = std::fs::read_to_string(&journal).unwrap();
    std::fs::write(&journal, text.replacen("\"version\":1", "\"version\":9", 1)).unwrap();
    assert!(sandbox.run(&search).ok().stdout.contains("sencha"));
    sandbox.sh(&format!("rm {journal}; mkdir {journal}"));
    sandbox.run(&search).assert_fails(1, "storage_unavailable");
}

/// What holds in every store. Each search is made twice, as the first may fill an index.
pub fn check_searches(sandbox: &Sandbox) {
    for (message, reply) in [
        ("About tea", "First.\nSteep the Sencha 緑茶 briefly."),
        ("About plums", "Steep slopes suit them."),
    ] {
        sandbox.server.push(Reply::text(reply.split_inclusive('e')));
        sandbox.run(&["run", message]).ok();
    }
    let gateway = Gateway::start(sandbox);
    let mut titled = gateway.create(json!({"title": "Größe"}));
    let mut lines = |words: &str| {
        let pages = [0, 1].map(|_| titled.peer.call("session.list", json!({"search": words})));
        assert_eq!(pages[0], pages[1]);
        each(&pages[0]["sessions"], "matching_line")
    };
    assert_eq!(lines("STEEP"), ["Steep slopes suit them.", "Steep the Sencha 緑茶 briefly."]);
    assert_eq!(lines("tea sench 茶"), ["Steep the Sencha 緑茶 briefly."]);
    assert_eq!(lines("grö"), ["Größe"]);
    assert!(
        lines("plums sencha").is_empty()
            && lines("encha").is_empty()
            && lines("it's & !quince:*").is_empty()
    );
    sandbox.run(&["run", "-c", "Now quinces"]).ok();
    assert_eq!(lines("quince"), ["Now quinces"]);

    let (mut page, mut found) = (Value::Null, Vec::new());
    for _ in 0..2 {
        let mut answer =
            titled.peer.call("session.list", json!({"search": "about", "limit": 1, "page": page}));
        found.extend(each(&answer["sessions"], "title"));
        page = answer["next_page"].take();
    }
    assert!(found == ["About plums", "About tea"] && page.is_null());
    assert_eq!(
        titled.peer.error("session.list", json!({"search": "?"}))["message"],
        "invalid_params"
    );

    let listed = sandbox.run(&["sessions", "--search", "steep", "sencha"]).ok().stdout;
    assert!(
        listed.lines().count() == 2 && listed.ends_with("    Steep the Sencha 緑茶 briefly.\n"),
        "{listed}"
    );
    let count = |flags: &[&str]| {
        sandbox
            .run(&[&["sessions", "--json"], flags].concat())
            .last_json()
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        [count(&["--source", "run"]), count(&["--cwd", "."]), count(&["--cwd", ".."])],
        [2, 3, 0]
    );
    sandbox
        .run(&["sessions", "--source", "run", "delete", "--older-than", "0s"])
        .assert_fails(2, "do not narrow");
}
