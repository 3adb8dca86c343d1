use super::rig::{AGENT, MODEL, Rig, error};
use crate::client::{
    ApprovalKind, ApprovalPolicy, Choice, Decision, ErrorKind, NewTask, TurnStatus,
};
use crate::command::{End, Finished, Launch};
use crate::failure::FailureReason;
use crate::ids::{InputId, TaskId};
use crate::machine::{Machine, Rules};
use crate::provider::{Answer, Ask, Handle, Outcome, Report, TextKind, ToolCall};

impl Rig {
    fn start_task(&mut self, task: NewTask) -> TaskId {
        self.with(|machine| machine.start_task(task)).unwrap()
    }

    fn task_input(&mut self, task: &TaskId, input: impl FnOnce(&mut Machine)) {
        self.with(|machine| machine.with_task(task, input));
    }

    fn task_report(&mut self, task: &TaskId, report: Report) {
        self.task_input(task, |side| side.report(report));
    }

    /// A task whose provider has opened its turn and echoed its message.
    fn running_task(&mut self, task: NewTask) -> TaskId {
        let task = self.start_task(task);
        self.task_input(&task, |side| {
            side.connected(None, &[]);
            let input: InputId = side.in_flight.iter().next().unwrap().input.clone();
            side.report(Report::Answered(input.clone(), Answer::Taken));
            side.report(Report::Opened(Handle::new("s")));
            side.report(Report::Echoed(input));
        });
        task
    }

    fn task_call(&mut self, task: &TaskId) -> Handle {
        let call = ToolCall::new("terminal", Default::default(), "serve");
        self.task_report(task, Report::ToolStarted(Handle::new("c"), call));
        Handle::new("c")
    }

    fn end_task(&mut self, task: &TaskId, outcome: Outcome) {
        self.task_report(task, Report::Ended(Handle::new("s"), outcome));
    }

    fn outcomes(&self) -> Vec<String> {
        let outcome = |task: &crate::client::Task| {
            let reason = task.failure.as_ref().map_or("", |failure| failure.reason.as_str());
            format!("{} {} {reason}", task.status.as_str(), task.text).trim_end().to_owned()
        };
        self.snapshot().tasks.iter().map(outcome).collect()
    }
}

fn ask() -> Report {
    Report::Asked(Handle::new("r"), Ask::new(ApprovalKind::Command, "run", "ls"))
}

#[test]
fn only_a_tasks_start_use_and_result_reach_its_session() {
    let mut rig = Rig::running(AGENT);
    let (before, records) = (rig.transcript(), rig.journal.len());
    let task = rig.running_task(NewTask::background("count"));
    rig.task_report(&task, Report::Text(Handle::new("1"), TextKind::Reply, "Let me see".into()));
    rig.task_call(&task);
    rig.task_report(&task, Report::Delta(Handle::new("2"), TextKind::Reply, "Seven".into()));
    rig.end_task(&task, Outcome::Completed);
    assert_eq!(rig.calls(), format!("{task}: connect; {task}: start count; {task}: retire"));
    assert_eq!((rig.transcript(), rig.journal.len()), (before, records + 3));
    assert_eq!((rig.outcomes(), rig.synced), (vec!["complete Seven".to_owned()], records + 3));
    assert_eq!(
        rig.logs.iter().map(|log| log.turn_id.as_str()).collect::<Vec<_>>(),
        [task.as_str()]
    );
}

#[test]
fn a_question_to_a_model_has_the_conversation_so_far_and_not_the_queue() {
    let mut rig = Rig::new(MODEL);
    rig.send("a");
    rig.send("waiting");
    rig.calls();
    rig.running_task(NewTask::btw("why?"));
    let calls = rig.calls();
    assert!(
        calls.contains("respond [a]This is a side question") && calls.ends_with("why?"),
        "{calls}"
    );
    assert_eq!(rig.states(), "a=sent waiting=queued:TurnOpen");
}

#[test]
fn a_question_has_the_transcript_as_text_only_without_a_fork() {
    for is_forked in [true, false] {
        let mut rig = Rig::running(AGENT);
        let task = rig.start_task(NewTask::btw("why?"));
        rig.task_input(&task, |side| {
            if is_forked {
                side.forked(None);
            }
            side.connected(None, &[]);
        });
        assert_eq!(rig.calls().contains("[user] a"), !is_forked);
    }
}

#[test]
fn a_tasks_approval_is_the_sessions_and_outlasts_its_turn_and_its_stop() {
    let mut rig = Rig::running(AGENT);
    let task = rig.running_task(NewTask::background("list"));
    rig.stop();
    rig.task_report(&task, ask());
    rig.end(Outcome::Interrupted);
    rig.calls();
    let approval = rig.snapshot().approvals[0].clone();
    assert_eq!(approval.task_id.as_ref(), Some(&task));
    let grant = Decision::Choice(Choice::Session);
    rig.with(|machine| machine.respond(&approval.approval_id, grant)).unwrap();
    rig.task_report(&task, ask());
    assert_eq!(
        rig.calls(),
        format!("{task}: decide r Choice(Once); {task}: decide r Choice(Once)")
    );
}

#[test]
fn a_question_is_declined_everything_whatever_the_policy() {
    let rules = Rules { approvals: ApprovalPolicy::Allow, ..Rules::default() };
    let mut rig = Rig::with_rules(AGENT, rules);
    let task = rig.running_task(NewTask::btw("why?"));
    rig.task_report(&task, ask());
    assert!(rig.calls().ends_with("decide r Choice(Deny)"));
}

#[test]
fn cancelling_ends_the_task_its_approval_and_its_command_but_a_stop_does_not() {
    let mut rig = Rig::new(MODEL);
    let task = rig.running_task(NewTask::background("work"));
    let item = rig.task_call(&task);
    let timeout = Some(std::time::Duration::from_secs(1));
    let launch = Launch { timeout, ..Launch::new("make".into(), "/a".into()) };
    let id = rig.with(|machine| machine.run_for_model(Some(task.clone()), &item, launch)).unwrap();
    rig.task_report(&task, ask());
    rig.calls();
    rig.stop();
    rig.with(|machine| machine.cancel_task(&task)).unwrap();
    rig.end_task(&task, Outcome::Interrupted);
    assert_eq!(rig.calls(), format!("{task}: interrupt s; {task}: retire; end {id}"));
    assert_eq!(
        (rig.outcomes(), rig.snapshot().approvals),
        (vec!["interrupted".to_owned()], vec![])
    );
}

#[test]
fn a_task_that_will_not_stop_has_its_provider_killed() {
    let mut rig = Rig::new(AGENT);
    let task = rig.running_task(NewTask::background("work"));
    rig.with(|machine| machine.cancel_task(&task)).unwrap();
    rig.wait(5_000);
    assert!(rig.calls().ends_with("kill"));
    rig.task_input(&task, |side| side.disconnected(true));
    rig.with(|machine| machine.set_watched(false));
    assert!(rig.outcomes() == ["interrupted"] && rig.machine.is_at_rest());
}

#[test]
fn a_failure_a_crash_and_a_shutdown_are_stored_and_nothing_runs_again() {
    let mut rig = Rig::new(AGENT);
    let unstarted = rig.start_task(NewTask::background("a"));
    rig.task_input(&unstarted, |side| side.connect_failed(&error(FailureReason::Auth)));
    let lost = rig.running_task(NewTask::background("b"));
    rig.task_report(&lost, ask());
    let mut rig = Rig::on(rig.journal, Rules::default());
    assert_eq!((rig.calls(), rig.snapshot().approvals), (String::new(), vec![]));
    rig.start_task(NewTask::btw("c"));
    rig.with(Machine::shut_down);
    let restarted = "interrupted  host_restarted";
    assert_eq!(rig.outcomes(), ["error  auth", restarted, restarted]);
}

#[test]
fn a_provider_is_kept_while_its_server_runs_and_until_the_next_restart_of_that_url() {
    let mut rig = Rig::new(AGENT);
    let task = rig.running_task(NewTask::preview("http://localhost:3000"));
    let item = rig.task_call(&task);
    rig.task_report(&task, Report::CommandBegan(item, "serve".into(), None));
    rig.end_task(&task, Outcome::Completed);
    rig.with(|machine| machine.set_watched(false));
    rig.wait(3_600_000);
    rig.start_task(NewTask::preview("http://localhost:4000"));
    assert!(
        !rig.calls().contains("retire") && rig.snapshot().tasks[0].status == TurnStatus::Complete
    );

    let server = rig.snapshot().executions[0].execution_id.clone();
    rig.start_task(NewTask::preview("http://localhost:3000"));
    assert!(rig.calls().starts_with(&format!("{task}: retire")));
    rig.task_input(&task, |side| side.disconnected(true));
    assert_eq!(rig.calls(), format!("observe {server} Lost"));
    rig.with(|machine| machine.command_ended(&server, Finished::bare(End::Lost)));
    assert_eq!(rig.snapshot().executions, []);
}

#[test]
fn a_request_id_starts_one_task_and_eight_may_run() {
    let mut rig = Rig::new(AGENT);
    let once = |text: &str| NewTask::background(text).request_id("r".parse().unwrap());
    let first = rig.start_task(once("a"));
    (1..8).for_each(|_| drop(rig.start_task(NewTask::btw("b"))));
    let mut start = |task: NewTask| rig.with(|m| m.start_task(task)).map_err(|error| error.kind);
    assert_eq!(start(once("a")), Ok(first));
    assert_eq!(start(once("other")), Err(ErrorKind::OperationConflict));
    assert_eq!(start(NewTask::preview(" ")), Err(ErrorKind::InvalidParams));
    assert_eq!(start(NewTask::btw("c")), Err(ErrorKind::QueueFull));
}

#[test]
fn a_question_is_told_that_an_open_call_is_unfinished_and_not_that_it_was_interrupted() {
    for capabilities in [MODEL, AGENT] {
        let mut rig = Rig::running(capabilities);
        let call = ToolCall {
            call_id: Some("c".into()),
            ..ToolCall::new("terminal", Default::default(), "")
        };
        rig.report(Report::ToolStarted(Handle::new("c"), call));
        rig.running_task(NewTask::btw("now?"));
        assert!(rig.calls().contains("This call is still running"));
    }
}

#[test]
fn a_cancelled_task_counts_as_a_stop_until_its_turn_ends() {
    let mut rig = Rig::running(AGENT);
    let task = rig.running_task(NewTask::background("count"));
    rig.with(|machine| machine.cancel_task(&task)).unwrap();
    assert!(rig.machine.is_stopping());
    rig.end_task(&task, Outcome::Interrupted);
    assert!(!rig.machine.is_stopping());
}

#[test]
fn a_side_question_does_not_ask_what_another_task_waits_for() {
    let mut rig = Rig::running(AGENT);
    let task = rig.running_task(NewTask::background("count"));
    rig.task_report(&task, ask());
    rig.start_task(NewTask::btw("why?"));
    let askers: Vec<_> = rig.snapshot().approvals.into_iter().map(|it| it.task_id).collect();
    assert_eq!(askers, [Some(task)]);
}
