use rustix::process::Signal;
use serde_json::json;
use turnkeep_testkit::openai::Reply;

use super::rig::{CTRL_C, ESC, Terminal, UP};
use crate::support::lifeline::Lifeline;
use crate::support::sandbox::Sandbox;

fn answering() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.server.set_fallback(|request| {
        Reply::text([format!("Reply {}", crate::support::talk(request).len())])
    });
    sandbox
}

#[test]
fn a_command_streams_makes_no_request_and_joins_only_the_next_message() {
    let sandbox = answering();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("!mkfifo go; printf 'a%s ' b; read x < go; echo '```'; exit 3");
    terminal.until("\nab");
    std::fs::write(sandbox.folder.join("go"), "\n").unwrap();
    terminal.until_idle_after("ab ```\nexit 3 · ");
    assert_eq!(sandbox.server.requests().len(), 0);

    terminal.enter("Why?");
    terminal.until_idle_after("❯ Why?\n\nReply 1");
    terminal.enter("And?");
    terminal.until_idle_after("Reply 3");
    let context = sandbox.context();
    assert!(
        context[0].starts_with("user: I ran a shell command")
            && context[0].ends_with("ab ```\n````\n\nWhy?")
    );
    assert_eq!(context[2], "user: And?");
}

#[test]
fn output_outlasts_a_kill_and_a_rejection() {
    let sandbox = answering();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("!echo kept");
    terminal.until("exit 0 · ");
    terminal.signal(Signal::KILL);
    sandbox.server.push(Reply::error(401, json!({})));
    let mut terminal = Terminal::start(&sandbox, &["-c"]);
    terminal.enter("Why?");
    terminal.until("not delivered");
    terminal.enter(UP);
    terminal.until("Reply 1");
    assert!(sandbox.context()[0].contains("$ echo kept\nkept"), "{:?}", sandbox.context());
}

#[test]
fn a_bare_bang_is_a_hint_and_two_are_a_prompt() {
    let sandbox = answering();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("!");
    terminal.until("runs a shell command");
    terminal.enter("!!touch made");
    terminal.until_idle_after("Reply 1");
    assert_eq!(sandbox.context(), ["user: !touch made"]);
    assert!(!sandbox.folder.join("made").exists());
}

#[test]
fn no_output_follows_clear_or_resume_even_from_a_command_that_ends_later() {
    let sandbox = answering();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("!mkfifo go; echo early; read x < go; echo late");
    terminal.until("\nearly");
    terminal.enter("/clear");
    terminal.until("new session");
    let first = &sandbox.sessions()[0];
    std::fs::write(sandbox.folder.join("go"), "\n").unwrap();
    while sandbox.run(&["show", first, "--json"]).last_json()["executions"] != json!([]) {}
    terminal.enter("Second");
    terminal.until_idle_after("Reply 1");
    assert_eq!(sandbox.context(), ["user: Second"]);

    terminal.enter("!echo other");
    terminal.until("exit 0 · ");
    terminal.enter(&format!("/resume {first}"));
    terminal.enter("Back");
    terminal.until("❯ Back\n\nReply 1");
    let message = &sandbox.context()[0];
    assert!(message.contains("early\nlate") && !message.contains("other"), "{message}");
}

#[test]
fn a_change_of_folder_sticks_and_a_paste_is_routed_once_by_its_first_character() {
    let sandbox = answering();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.paste("!mkdir inner\rcd inner");
    terminal.until("❯ !mkdir inner\n  cd inner");
    assert!(!sandbox.folder.join("inner").exists());
    terminal.enter("");
    terminal.until_idle_after("exit 0 · ");
    terminal.enter("!basename \"$PWD\"");
    terminal.until_idle_after("\"\ninner\nexit 0");
    terminal.paste("See\r\n!touch made");
    terminal.enter("");
    terminal.until("Reply 1");
    assert!(
        sandbox.context()[0].ends_with("See\n!touch made")
            && !sandbox.folder.join("inner/made").exists()
    );
}

#[test]
fn stop_ends_a_command_and_jobs_kills_one() {
    for is_killed in [false, true] {
        let sandbox = answering();
        let mut lifeline = Lifeline::new(&sandbox.folder);
        let mut terminal = Terminal::start(&sandbox, &[]);
        terminal.enter(&format!("!{}", lifeline.command()));
        lifeline.wait_for_start();
        terminal.enter("/jobs");
        terminal.until("running sleep 600");
        let screen = terminal.screen();
        let id = screen.split_whitespace().find(|word| word.starts_with("exec_")).unwrap();
        terminal.press(&if is_killed { format!("/jobs kill {id}\r") } else { ESC.to_owned() });
        lifeline.wait_for_end();
        terminal.until_idle_after("stopped before it finished · ");
    }
}

#[test]
fn a_burst_is_printed_whole_and_paged_and_a_flood_is_folded() {
    let sandbox = answering();
    let mut terminal = Terminal::sized(&sandbox, &[], 50, 80);
    terminal.enter("!seq -f %060g 5000");
    terminal.until_idle_after("exit 0 · ");
    let numbers: Vec<u32> = terminal.rows().iter().filter_map(|row| row.parse().ok()).collect();
    assert_eq!(numbers, (1..=5000).collect::<Vec<u32>>());
    let id =
        sandbox.run(&["history", &sandbox.sessions()[0], "--json"]).last_json()[0]["execution_id"]
            .take();
    terminal.enter(&format!("/jobs {}\r/jobs more", id.as_str().unwrap()));
    terminal.until(&format!("{:060}\n{}: /jobs more", 80, id.as_str().unwrap()));

    terminal.enter("!while :; do printf '%01000d\\n' 0; done");
    terminal.until("0…\n");
    terminal.press(CTRL_C);
    terminal.until_idle_after("stopped before it finished");
}

#[test]
fn no_escape_sequence_in_a_commands_output_reaches_the_terminal() {
    let sandbox = answering();
    std::fs::write(sandbox.folder.join("notes"), "a\x1b]0;owned\x07b\x1b[5mc\u{9b}d\n").unwrap();
    let command = r#"read -r line < notes; printf '%s\n' "$line""#;
    sandbox
        .server
        .push(Reply::stream().function_call("terminal", json!({"command": command})).finish());
    let mut live = Terminal::start(&sandbox, &["--approve", "allow"]);
    live.enter(&format!("!{command}"));
    live.until_idle_after("abcd\nexit 0");
    live.enter("Go");
    live.until_idle_after("Reply 3");
    live.signal(Signal::TERM);
    let mut resumed = Terminal::start(&sandbox, &["-c"]);
    resumed.until_idle_after("Reply 3");

    let session = &sandbox.sessions()[0];
    let listed = sandbox.run(&["history", session, "--json"]).last_json();
    let paged = sandbox.run(&["history", session, listed[0]["execution_id"].as_str().unwrap()]);
    let drawn =
        [&live, &resumed].map(|terminal| String::from_utf8(terminal.written.clone()).unwrap());
    for printed in drawn.into_iter().chain([paged.stdout, sandbox.show().stdout]) {
        assert!(printed.contains("abcd"), "{printed:?}");
        assert!(!["\x1b]", "\x1b[5m", "\u{9b}", "\x07"].iter().any(|s| printed.contains(s)));
    }
}
