//! The tests that need Chromium or Node.js. `cargo xtask real web` runs them.

use std::env;

use rustix::process::Signal;
use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply};

use crate::gateway::rig::{hold_next_reply, running};
use crate::support::calls::calling;
use crate::support::codex::{installed, open_turn};
use crate::support::files::png;
use crate::support::gateway::Gateway;
use crate::support::node::{Talker, pasted, restart, with_node};
use crate::support::sandbox::{PROGRAM, Sandbox};
use crate::users::rig::{USUAL, claims, counted, create, now_ms, sign, token};

const MODULES: &str = "TURNKEEP_TEST_WEB_MODULES";

fn sandbox() -> Sandbox {
    with_node(crate::users::rig::sandbox(), MODULES)
}

struct Page(Talker);

impl Page {
    fn blank(sandbox: &Sandbox, gateway: &Gateway) -> Self {
        let browser = env::var("TURNKEEP_TEST_CHROMIUM").unwrap();
        Self(Talker::script(sandbox, gateway, include_str!("browser.mjs"), &browser))
    }

    fn signed_in(sandbox: &Sandbox, gateway: &Gateway, token: &str) -> Self {
        let mut page = Self::blank(sandbox, gateway);
        page.go("open", "/ui").fill("Token", token).go("press", "Enter").go("see", "Sign out");
        page
    }

    fn go(&mut self, action: &str, what: &str) -> &mut Self {
        self.get(action, what);
        self
    }

    fn get(&mut self, action: &str, what: &str) -> Value {
        self.0.call(action, json!([what]))
    }

    fn fill(&mut self, label: &str, text: &str) -> &mut Self {
        self.0.call("fill", json!([label, text]));
        self
    }

    fn say(&mut self, text: &str) -> &mut Self {
        self.fill("Message", text).go("press", "Enter")
    }

    fn pictures(&mut self, name: &str) -> &mut Self {
        self.go("pictures", &format!("{}/{name}", env::var("TURNKEEP_TEST_SCREENS").unwrap()))
    }

    fn close(mut self) {
        assert_eq!(self.get("problems", ""), json!([]));
        drop(self.0.child.stdin.take());
        assert!(self.0.child.wait().unwrap().success());
    }
}

#[test]
#[ignore = "needs Chromium: cargo xtask real web"]
fn a_kill_in_mid_reply_loses_neither_a_word_nor_what_was_typed() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut page = Page::signed_in(&sandbox, &gateway, &gateway.token);
    let _gate = hold_next_reply(&sandbox);
    sandbox.server.push(Reply::text([" on"]));
    page.say("one").go("see", "Working…").go("until", ".markdown p");
    gateway.send_signal(Signal::KILL);
    page.go("see", "Reconnecting")
        .fill("Message", "two")
        .go("click", "Queue")
        .go("see", "Not stored yet");
    page.fill("Message", "half a thou").pictures("reconnecting");
    let _gateway = restart(&sandbox, gateway);
    page.go("see", "re: two").go("gone", "Reconnecting");
    for _ in 0..2 {
        assert_eq!(page.get("value", "Message"), "half a thou");
        assert_eq!(page.get("texts", "article"), json!(["one", "Working on", "two", "re: two"]));
        page.go("reload", "").go("see", "re: two");
    }
    page.go("click", "Fork from here").go("gone", "re: two").go("see", "Working on");
    page.go("click", "Timeline").go("see", "Turn ended");
    assert_eq!(sandbox.sessions().len(), 2);
    page.close();
}

#[test]
#[ignore = "needs Chromium: cargo xtask real web"]
fn a_chat_begins_while_the_gateway_is_away_and_a_stop_loses_no_message() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut page = Page::signed_in(&sandbox, &gateway, &gateway.token);
    gateway.send_signal(Signal::KILL);
    page.go("see", "Reconnecting").say("ok").fill("Message", "look").go("see", "Not stored yet");
    let _gate = hold_next_reply(&sandbox);
    let _gateway = restart(&sandbox, gateway);
    page.go("see", "Working…");
    assert_eq!(page.get("value", "Message"), "look");
    page.go("click", "Queue")
        .go("click", "Stop")
        .go("see", "Withdrawn")
        .go("click", "Take back")
        .go("gone", "Withdrawn");
    assert_eq!((page.get("value", "Message"), sandbox.sessions().len()), (json!("look"), 1));
    page.close();
}

#[test]
#[ignore = "needs Chromium: cargo xtask real web"]
fn hostile_text_stays_text() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut page = Page::signed_in(&sandbox, &gateway, &gateway.token);
    let markup = "<img src=x onerror=alert(1)><script>alert(2)</script>";
    let links = "[a](javascript:alert(3)) [b](JaVa&#115;cript:alert(4)) [c](data:text/html,x) <javascript:alert(5)>";
    sandbox.server.push(running(&format!("echo '{markup}' #\u{202e}{}true", "\n".repeat(60))));
    sandbox.server.push(Reply::text([format!(
        "{markup}\n\n{links} ![d](http://127.0.0.1:1/d.png) **end**\n"
    )]));
    page.say(markup)
        .go("see", "#⟨U+202E⟩ ⟨59 blank lines⟩")
        .go("click", "Allow")
        .go("until", ".markdown strong");
    page.go("click", "Timeline").go("see", "Allowed by the admin");
    assert_eq!(page.get("texts", "body img, body script, iframe"), json!([]));
    assert_eq!(page.get("texts", ".markdown a"), json!(["d"]));
    assert_eq!(page.get("texts", "article.user, .markdown p:first-child"), json!([markup, markup]));
    page.close();
}

#[test]
#[ignore = "needs Chromium: cargo xtask real web"]
fn a_user_sees_only_their_own_and_can_do_only_what_the_token_says() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let [mine, theirs] = ["reader", "other"].map(|user| {
        let mut session = create(gateway.connect_as(&token(user, USUAL)), json!({}));
        session.ask(&format!("of {user}"));
        session.id
    });
    let mut page = Page::blank(&sandbox, &gateway);
    page.go("open", "/ui")
        .fill("Token", "wrong")
        .go("press", "Enter")
        .go("see", "refused the token")
        .pictures("sign-in");
    page.fill("Token", &token("reader", "read")).go("press", "Enter").go("see", "of reader");
    assert_eq!(page.get("texts", "nav .title"), json!(["of reader"]));
    page.go("open", &format!("/ui#/s/{theirs}"))
        .go("see", "cannot be opened")
        .pictures("not-found");
    page.go("open", &format!("/ui#/s/{mine}")).go("see", "re: of reader");
    assert_eq!(page.get("texts", "main button:visible, textarea:visible"), json!(["Timeline"]));
    page.close();
}

#[test]
#[ignore = "needs Chromium: cargo xtask real web"]
fn the_link_of_open_signs_in_once_and_is_not_left_in_the_address() {
    let mut sandbox = sandbox();
    sandbox.write("browser", "#!/bin/sh\necho \"$1\" > link\n");
    sandbox.sh("chmod +x browser; mkfifo link");
    sandbox.set("BROWSER", "./browser");
    let gateway = Gateway::with(&sandbox, &["--open"]);
    let link = sandbox.read("link").trim().to_owned();
    assert!(!link.contains(&gateway.token));
    let mut page = Page::blank(&sandbox, &gateway);
    page.go("open", &link).go("see", "No sessions yet").pictures("empty");
    assert_eq!(page.get("address", ""), link.split_once('#').unwrap().0);
    page.go("click", "Sign out")
        .go("see", "Paste your token")
        .go("open", &link)
        .go("reload", "")
        .go("see", "used already");
    page.close();
}

#[test]
#[ignore = "needs Chromium: cargo xtask real web"]
fn every_screen_shows_a_piece_of_work() {
    let sandbox = sandbox();
    let flags =
        ["serve", "--listen", "127.0.0.1:0", "--approve", "wait", "--tools", "terminal,files"];
    let gateway = Gateway::spawn(&sandbox, sandbox.command(PROGRAM, &flags));
    gateway.session().ask("Which plum trees need pruning?");
    sandbox.write("retry.py", "def wait(attempt):\n    return 2 * attempt\n");
    sandbox.write("shot.png", png(120));
    sandbox.write("run-tests", "#!/bin/sh\necho 12 tests found\ncat go\n");
    sandbox.sh("mkfifo go; chmod +x run-tests");
    let mut page = Page::signed_in(&sandbox, &gateway, &gateway.token);
    page.go("click", "Approvals")
        .go("see", "Nothing waits")
        .pictures("inbox-empty")
        .go("click", "New chat");

    let edit = json!({"path": "retry.py", "old": "2 * attempt", "new": "min(2**attempt, 30)"});
    let answer = "The wait grew **linearly**, so the clients came back together. It now doubles, up to `30` seconds.";
    sandbox
        .server
        .push(Reply::stream().reasoning("It should double.").function_call("edit", edit).finish());
    sandbox.server.push(counted(json!({"content": answer}), "stop"));
    page.say("Why do the retries overload the server?").go("see", "Change these files?");
    page.go("tabTo", "Allow").go("press", "Enter").go("see", "tokens in");
    page.go("click", "Timeline")
        .go("see", "Allowed by the admin")
        .pictures("timeline")
        .go("press", "Escape");

    sandbox.server.push(running("./run-tests retry"));
    page.say("Run the tests")
        .go("see", "Run this command?")
        .fill("Message", "Then write the changelog")
        .go("click", "Queue");
    page.go("see", "Waits for this turn to end")
        .go("see", "needs approval")
        .pictures("conversation");
    page.go("open", "/ui#")
        .pictures("sessions")
        .go("click", "Approvals")
        .go("see", "./run-tests")
        .pictures("inbox");
    page.go("click", "Allow").go("see", "Nothing waits").go("click", "Why do the retries");
    let output = ".call > pre:has-text('12 tests found')";
    page.go("until", output).go("reloadSlowly", "");
    page.go("until", output).go("click", "Take back").go("click", "Stop").go("see", "Interrupted");
    assert_eq!(page.get("value", "Message"), "Then write the changelog");

    sandbox.server.push(Reply::error(401, "{}"));
    page.go("attach", "shot.png")
        .go("click", "Send")
        .go("see", "Not delivered · auth")
        .pictures("refused");
    sandbox.server.push(Reply::text([
        "| Test | Result |\n|-|-|\n| wait | ok |\n\n- one\n- two\n\n```\nmake test\n```",
    ]));
    page.go("click", "Retry")
        .go("until", "img[src^=blob]")
        .go("until", ".markdown table")
        .pictures("markdown");
    page.fill("Search sessions", "pruning").go("until", "nav li:only-child");
    page.close();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs Chromium: cargo xtask real web"]
async fn a_message_in_doubt_is_sent_again_on_a_persons_word() {
    let (sandbox, codex, _folder) = installed();
    let path = sandbox
        .env
        .iter()
        .rfind(|(name, _)| name == "PATH")
        .map(|it| it.1.clone())
        .unwrap_or_default();
    let mut sandbox = with_node(sandbox, MODULES);
    sandbox.set("PATH", &format!("{path}:{}/.bin:/usr/bin:/bin", env::var(MODULES).unwrap()));
    let gateway = Gateway::start(&sandbox);
    let mut page = Page::signed_in(&sandbox, &gateway, &gateway.token);
    page.say("First");
    open_turn(&codex).await;
    page.go("see", "Steer").say("Second");
    drop(codex.expect("turn/steer").await);
    let address = gateway.address().to_owned();
    drop(gateway);
    codex.gone().await;
    let _gateway =
        Gateway::spawn(&sandbox, sandbox.command(PROGRAM, &["serve", "--listen", &address]));
    page.go("see", "may or may not").pictures("unknown").go("click", "Send again");
    open_turn(&codex).await;
    page.go("gone", "may or may not").go("until", "article.user:not(.pending):has-text('Second')");
    page.close();
}

/// It prints the figures of the page of performance, and asserts only what is not a time.
#[test]
#[ignore = "needs Chromium: cargo xtask real web"]
fn a_long_session_and_a_long_reply_leave_the_page_usable() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let [short, long] = [100, 5_000].map(|turns| {
        let turn = |n| {
            [
                json!({"role": "user", "text": format!("Ask {n}")}),
                json!({"role": "assistant", "text": format!("Reply **{n}**")}),
            ]
        };
        (gateway.create(json!({"history": (1..=turns).flat_map(turn).collect::<Value>()})), turns)
    });
    let mut page = Page::signed_in(&sandbox, &gateway, &gateway.token);
    for (session, turns) in [&short, &long, &short, &long] {
        let ms =
            page.0.call("timed", json!([format!("/ui#/s/{}", session.id), format!("Ask {turns}")]));
        println!("{turns} turns open in {ms} ms");
        assert_eq!(page.get("texts", "article").as_array().unwrap().len(), 200);
    }
    page.go("click", "Show earlier messages").go("see", "Ask 4801").go("click", "New chat");

    let (gate, words) =
        (Gate::new(), |n: usize| format!("w{n}{}", if n % 50 == 49 { "\n\n" } else { " " }));
    let held = Reply::stream().delta("First ").wait(&gate);
    sandbox.server.push((0..20_000).map(words).fold(held, Reply::delta).finish());
    page.say("Talk").go("until", ".markdown p").go("longestTask", "");
    gate.open();
    page.go("type", "still here")
        .go("until", ".markdown p:has-text('w19999')")
        .go("gone", "Working…");
    println!(
        "the longest task during 20,000 deltas took {} ms, where 0 is under 50",
        page.get("longestTask", "")
    );
    assert_eq!(page.get("value", "Message"), "still here");
    assert_eq!(page.get("texts", ".markdown p").as_array().unwrap().len(), 400);
    page.close();
}

#[test]
#[ignore = "needs Chromium: cargo xtask real web"]
fn the_packed_client_passes_strict_types_and_talks_through_a_kill() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../app/web/client");
    sandbox.write("package.json", "{}");
    sandbox.write("consumer.mts", include_str!("consumer.mts"));
    let npm = format!(
        "PATH=\"$PATH:{}\" npm --offline --no-update-notifier --silent",
        env::var("PATH").unwrap()
    );
    sandbox
        .sh(&format!("{npm} pack '{source}' && {npm} install --no-audit ./turnkeep-client-*.tgz"));
    sandbox.sh("tsc --strict --target es2022 --module nodenext consumer.mts >&2");
    let readme = pasted(include_str!("../../../../../app/web/client/README.md"), "js");
    sandbox.write("pasted.mjs", readme.replace("127.0.0.1:7437", gateway.address()));
    assert_eq!(sandbox.sh("node pasted.mjs"), "re: Hello\n");

    sandbox.server.push(calling("locate", "{}"));
    let gate = hold_next_reply(&sandbox);
    sandbox.server.push(Reply::text([" on"]));
    let mut brief = claims("user", USUAL);
    brief["exp"] = json!(now_ms() / 1000 + 4);
    let mut program = Talker::start(
        &sandbox,
        "node",
        &["consumer.mjs", &gateway.url, &sign(&brief), &token("user", USUAL)],
    );
    gate.wait_reached();
    let mut watcher = gateway.join(&sandbox.sessions()[0]);
    if !watcher.rows().concat().contains("Working") {
        watcher.peer.until("row.put");
    }
    let _gateway = restart(&sandbox, gateway);
    assert_eq!(
        [program.read(), program.read()],
        [json!("Working on"), json!(["re: again", "invalid_params"])]
    );
    let views = program.read();
    assert_eq!(views[0], views[1]);
    assert_eq!(sandbox.tool_results(), [r#"{"row":3}"#]);
}
