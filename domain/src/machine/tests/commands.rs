use std::time::Duration;

use super::rig::{AGENT, MODEL, Rig, error};
use crate::client::{ErrorKind, Prompt, RowStatus, SessionChanges, ShellRun};
use crate::command::{End, Finished, Launch};
use crate::failure::FailureReason;
use crate::ids::ExecutionId;
use crate::limits;
use crate::machine::{Machine, Rules};
use crate::provider::{Answer, Handle, Outcome, Report, ToolCall};

fn call(rig: &mut Rig, id: &str) {
    let call =
        ToolCall { call_id: Some(id.into()), ..ToolCall::new("tool", Default::default(), id) };
    rig.report(Report::ToolStarted(Handle::new(id), call));
}

fn result(rig: &mut Rig, id: &str, text: &str) {
    rig.report(Report::ToolEnded(Handle::new(id), RowStatus::Complete, text.into()));
}

fn run_for(rig: &mut Rig, id: &str, timeout: Option<Duration>) -> Option<ExecutionId> {
    let launch = Launch { timeout, ..Launch::new("make".into(), "/a".into()) };
    rig.with(|machine| machine.run_for_model(None, &Handle::new(id), launch)).ok()
}

fn finish(rig: &mut Rig, id: &ExecutionId, end: End, output: &str, cwd: Option<&str>) {
    let finished =
        Finished { end, exit_code: Some(0), output: output.into(), cwd: cwd.map(Into::into) };
    rig.with(|machine| machine.command_ended(id, finished));
}

fn shell(rig: &mut Rig, command: &str, output: &str) {
    let id = rig.with(|machine| machine.run_shell(ShellRun::new(command))).unwrap();
    finish(rig, &id, End::Exited, output, None);
    rig.calls();
}

const FOREGROUND: Option<Duration> = Some(Duration::from_secs(1));

#[test]
fn each_reply_is_one_message_with_its_calls_and_a_steer_joins_the_next_request() {
    let mut rig = Rig::running(MODEL);
    rig.say("look");
    rig.report(Report::Replied(Some(Handle::new("look")), Some(1.into())));
    for id in ["x", "y"] {
        call(&mut rig, id);
    }
    result(&mut rig, "x", "X");
    result(&mut rig, "y", "Y");
    rig.end(Outcome::Continues);
    rig.open();
    rig.report(Report::Replied(None, Some(2.into())));
    call(&mut rig, "z");
    rig.send("b");
    result(&mut rig, "z", "Z");
    rig.calls();
    rig.end(Outcome::Continues);
    assert_eq!(rig.calls(), "respond a 'look'+x+y~1 <X> <Y> ''+z~2 <Z> b");
    assert_eq!(rig.snapshot().turns.len(), 1);
}

#[test]
fn replay_data_goes_back_only_to_the_model_that_issued_it() {
    let mut rig = Rig::running(MODEL);
    rig.say("one");
    rig.report(Report::Replied(Some(Handle::new("one")), Some(1.into())));
    rig.complete();
    rig.with(|machine| machine.update(SessionChanges::default().model("other"))).unwrap();
    rig.send("b");
    assert_eq!(rig.calls(), "respond [a 'one']b");
}

#[test]
fn a_call_runs_only_once_it_is_synced_and_never_during_a_stop() {
    let mut rig = Rig::running(MODEL);
    call(&mut rig, "x");
    rig.report(Report::AboutToRun(Handle::new("x")));
    assert_eq!((rig.calls().as_str(), rig.synced), ("decide x Choice(Once)", rig.journal.len()));
    rig.stop();
    rig.report(Report::AboutToRun(Handle::new("x")));
    assert_eq!(run_for(&mut rig, "x", FOREGROUND), None);
    rig.end(Outcome::Continues);
    assert_eq!(rig.calls(), "interrupt t1; decide x Choice(Deny); stopped Ended");
}

#[test]
fn stop_waits_for_a_foreground_command_whose_output_becomes_the_result() {
    let mut rig = Rig::running(MODEL);
    for id in ["x", "y", "z"] {
        call(&mut rig, id);
    }
    let server = run_for(&mut rig, "x", None).unwrap();
    result(&mut rig, "x", "started");
    let build = run_for(&mut rig, "y", FOREGROUND).unwrap();
    rig.calls();
    rig.stop();
    rig.send("b");
    rig.end(Outcome::Interrupted);
    rig.wait(60_000);
    assert_eq!(rig.calls(), format!("end {build}; interrupt t1"));
    finish(&mut rig, &build, End::Stopped, "half", None);
    let expected = format!(
        "stopped Ended; respond [a ''+x+y+z <started> <half\n[{build}: stopped before it finished]> \
         <[This call was interrupted. It may not have run, or may have run in part.]>]b"
    );
    assert_eq!(rig.calls(), expected);
    assert_eq!(rig.machine.state().running_commands(), [server]);
}

#[test]
fn after_a_crash_a_command_is_closed_and_not_run_again() {
    let mut rig = Rig::running(MODEL);
    call(&mut rig, "x");
    let id = run_for(&mut rig, "x", FOREGROUND).unwrap();
    let mut rig = Rig::on(rig.journal, Rules::default());
    rig.send("b");
    let result = format!("[{id}: cut off by a restart, with an unknown outcome]");
    assert_eq!(rig.calls(), format!("respond [a ''+x <{result}>]b"));
    assert_eq!(rig.snapshot().executions, []);
}

#[test]
fn a_background_command_keeps_the_session_until_a_shutdown_ends_it() {
    let mut rig = Rig::new(MODEL);
    let id = rig.with(|machine| machine.run_shell(ShellRun::new("serve").background())).unwrap();
    rig.with(|machine| machine.set_watched(false));
    rig.stop();
    assert_eq!(rig.calls(), format!("execute {id} serve in /a"));
    rig.with(Machine::shut_down);
    assert_eq!((rig.calls(), rig.machine.is_at_rest()), (format!("end {id}"), false));
    finish(&mut rig, &id, End::Stopped, "", None);
    assert!(rig.machine.is_at_rest());
}

#[test]
fn a_tools_result_is_stored_masked_clean_and_bounded() {
    let mut rig = Rig::running(AGENT);
    call(&mut rig, "x");
    let key = ["ghp", &"Zq7".repeat(12)].join("_");
    result(&mut rig, "x", &format!("\u{1b}[1m{key}\u{1b}[0m\n{}", "line\n".repeat(99_999)));
    let result = rig.snapshot().messages[1].tool.clone().unwrap().result.unwrap();
    assert!(
        result.starts_with("[redacted:") && result.len() <= limits::RESULT_CHARS + 9,
        "{result:.99}"
    );
}

#[test]
fn a_providers_command_is_recorded_beyond_its_turn_until_the_provider_goes() {
    let mut rig = Rig::running(AGENT);
    call(&mut rig, "x");
    rig.report(Report::CommandBegan(Handle::new("x"), "serve".into(), None));
    let id = rig.snapshot().messages[1].tool.clone().unwrap().execution_id.unwrap();
    rig.complete();
    rig.report(Report::CommandPrinted(Handle::new("x"), "late".into()));
    assert_eq!(
        rig.with(|machine| machine.kill_command(&id)).unwrap_err().kind,
        ErrorKind::InvalidParams
    );
    rig.report(Report::Exited(error(FailureReason::ProviderExited)));
    assert_eq!(
        rig.calls(),
        format!(r#"observe {id} serve; observe {id} Output("late"); observe {id} Lost"#)
    );
}

#[test]
fn a_clients_command_joins_the_next_message_across_a_restart_and_a_rejection() {
    let block = "I ran a shell command in /a (exit status 0):\n```\n$ ls\nfile\n```\n\n";
    let mut rig = Rig::new(AGENT);
    shell(&mut rig, "ls", "file\n");
    let mut rig = Rig::on(rig.journal, Rules::default());
    rig.send("a");
    rig.answer("a", Answer::Refused(error(FailureReason::Auth)));
    rig.send("b");
    rig.send("c");
    rig.begin("b");
    assert_eq!(rig.calls(), format!("start {block}a; start {block}b; steer t1 c"));
    assert_eq!(rig.snapshot().messages[0].text, format!("{block}b"));
    assert_eq!(rig.submit("b", Prompt::new("b")).unwrap().text, "b");
}

#[test]
fn a_message_with_no_room_leaves_the_block_for_the_next() {
    let mut rig = Rig::new(AGENT);
    shell(&mut rig, "ls", "file");
    rig.submit("a", Prompt::new("x".repeat(limits::PROMPT_CHARS))).unwrap();
    assert_eq!(rig.calls().len(), "start ".len() + limits::PROMPT_CHARS);
    rig.begin("a");
    rig.send("b");
    assert!(rig.calls().starts_with("steer t1 I ran a shell command"));
}

#[test]
fn a_change_of_folder_sticks_until_that_folder_cannot_be_used() {
    let mut rig = Rig::new(AGENT);
    let mut folders = Vec::new();
    for (end, cwd) in [
        (End::Exited, Some("/b")),
        (End::TimedOut, None),
        (End::NotStarted, None),
        (End::Exited, None),
    ] {
        let id = rig.with(|machine| machine.run_shell(ShellRun::new("cd"))).unwrap();
        folders.push(rig.snapshot().executions[0].cwd.to_string());
        finish(&mut rig, &id, end, "", cwd);
    }
    assert_eq!(folders, ["/a", "/b", "/b", "/a"]);
}

#[test]
fn a_request_id_runs_one_command_for_the_sessions_life() {
    let run = |command| ShellRun::new(command).request_id("r".parse().unwrap());
    let mut rig = Rig::new(AGENT);
    let first = rig.with(|machine| machine.run_shell(run("deploy")));
    let mut rig = Rig::on(rig.journal, Rules::default());
    assert_eq!(rig.with(|machine| machine.run_shell(run("deploy"))), first);
    assert_eq!(
        rig.with(|m| m.run_shell(run("other"))).unwrap_err().kind,
        ErrorKind::OperationConflict
    );
    assert_eq!(
        rig.with(|m| m.run_shell(ShellRun::new(" "))).unwrap_err().kind,
        ErrorKind::InvalidParams
    );
    assert_eq!(rig.calls(), "");
}
