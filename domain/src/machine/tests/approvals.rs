use super::rig::{AGENT, Rig};
use crate::client::{
    ApprovalKind, ApprovalPolicy, Choice, Decider, Decision, Error, ErrorKind, Question, Settlement,
};
use crate::machine::Rules;
use crate::provider::{Ask, Handle, Outcome, Report};

fn ask_to_run(rig: &mut Rig, command: &str, cwd: &str) {
    let mut ask = Ask::new(ApprovalKind::Command, "run", command);
    ask.cwd = Some(cwd.into());
    rig.report(Report::Asked(Handle::new("r"), ask));
}

fn respond(rig: &mut Rig, decision: Decision) -> Result<Settlement, Error> {
    let id = rig.snapshot().approvals[0].approval_id.clone();
    rig.with(|machine| machine.respond(&id, decision))
}

#[test]
fn the_first_answer_wins_and_is_passed_on_once() {
    let mut rig = Rig::running(AGENT);
    ask_to_run(&mut rig, "ls", "/a");
    let id = rig.snapshot().approvals[0].approval_id.clone();
    let first = respond(&mut rig, Decision::Choice(Choice::Deny));
    assert_eq!(rig.with(|machine| machine.respond(&id, Decision::Choice(Choice::Once))), first);
    assert_eq!(rig.calls(), "decide r Choice(Deny)");
}

#[test]
fn the_policy_answers_and_ask_declines_with_nobody_to_ask() {
    for (approvals, watched, call) in [
        (ApprovalPolicy::Allow, false, "decide r Choice(Once)"),
        (ApprovalPolicy::Deny, true, "decide r Choice(Deny)"),
        (ApprovalPolicy::Ask, false, "decide r Choice(Deny)"),
        (ApprovalPolicy::Ask, true, ""),
    ] {
        let mut rig = Rig::with_rules(AGENT, Rules { approvals, ..Rules::default() });
        rig.send("a");
        rig.begin("a");
        rig.with(|machine| machine.set_watched(watched));
        rig.calls();
        ask_to_run(&mut rig, "ls", "/a");
        assert_eq!(rig.calls(), call);
    }
}

#[test]
fn a_session_grant_covers_the_identical_command_in_that_folder_across_restarts() {
    let mut rig = Rig::running(AGENT);
    ask_to_run(&mut rig, "ls", "/a");
    respond(&mut rig, Decision::Choice(Choice::Session)).unwrap();
    assert_eq!(rig.calls(), "decide r Choice(Once)");
    let mut rig = Rig::on(rig.journal, Rules::default());
    rig.send("b");
    rig.begin("b");
    for (command, cwd) in [("ls", "/a"), ("ls -l", "/a"), ("ls", "/b")] {
        ask_to_run(&mut rig, command, cwd);
    }
    assert_eq!(rig.calls(), "start b; decide r Choice(Once)");
    assert_eq!(rig.snapshot().approvals.len(), 2);
}

#[test]
fn a_question_takes_answers_to_what_it_asked() {
    let mut rig = Rig::running(AGENT);
    let mut ask = Ask::new(ApprovalKind::Question, "colour", "");
    ask.questions = vec![Question::new("q", "Which?", Vec::new())];
    rig.report(Report::Asked(Handle::new("r"), ask));
    let answers = |id: &str| Decision::Answers([(id.to_owned(), vec!["red".to_owned()])].into());
    for misfit in [Decision::Choice(Choice::Once), answers("other")] {
        assert_eq!(respond(&mut rig, misfit).unwrap_err().kind, ErrorKind::InvalidParams);
    }
    respond(&mut rig, answers("q")).unwrap();
    assert_eq!(rig.calls(), r#"decide r Answers({"q": ["red"]})"#);
}

#[test]
fn an_approval_closes_with_its_turn_and_a_late_answer_runs_nothing() {
    let mut rig = Rig::running(AGENT);
    ask_to_run(&mut rig, "ls", "/a");
    let id = rig.snapshot().approvals[0].approval_id.clone();
    rig.end(Outcome::Interrupted);
    let late = rig.with(|machine| machine.respond(&id, Decision::Choice(Choice::Once))).unwrap();
    assert_eq!((late.by, rig.calls().as_str()), (Decider::Closed, ""));
}

#[test]
fn a_request_outside_a_turn_or_during_a_stop_is_declined() {
    let mut rig = Rig::running(AGENT);
    rig.stop();
    ask_to_run(&mut rig, "ls", "/a");
    rig.end(Outcome::Interrupted);
    ask_to_run(&mut rig, "ls", "/a");
    assert_eq!(
        rig.calls(),
        "interrupt t1; decide r Choice(Deny); stopped Ended; decide r Choice(Deny)"
    );
}
