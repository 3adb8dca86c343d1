//! `run --retry` and `--on-restart`.

use rustix::process::Signal;
use turnkeep_testkit::openai::{Gate, Reply};

use crate::support::sandbox::Sandbox;

const JOB: [&str; 4] = ["run", "--input-id", "job", "Tell a story"];
const RETRY: [&str; 5] = ["run", "--input-id", "job", "--retry", "Tell a story"];

fn cut_off(sandbox: &Sandbox, args: &[&str], signal: Signal) -> Option<i32> {
    sandbox.server.push(Reply::stream().delta("Once upon").wait(&Gate::new()));
    let mut running = sandbox.start(args);
    running.expect("Once upon");
    running.signal(signal).status
}

#[test]
fn a_killed_job_is_finished_in_its_own_turn_and_then_only_printed() {
    for (signal, status) in [(Signal::KILL, None), (Signal::TERM, Some(130))] {
        let sandbox = Sandbox::new();
        assert_eq!(cut_off(&sandbox, &RETRY, signal), status);
        sandbox.server.push(Reply::text([" a time."]));
        for _ in 0..2 {
            assert_eq!(sandbox.run(&RETRY).ok().stdout, "Once upon a time.\n");
        }
        assert_eq!(sandbox.snapshot()["turns"].as_array().unwrap().len(), 1);
        assert_eq!(sandbox.server.requests().len(), 2);
    }
}

#[test]
fn without_the_flag_a_cut_says_why_and_the_hint_names_it() {
    let sandbox = Sandbox::new();
    cut_off(&sandbox, &JOB, Signal::TERM);
    let repeat = sandbox.run(&[&JOB[..], &["--json"]].concat());
    repeat.assert_fails(130, "--retry");
    assert_eq!(repeat.last_json()["payload"]["failure_reason"], "host_restarted");

    sandbox.server.push(Reply::text(["a time."]));
    for _ in 0..2 {
        assert_eq!(sandbox.run(&RETRY).ok().stdout, "Once upon\n\na time.\n");
    }
    assert_eq!(sandbox.snapshot()["turns"][1]["continues"], "job");
}

#[test]
fn the_loop_ends_through_a_rejection_and_two_failed_turns() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::error(401, "{}"));
    sandbox.server.push(Reply::stream().delta("One"));
    sandbox.server.push(Reply::error(401, "{}"));
    sandbox.server.push(Reply::stream().delta("Two"));
    sandbox.server.push(Reply::text(["Three"]));
    for status in [1, 75, 1, 75] {
        assert_eq!(sandbox.run(&RETRY).status, Some(status));
    }
    assert_eq!(sandbox.run(&RETRY).ok().stdout, "One\n\nTwo\n\nThree\n");
    let context = sandbox.context();
    assert_eq!(context.iter().filter(|said| said.contains("Tell a story")).count(), 1);
}

#[test]
fn a_retry_needs_an_input_id_and_the_same_prompt() {
    let sandbox = Sandbox::new();
    sandbox.run(&["run", "--retry", "Hello"]).assert_fails(2, "--input-id");
    cut_off(&sandbox, &JOB, Signal::INT);
    sandbox
        .run(&["run", "--input-id", "job", "--retry", "Other"])
        .assert_fails(2, "operation_conflict");
}

#[test]
fn a_profile_continues_a_cut_turn_before_the_next_message() {
    let sandbox = Sandbox::new();
    sandbox.configure("default_profile = 'p'\n[profiles.p]\nOn_Restart = 'Continue'\ncontinue_within_minutes = 5\n");
    cut_off(&sandbox, &JOB, Signal::KILL);
    sandbox.server.push(Reply::text([" a time."]));
    sandbox.server.push(Reply::text(["Fine."]));
    assert_eq!(sandbox.run(&["run", "-c", "Thanks"]).ok().stdout, "Fine.\n");
    assert_eq!(
        sandbox.context(),
        ["user: Tell a story", "assistant: Once upon a time.", "user: Thanks"]
    );
}

#[test]
fn a_model_that_has_nothing_to_add_or_begins_again_gives_one_reply() {
    for provider in ["openai", "openai-responses"] {
        for (written, whole) in
            [("", "Once upon a time"), ("Once upon a time.", "Once upon a time.")]
        {
            let (sandbox, args) =
                (Sandbox::new(), [&RETRY[..], &["--provider", provider]].concat());
            sandbox.server.push(Reply::stream().delta("Once upon a time").wait(&Gate::new()));
            let mut running = sandbox.start(&args);
            running.expect("a time");
            running.signal(Signal::KILL);
            sandbox.server.push(Reply::text(written.split_inclusive(' ')));
            assert_eq!(sandbox.run(&args).ok().stdout.trim_end(), whole);
        }
    }
}
