//! The file tools, as a careful model uses them and as a careless one does.

use serde_json::{Value, json};

use super::sandbox;
use crate::support::files::png;
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;
use crate::support::token;

const ALLOWED: [&str; 4] = ["--tools", "files", "--approve", "allow"];

fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({"path": path}))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({"path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({"path": path, "old": old, "new": new}))
}

#[track_caller]
fn assert_results(sandbox: &Sandbox, flags: &[&str], cases: &[((&str, Value), &str)]) {
    let calls: Vec<(&str, Value)> = cases.iter().map(|case| case.0.clone()).collect();
    for ((call, words), result) in cases.iter().zip(sandbox.make_calls(flags, &calls).1) {
        assert!(result.contains(words), "{call:?}: {result}");
    }
}

#[test]
fn reading_and_searching_need_no_approval() {
    let sandbox = sandbox();
    sandbox.sh(
        "mkdir src out; echo out > .gitignore; echo needle > out/a; seq 3000 > long; : > empty",
    );
    sandbox.write("src/a.rs", "\u{feff}one\r\nneedle\r\n");
    sandbox.write("src/b.txt", b"\xff\xfen\0e\0e\0d\0l\0e\0");
    sandbox.write("picture.png", png(9));
    let calls = [
        read("src/a.rs"),
        ("read", json!({"path": "long", "offset": 10, "limit": 2})),
        ("read", json!({"path": sandbox.folder.join("long"), "offset": 3000})),
        read("empty"),
        ("search", json!({"pattern": "^ne+dle$"})),
        ("search", json!({"pattern": "(?i)NEEDLE", "glob": "*.rs"})),
        ("search", json!({"path": "src"})),
        read("picture.png"),
    ];
    let (ran, results) = sandbox.make_calls(&["--tools", "Files", "--approve", "deny"], &calls);
    assert_eq!(
        results[..7],
        [
            "one\nneedle\n",
            "10\n11\n[lines 10 to 11 of 3000; offset 12 goes on]",
            "3000\n[lines 3000 to 3000, which is the end]",
            "[the file is empty]",
            "src/a.rs:2:needle\nsrc/b.txt:1:needle\n",
            "src/a.rs:2:needle\n",
            "src/a.rs\nsrc/b.txt\n",
        ]
    );
    assert!(ran.stderr.starts_with("• read src/a.rs\n"), "{ran}");
    assert_eq!((sandbox.times_sent(&png(9)), sandbox.tool_names().len()), (1, 4));
    assert_results(
        &sandbox,
        &ALLOWED,
        &[
            (read("long"), "[lines 1 to 2000 of 3000"),
            (("search", json!({"pattern": "."})), "there is more"),
            (("search", json!({"pattern": "("})), "bad `pattern`"),
            (("read", json!({"file": "long"})), "unknown field `file`"),
        ],
    );
}

#[test]
fn a_change_keeps_the_mode_the_line_ends_and_a_link() {
    let sandbox = sandbox();
    sandbox.write("run.bat", "\u{feff}a\r\nb\r\nc\r\n");
    sandbox.sh("chmod 751 run.bat; ln -s run.bat link; cp run.bat whole.bat; ln run.bat ../hard");
    let calls =
        [edit("link", "a\nb", "x\ny"), write("whole.bat", "new\n"), write("deep/er/file", "made")];
    let (ran, results) = sandbox.make_calls(&ALLOWED, &calls);
    assert_eq!(
        results,
        ["changed run.bat: +2 -2", "changed whole.bat: +1 -3", "created deep/er/file: +1 -0"]
    );
    let diff = "• edit link\n  --- a/run.bat\n  +++ b/run.bat\n  @@ -1,3 +1,3 @@\n  -a\n  -b\n  +x\n  +y\n   c\n";
    assert!(ran.stderr.starts_with(diff) && sandbox.show().stdout.contains("\n  +y\n"), "{ran}");
    let texts = ["run.bat", "whole.bat", "deep/er/file", "../hard"].map(|name| sandbox.read(name));
    assert_eq!(
        texts,
        ["\u{feff}x\r\ny\r\nc\r\n", "\u{feff}new\r\n", "made", "\u{feff}a\r\nb\r\nc\r\n"]
    );
    let listed = sandbox.sh("ls -l run.bat | cut -c1-10; readlink link; ls -A");
    assert_eq!(listed, "-rwxr-x--x\nrun.bat\n.git\ndeep\nlink\nrun.bat\nwhole.bat\n");
}

#[test]
fn no_path_leads_out_of_the_folder_or_to_what_is_protected() {
    let mut sandbox = sandbox();
    sandbox.sh(
        "echo theirs > ../notes; ln -s ../notes file; ln -s .. up; ln -s ../absent dangling; mkfifo pipe
         ln -s .git/hooks hooks; mkdir ~/.ssh; echo theirs > ~/.ssh/id; echo theirs > ~/.netrc; mkdir ../folder2",
    );
    let (outside, absolute) = ("outside the working folder", sandbox.root.join("notes"));
    let mut cases = vec![
        (("search", json!({"pattern": "theirs"})), "nothing was found"),
        (read("pipe"), "not an ordinary file"),
    ];
    for path in [
        "../notes",
        absolute.as_str(),
        "file",
        "up/notes",
        "~/.ssh/id",
        "../folder2/a",
        "../home/config.toml",
    ] {
        cases.extend(
            [read(path), write(path, "x"), edit(path, "theirs", "x")].map(|call| (call, outside)),
        );
    }
    cases.extend([
        (("search", json!({"pattern": "theirs", "path": "up"})), outside),
        (write("dangling", "x"), "leads nowhere"),
        (write("new/../../notes", "x"), "does not exist"),
        (write("pipe", "x"), "not an ordinary file"),
    ]);
    for path in
        [".git/config", ".git/hooks/pre-commit", "hooks/pre-commit", ".GIT/config", "sub/.git"]
    {
        cases.push((write(path, "x"), "belongs to git"));
    }
    assert_results(&sandbox, &ALLOWED, &cases);
    assert_eq!(
        sandbox.sh("cat ../notes; ls .. ../folder2 | xargs"),
        "theirs\n..: folder folder2 home notes user ../folder2:\n"
    );

    sandbox.folder = sandbox.root.clone();
    let protected = ["user/.ssh/id", "user/.netrc", "home/config.toml", "home/logs/turnkeep.log"];
    let calls = protected.iter().flat_map(|path| [read(path), write(path, "x")]);
    let mut cases: Vec<_> = calls.map(|call| (call, "is protected")).collect();
    cases.push((("search", json!({"pattern": "theirs", "path": "user"})), "nothing was found"));
    assert_results(&sandbox, &ALLOWED, &cases);
}

#[test]
fn a_secret_is_never_read_shown_or_overwritten_by_its_mask() {
    let sandbox = sandbox();
    let (key, body) = (token(), "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC".repeat(2));
    sandbox.write(".env", format!("KEY={key}\nPORT=1\n"));
    sandbox.write(
        "pem",
        format!("-----BEGIN {0} KEY-----\n{body}\n{body}\n-----END {0} KEY-----\n", "PRIVATE"),
    );
    let masked = sandbox.make_calls(&ALLOWED, &[read(".env")]).1.remove(0);
    assert_results(
        &sandbox,
        &ALLOWED,
        &[
            (("read", json!({"path": "pem", "offset": 3, "limit": 1})), "[redacted:"),
            (("search", json!({"pattern": "Zq7Z|MIIEv"})), "nothing was found"),
            (write(".env", &masked.replace('1', "2")), "mask"),
            (edit(".env", &masked, "x"), "mask"),
            (edit(".env", "PORT=1", &masked), "mask"),
            (edit(".env", "PORT=1", "PORT=2"), "+1 -1"),
        ],
    );
    assert_eq!(sandbox.read(".env"), format!("KEY={key}\nPORT=2\n"));
    assert!(sandbox.files().iter().all(|(_, text)| !text.contains(&key) && !text.contains(&body)));
}

#[test]
fn a_change_that_cannot_be_made_exactly_is_not_made() {
    let sandbox = sandbox();
    sandbox.write("twice", "a\na\n");
    sandbox.write("latin", b"caf\xe9 a\n");
    sandbox.write("locked", "a");
    sandbox.sh("chmod 444 locked");
    let limit = 16 << 20;
    sandbox.write("full", "a\n".repeat(limit / 2));
    sandbox.write("over", "a".repeat(limit + 1));
    assert_results(
        &sandbox,
        &ALLOWED,
        &[
            (edit("twice", "a", "b"), "2 times"),
            (edit("twice", "c", "b"), "does not have `old`"),
            (edit("twice", "", "b"), "is empty"),
            (edit("absent", "a", "b"), "does not exist"),
            (edit("latin", "a\n", "b"), "not UTF-8"),
            (edit("locked", "a", "b"), "read-only"),
            (write(".", "b"), "is a folder"),
            (write("twice/below", "b"), "cannot read"),
            (read("over"), "over the limit of 16 MiB"),
            (edit("full", "b", "c"), "does not have"),
        ],
    );
    assert_eq!([sandbox.read("twice"), sandbox.read("locked")], ["a\na\n", "a"]);
}

#[test]
fn a_change_is_approved_as_a_diff_and_only_that_diff_is_applied() {
    let sandbox = sandbox();
    sandbox.write("notes", "one\n");
    let flags = ["--approve", "wait", "--tools", "files"];
    sandbox.script(&[
        write("notes", "two\n"),
        edit("notes", "one", "three"),
        edit("notes", "three", "four"),
    ]);
    let gateway = Gateway::with(&sandbox, &flags);
    let mut session = gateway.session();
    session.submit("Go", "queue");
    let asked = session.until("approval.request");
    assert_eq!(asked["detail"], "--- a/notes\n+++ b/notes\n@@ -1 +1 @@\n-one\n+two\n");
    assert_eq!(json!([asked["kind"], asked["tool"]]), json!(["file_change", "write"]));

    drop(gateway);
    sandbox.write("notes", "one\nmine\n");
    let gateway = Gateway::with(&sandbox, &flags);
    let mut session = gateway.join(&session.id);
    session.call(
        "approval.respond",
        json!({"approval_id": asked["approval_id"], "choice": "session"}),
    );
    // The grant was for `write` alone. This one covers the second edit.
    let asked = session.until("approval.request");
    session.call(
        "approval.respond",
        json!({"approval_id": asked["approval_id"], "choice": "session"}),
    );
    assert_eq!(session.until("turn.complete")["status"], "complete");
    assert!(sandbox.tool_results()[0].contains("has changed since this was approved"));
    assert_eq!(sandbox.read("notes"), "four\nmine\n");
}

#[test]
fn no_edit_uncovers_a_secret_and_a_search_shows_what_it_found() {
    let sandbox = sandbox();
    sandbox.sh("mkdir -p src/a");
    sandbox.write("settings", format!("password = \"{}\"\n", "Kq7".repeat(5)));
    sandbox.write("src/a/z.rs", format!("{0}needle{0}", " é".repeat(500)));
    let search = |more: Value| ("search", more);
    let cases = [
        (edit("settings", "password = \"", "hint \""), "would then show a secret"),
        (search(json!({"glob": "./src/**/*.rs"})), "src/a/z.rs"),
        (search(json!({"path": "src", "glob": "a/*.rs", "pattern": "needle"})), "éneedle é"),
    ];
    assert_results(&sandbox, &ALLOWED, &cases);
}
