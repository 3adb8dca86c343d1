use rustix::process::Signal;
use turnkeep_testkit::openai::{Gate, Reply};

use super::rig::{CTRL_D, ESC, Terminal, halting};
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;

#[test]
fn after_a_kill_resuming_draws_the_interrupted_reply_and_what_was_not_delivered() {
    let sandbox = Sandbox::new();
    sandbox.server.push(halting("Half a **reply**", &Gate::new()));
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("first");
    terminal.until("Half a reply");
    terminal.enter("waiting");
    terminal.until("waiting · waits for the next");
    terminal.signal(Signal::KILL);

    sandbox.server.push(Reply::text(["The rest"]));
    let mut terminal = Terminal::start(&sandbox, &["-c"]);
    terminal.until_idle_after(
        "❯ first\n\nHalf a reply\ninterrupted · host_restarted · /continue goes on\n\n❯ waiting\nrejected, undelivered",
    );
    terminal.enter("go on");
    terminal.until("The rest");
    assert_eq!(sandbox.context(), ["user: first", "assistant: Half a **reply**", "user: go on"]);
}

#[test]
fn every_exit_restores_the_terminal_keeps_the_reply_and_says_how_to_resume() {
    for (keys, signal) in
        [(CTRL_D, None), ("/quit\r", None), ("", Some(Signal::TERM)), ("", Some(Signal::HUP))]
    {
        let sandbox = Sandbox::new();
        sandbox.server.push(halting("Partial", &Gate::new()));
        let mut terminal = Terminal::start(&sandbox, &[]);
        terminal.enter("first");
        terminal.until("Partial");
        terminal.enter("waiting");
        terminal.until("waiting · waits");
        assert!(!terminal.is_restored());
        terminal.press(keys);
        match signal {
            Some(signal) => assert_eq!(terminal.signal(signal), Some(130)),
            None => assert_eq!(terminal.finish(), Some(0)),
        }
        let (screen, id) = (terminal.screen(), &sandbox.sessions()[0]);
        assert!(
            screen.contains("Partial\ninterrupted")
                && screen.ends_with(&format!("turnkeep --session {id}")),
            "{screen}"
        );
        assert!(terminal.is_restored() && screen.contains("not sent: waiting"));
    }
}

#[test]
fn the_picker_finds_a_session_by_its_title_and_it_goes_on_with_its_own_model() {
    let sandbox = Sandbox::new();
    sandbox.server.set_fallback(|request| {
        Reply::text([format!("Reply {}", crate::support::talk(request).len())])
    });
    sandbox.run(&["run", "--model", "brewer", "About tea"]).ok();
    sandbox.run(&["run", "About coffee"]).ok();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("/resume");
    terminal
        .until_screen(|screen| screen.contains("› About coffee") && screen.contains("  About tea"));
    terminal.enter("TEA");
    terminal.until_idle_after("❯ About tea\n\nReply 1");
    terminal.enter("More");
    terminal.until("Reply 3");
    assert_eq!(sandbox.server.requests()[2].json()["model"], "brewer");
}

#[test]
fn among_several_models_one_is_picked_and_the_message_waits_for_that() {
    let sandbox = Sandbox::new();
    sandbox.server.set_models(["small", "large"]);
    for text in ["One", "Two", "A summary"] {
        sandbox.server.push(Reply::text([text]));
    }
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("first");
    terminal.until("2 of 2");
    terminal.enter("lar");
    terminal.until_idle_after("One");
    terminal.enter("/model small\rsecond");
    terminal.until_idle_after("Two");
    terminal.enter("/compact");
    terminal.until_idle_after("❯ /compact\n\nContext compacted");
    terminal.enter("/status");
    terminal.until("model       small");
    let models: Vec<_> =
        sandbox.server.requests().iter().map(|r| r.json()["model"].clone()).collect();
    assert_eq!(models, ["large", "small", "small"]);
}

#[test]
fn through_a_gateway_a_turn_outlives_the_repl_and_the_next_one_joins_it() {
    let (sandbox, gate) = (Sandbox::new(), Gate::new());
    let gateway = Gateway::start(&sandbox);
    sandbox.server.push(Reply::stream().delta("Half").wait(&gate).delta(" and whole").finish());
    let mut terminal = Terminal::start(&sandbox, &["--connect"]);
    terminal.enter("!echo ran");
    terminal.until("ran\nexit 0");
    terminal.enter("first");
    terminal.until("Half");
    terminal.press(CTRL_D);
    terminal.finish();
    assert!(terminal.screen().contains("goes on in the gateway"));

    let mut terminal = Terminal::start(&sandbox, &["-c"]);
    terminal.until_screen(|screen| {
        ["through the gateway", "Half", "working"].iter().all(|s| screen.contains(s))
    });
    gate.open();
    terminal.until_idle_after("Half and whole\n");
    gateway.signal(Signal::KILL);
    terminal.until("error: gateway_unavailable");
    let _gateway = Gateway::start(&sandbox);
    sandbox.server.push(Reply::text(["Back"]));
    terminal.enter("second");
    terminal.until_idle_after("❯ second\n\nBack");
    assert_eq!(terminal.screen().matches("Half and whole").count(), 1);
}

#[test]
fn a_gateway_that_has_stopped_answering_cannot_keep_the_terminal() {
    let sandbox = Sandbox::new();
    let gateway = Gateway::start(&sandbox);
    let mut terminal = Terminal::start(&sandbox, &["--connect"]);
    gateway.send_signal(Signal::STOP);
    terminal.enter("first");
    // The line is stored just before it is sent.
    while !sandbox.home.join("input-history.jsonl").exists() {}
    assert!(terminal.signal(Signal::TERM) == Some(130) && terminal.is_restored());
}

#[test]
fn a_key_ends_the_wait_for_a_gateway_and_the_message_still_goes_once() {
    let sandbox = Sandbox::new();
    ["One", "Two"].into_iter().for_each(|text| sandbox.server.push(Reply::text([text])));
    let gateway = Gateway::start(&sandbox);
    let mut terminal = Terminal::start(&sandbox, &["--connect"]);
    terminal.enter("first");
    terminal.until_idle_after("One");
    gateway.send_signal(Signal::STOP);
    terminal.enter("second");
    terminal.press(ESC);
    terminal.until_screen(|screen| {
        screen.contains("the gateway has not answered") && screen.contains("❯ second")
    });

    gateway.send_signal(Signal::CONT);
    terminal.until("Two");
    terminal.enter("");
    terminal.until_idle_after("it was not sent again");
    assert_eq!(sandbox.server.requests().len(), 2);
}

#[test]
fn a_command_that_got_no_answer_runs_once_when_it_is_entered_again() {
    let sandbox = Sandbox::new();
    let gateway = Gateway::start(&sandbox);
    let mut terminal = Terminal::start(&sandbox, &["--connect"]);
    terminal.enter("!exit 3");
    terminal.until_idle_after("exit 3 ·");
    gateway.send_signal(Signal::STOP);
    terminal.enter("!echo >> runs; exit 4");
    terminal.press(ESC);
    terminal.until("the gateway has not answered");

    gateway.send_signal(Signal::CONT);
    terminal.until("exit 4 ·");
    terminal.enter("");
    terminal.enter("!exit 5");
    terminal.until_idle_after("exit 5 ·");
    assert_eq!(std::fs::read_to_string(sandbox.folder.join("runs")).unwrap(), "\n");
}

#[test]
fn a_background_agent_is_listed_and_cancelled() {
    let sandbox = Sandbox::new();
    sandbox.server.push(halting("So far", &Gate::new()));
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.enter("/bg count the files");
    terminal.until("running: bg_");
    terminal.enter("/tasks");
    terminal.until("count the files\nrunning");
    let id = sandbox.snapshot()["tasks"][0]["task_id"].take();
    terminal.enter(&format!("/tasks cancel {}", id.as_str().unwrap()));
    terminal.until("\ninterrupted");
}

#[test]
fn a_signal_leaves_the_turn_to_go_on_and_leaving_keeps_an_approval_that_waits() {
    let (sandbox, flags) = (Sandbox::new(), ["--on-restart", "continue", "--approve", "wait"]);
    sandbox.server.push(halting("Half", &Gate::new()));
    let call = serde_json::json!({"command": "touch made"});
    sandbox.server.push(Reply::stream().function_call("terminal", call).finish());
    let mut terminal = Terminal::start(&sandbox, &flags);
    terminal.enter("first");
    terminal.until("Half");
    terminal.signal(Signal::TERM);

    let mut terminal = Terminal::start(&sandbox, &[&flags[..], &["-c"]].concat());
    terminal.until("no sandbox");
    terminal.press(CTRL_D);
    assert_eq!(terminal.finish(), Some(0));
    assert!(sandbox.run(&["approvals"]).ok().stdout.contains("touch made"));
}
