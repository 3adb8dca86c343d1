use insta::assert_snapshot;
use rustix::process::Signal;
use serde_json::json;
use turnkeep_testkit::openai::{Gate, Reply};

use crate::support::sandbox::Sandbox;
use crate::wire_cases::{self, Case, PROMPT_CANARY};

#[test]
fn the_reply_streams_to_stdout_and_the_conversation_continues() {
    let (sandbox, gate) = (Sandbox::new(), Gate::new());
    sandbox
        .server
        .push(Reply::stream().reasoning("Hm.").delta("Tea ").wait(&gate).delta("time.").finish());
    sandbox.server.push(Reply::text(["Now."]));
    let mut running = sandbox.start(&["run", "What time is it?"]);
    running.expect("Tea ");
    gate.open();
    assert_eq!(running.finish().to_string(), "exit 0\n[stdout]\nTea time.\n");
    sandbox.run(&["run", "-c", "When?"]).ok();
    assert_eq!(
        sandbox.context(),
        ["user: What time is it?", "assistant: Tea time.", "user: When?"]
    );
    assert_snapshot!(sandbox.show(), @"
    exit 0
    [stdout]
    session ID · openai · scripted · ROOT/folder

    ❯ What time is it?

    (thinking) Hm.

    Tea time.

    ❯ When?

    Now.
    ");
}

#[test]
fn json_has_one_event_per_line_and_ends_with_the_result() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::text(["Hi"]));
    let events = sandbox.run(&["run", "--json", "--input-id", "job", "Hello"]).ok().events();
    let types: Vec<&str> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(
        types.join(" "),
        "input.queued session.updated input.sent turn.start input.accepted row.put row.put \
         message.delta row.put turn.complete run.result"
    );
    let queued = json!({"input_id": "job", "state": "queued", "waiting_for": "provider", "mode": "queue", "text": "Hello"});
    assert_eq!(events[0]["payload"], queued);
    assert_eq!(events[9]["payload"]["usage"]["output_tokens"], 1);
    let usage = &events[9]["payload"]["usage"];
    assert_eq!(
        events[10]["payload"],
        json!({"input_id": "job", "status": "complete", "text": "Hi", "final_text": "Hi", "usage": usage})
    );

    let refused = sandbox.run(&["run", "--json", " "]).last_json();
    assert_eq!(
        (&refused["type"], &refused["payload"]["failure_reason"]),
        (&json!("run.result"), &json!("invalid_params"))
    );
}

#[test]
fn stdin_is_the_prompt_or_is_added_to_it() {
    let sandbox = Sandbox::new();
    sandbox.server.set_fallback(|_| Reply::text(["ok"]));
    for (args, input, prompt) in [
        (&["run"][..], "\u{feff}one\r\n  two\r\n", "one\n  two"),
        (&["run", "-"], "one\n", "one"),
        (&["run", "Review:", "-"], "a diff\n", "Review:\n\na diff"),
        (&["run", "alone"], "not read", "alone"),
        (&["run", "--", "--help; $(x) !ls"], "", "--help; $(x) !ls"),
    ] {
        sandbox.pipe(args, input.as_bytes()).ok();
        assert_eq!(sandbox.context(), [format!("user: {prompt}")]);
    }
}

#[test]
fn the_same_input_id_makes_one_request_and_prints_the_stored_reply() {
    let sandbox = Sandbox::new();
    sandbox.server.set_fallback(|request| {
        Reply::text([format!("Seen {}.", crate::support::talk(request).len())])
    });
    for (args, reply) in [
        (&["run", "--input-id", "one", "Hello"][..], "Seen 1.\n"),
        (&["run", "-c", "--input-id", "two", "Again"], "Seen 3.\n"),
    ] {
        assert_eq!([sandbox.run(args).ok().stdout, sandbox.run(args).ok().stdout], [reply, reply]);
    }
    sandbox.server.set_models([""; 0]);
    let stored = sandbox.run(&["run", "--json", "--input-id", "one", "Hello"]).ok();
    assert_eq!(stored.last_json()["payload"]["text"], "Seen 1.");
    sandbox.run(&["run", "--input-id", "one", "Other"]).assert_fails(2, "operation_conflict");
    assert_eq!((sandbox.server.requests().len(), sandbox.sessions().len()), (2, 1));
}

#[test]
fn a_rejected_input_id_stays_rejected() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::error(401, r#"{"error":{"message":"Wrong key."}}"#));
    sandbox.run(&["run", "--input-id", "job", "Hello"]).assert_fails(1, "auth: ");
    sandbox.run(&["run", "--input-id", "job", "Hello"]).assert_fails(1, "needs a new id");
    assert_eq!(sandbox.server.requests().len(), 1);
}

#[test]
fn ctrl_c_stops_the_turn_and_keeps_what_had_arrived() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::stream().delta("Half").wait(&Gate::new()));
    let mut running = sandbox.start(&["run", "Hello"]);
    running.expect("Half");
    running.signal(Signal::INT).assert_fails(130, "interrupted");
    assert!(sandbox.show().stdout.ends_with("Half\n[interrupted]\n"));
    assert!(sandbox.log().contains(" status=interrupted duration="));
}

#[test]
fn ctrl_c_before_any_reply_says_that_the_prompt_was_withdrawn() {
    let (sandbox, gate) = (Sandbox::new(), Gate::new());
    sandbox.server.push(Reply::stream().wait(&gate));
    let running = sandbox.start(&["run", "Hello"]);
    gate.wait_reached();
    running.signal(Signal::INT).assert_fails(130, "the prompt is not in the conversation");
}

#[test]
fn a_reader_that_falls_far_behind_slows_no_turn_and_misses_nothing() {
    // Each change between reasoning and text is a row, and so several events.
    const ROUNDS: usize = 1000;
    let (sandbox, gate) = (Sandbox::new(), Gate::new());
    let start = Reply::stream().delta("Begun").wait(&gate);
    sandbox
        .server
        .push((0..ROUNDS).fold(start, |reply, _| reply.reasoning("Hm").delta("So")).finish());
    let mut running = sandbox.start(&["run", "--json", "Hello"]);
    running.expect("Begun");
    gate.open();
    while sandbox.snapshot()["running"] == true {}
    let result = running.finish().ok().last_json();
    assert_eq!(result["payload"]["text"].as_str().unwrap().matches("So").count(), ROUNDS);
}

#[test]
fn a_signal_ends_a_run_whose_last_write_has_stalled() {
    let sandbox = Sandbox::new();
    sandbox.server.push(Reply::text(["x".repeat(1 << 20)]));
    sandbox.run(&["run", "--input-id", "job", "Hello"]).ok();
    let mut running = sandbox.start(&["run", "--input-id", "job", "Hello"]);
    running.expect("x");
    let _unread = running.child.stdout.take();
    assert_eq!(running.signal(Signal::TERM).status, Some(130));
}

#[test]
fn a_retried_continuation_finds_its_session_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.server.set_fallback(|_| Reply::text(["ok"]));
    sandbox.run(&["run", "Hello"]).ok();
    sandbox.run(&["run", "-c", "--input-id", "step", "Pay"]).ok();
    sandbox.run(&["run", "Unrelated"]).ok();
    let journals = || {
        sandbox.sessions().iter().map(|id| sandbox.run(&["show", id]).stdout).collect::<Vec<_>>()
    };
    let before = journals();
    assert_eq!(sandbox.run(&["run", "-c", "--input-id", "step", "Pay"]).ok().stdout, "ok\n");
    let conflicting = ["run", "-c", "--input-id", "step", "--model", "typo", "Other"];
    sandbox.run(&conflicting).assert_fails(2, "operation_conflict");
    assert_eq!((sandbox.server.requests().len(), journals()), (3, before));
}

#[test]
fn no_reply_can_control_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.server.set_fallback(|_| Reply::text(["\u{1b}", "]0;title\u{7}\u{9b}2J\tok"]));
    assert_eq!(sandbox.run(&["run", "Hello\u{1b}[2J"]).stdout, "␛]0;title␇\u{fffd}2J\tok\n");
    let json = sandbox.run(&["run", "-c", "--json", "Again"]);
    assert_eq!(json.last_json()["payload"]["text"], "\u{1b}]0;title\u{7}\u{9b}2J\tok");
    for printed in [json.stdout, sandbox.show().stdout, sandbox.run(&["sessions"]).stdout] {
        assert!(!printed.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{printed:?}");
    }
}

#[test]
fn the_demo_model_says_what_it_is() {
    let ran = Sandbox::unconfigured().run(&["run", "--provider", "demo", "Hello"]).ok();
    assert!(ran.stdout.contains("demo model") && ran.stdout.contains("OPENAI_BASE_URL"), "{ran}");
}

#[test]
fn every_wire_case_has_its_outcome_and_its_retries() {
    std::thread::scope(|scope| {
        for case in wire_cases::all() {
            scope.spawn(|| check(case));
        }
    });
}

const AFTER_CALLS: &str = "After the calls.";

fn check(Case { name, reply, expect }: Case) {
    let mut sandbox = Sandbox::new();
    sandbox.set("TURNKEEP_LOG", "trace");
    sandbox.server.set_fallback(move |request| match request.tool_results().is_empty() {
        true => reply.clone(),
        false => Reply::text([AFTER_CALLS]),
    });
    let ran = sandbox.run(&["run", "--json", "--approve", "allow", PROMPT_CANARY]);
    let rows = sandbox.snapshot()["messages"].as_array().unwrap().clone();
    let calls = rows.iter().filter(|row| row["kind"] == "tool");
    let calls =
        calls.map(|row| (row["name"].as_str().unwrap().to_owned(), row["arguments"].clone()));
    let calls: Vec<_> = calls.collect();
    assert_eq!(calls, expect.tool_calls.unwrap_or_default(), "{name}");
    let runnable = calls.iter().filter(|(_, arguments)| arguments["command"].is_string());
    assert_eq!(ran.stdout.matches(r#""execution.exit""#).count(), runnable.count(), "{name}");
    let result = &ran.last_json()["payload"];
    assert_eq!(result["failure_reason"], json!(expect.failure_reason), "{name}: {ran}");
    let status = expect.failure_reason.map_or(0, |reason| if reason.is_passing() { 75 } else { 1 });
    assert_eq!(ran.status, Some(status), "{name}");
    let said = result["text"].as_str().unwrap().trim_end_matches(AFTER_CALLS).trim_end();
    assert!(expect.text.is_none_or(|text| said == text), "{name}: {ran}");
    assert!(expect.reasoning.is_none_or(|text| rows[1]["text"] == text), "{name}");
    let requests = sandbox.server.requests().len();
    assert!(
        expect.retry.is_none_or(|retry| requests == if retry { 3 } else { 1 }),
        "{name}: {requests}"
    );
    let log = sandbox.log();
    assert!(
        log.matches("turn finished").count() == 1 && !log.contains(PROMPT_CANARY),
        "{name}: {log}"
    );
}

#[test]
fn a_reply_that_stopped_at_the_limit_is_marked_in_the_result_and_in_a_repeat() {
    let sandbox = Sandbox::new();
    let chunk =
        serde_json::json!({"choices": [{"delta": {"content": "Half"}, "finish_reason": "length"}]});
    let stream = Reply::raw(200, [format!("data: {chunk}\n\ndata: [DONE]\n\n")]);
    sandbox.server.push(stream.header("content-type", "text/event-stream"));
    for _ in 0..2 {
        let result = sandbox.run(&["run", "--json", "--input-id", "job", "Go"]).ok().last_json();
        assert_eq!(result["payload"]["truncated"], true, "{result}");
    }
    sandbox.server.push(Reply::text(["Whole"]));
    let result = sandbox.run(&["run", "--json", "-c", "Go on"]).ok().last_json();
    assert!(result["payload"].get("truncated").is_none(), "{result}");
}
