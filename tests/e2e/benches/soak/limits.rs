//! The limits that take too long for the tests. Each case runs under its own cap on memory.

use std::fs;
use std::io::{self, Read};
use std::time::Instant;

use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply, ScriptedServer};

use crate::chat::items;
use crate::rig::{Capped, chunk, endless};

const MIB: usize = 1 << 20;
/// What stands for an endless stream where nothing is meant to end it.
const FLOOD: usize = if cfg!(debug_assertions) { 48 * MIB } else { 2048 * MIB };

/// What is tried, the cap in MiB, and the check.
type Case = (&'static str, u64, fn(&Capped));

const CASES: &[Case] = &[
    ("an event of 32 MiB", 1024, largest_event),
    ("an agent's line of 32 MiB", 1024, largest_line),
    ("a turn of 64 MiB", 1024, longest_turn),
    ("endless text", 1024, |rig| endless_deltas(rig, "content")),
    ("endless reasoning", 1024, |rig| endless_deltas(rig, "reasoning")),
    ("endless arguments", 1024, endless_arguments),
    ("large arguments in every round", 1024, large_arguments),
    ("endless rounds", 64, endless_rounds),
    ("endless rows", 512, endless_rows),
    ("endless approvals", 512, endless_approvals),
    ("a full queue of the longest prompts", 4096, full_queue),
    ("a message of 8 MiB of small values", 1024, densest_message),
    ("an import of 1 GiB", 4096, largest_import),
    ("a flood from a command", 64, command_flood),
    ("a flood from an agent's command", 64, agent_command_flood),
    ("a flood on an agent's stderr", 64, agent_stderr_flood),
    ("a flood into `redact`", 64, redact_flood),
    ("more output than a session keeps", 128, |rig| fill_history(rig, 34, 8 * MIB, 31..=32)),
    ("more commands than a session keeps", 128, |rig| fill_history(rig, 1030, 1, 1024..=1024)),
];

/// Tries the cases that have `word` in their name.
pub fn run(word: &str) {
    let cases: Vec<&Case> = CASES.iter().filter(|(what, ..)| what.contains(word)).collect();
    assert!(!cases.is_empty(), "no case has `{word}` in its name");
    for (what, cap_mib, check) in cases {
        let (rig, start) = (Capped::at_mib(*cap_mib), Instant::now());
        print!("- {what}, under a cap of {cap_mib} MiB: ");
        io::Write::flush(&mut io::stdout()).unwrap();
        check(&rig);
        println!("a peak of {} MiB, in {:.1?}", rig.peak_mib.get(), start.elapsed());
    }
}

fn words(bytes: usize) -> String {
    "wo d ".repeat(bytes.div_ceil(5))[..bytes].to_owned()
}

/// Runs a turn whose reply has `bytes`, shows it, and goes on from it.
fn assert_reply_is_kept(rig: &Capped, bytes: usize) {
    let printed = rig.run(&["run", "First"]).ok().stdout;
    assert!(printed.trim_end() == words(bytes).trim_end());
    assert!(rig.shown()["messages"][1]["text"] == words(bytes));
    rig.run(&["run", "-c", "Second"]).ok();
}

fn largest_event(rig: &Capped) {
    let bytes = 32 * MIB - 1024;
    rig.sandbox.server.push(Reply::text([words(bytes)]));
    assert_reply_is_kept(rig, bytes);
}

fn largest_line(rig: &Capped) {
    let bytes = 32 * MIB - 1024;
    let line = json!({"method": "item/agentMessage/delta", "params": {"delta": words(bytes)}});
    fs::write(rig.sandbox.folder.join("line"), format!("{line}\n")).unwrap();
    rig.use_agent("cat line; : > line");
    assert_reply_is_kept(rig, bytes);
}

fn largest_import(rig: &Capped) {
    rig.run(&["run", "First"]).ok();
    let session = rig.sandbox.sessions().remove(0);
    let export = rig.run(&["export", &session, "--format", "jsonl"]).ok().stdout;
    rig.run(&["sessions", "delete", &session]).ok();
    let import = |bytes: usize| {
        let spaces = io::repeat(b' ').take((bytes - export.len()) as u64);
        rig.feed(&["import", "-"], export.as_bytes().chain(spaces))
    };
    import(1024 * MIB + 1).assert_fails(2, "limit of 1024 MiB");
    import(1024 * MIB).ok();
    assert_eq!(rig.shown()["messages"][0]["text"], "First");
}

fn longest_turn(rig: &Capped) {
    let text = words(64 * MIB);
    let deltas = text.as_bytes().chunks(4096).map(String::from_utf8_lossy);
    rig.sandbox.server.push(Reply::text(deltas));
    assert_reply_is_kept(rig, text.len());
}

fn endless_deltas(rig: &Capped, field: &str) {
    let delta = chunk(json!({field: words(4096)}));
    rig.assert_server_is_refused(&endless(200, "", move |_| delta.clone()), "64 MiB");
}

fn endless_arguments(rig: &Capped) {
    let more = chunk(json!({"tool_calls": [{"index": 0, "function": {"arguments": words(4096)}}]}));
    rig.assert_server_is_refused(&endless(200, "", move |_| more.clone()), "64 MiB");
}

fn large_arguments(rig: &Capped) {
    assert_calls_are_refused(rig, json!({"cwd": words(9 * MIB)}), "64 MiB");
}

fn endless_rounds(rig: &Capped) {
    rig.sandbox.configure("default_profile = 'p'\n[profiles.p]\napprove = 'allow'");
    assert_calls_are_refused(rig, json!({}), "limit of 100");
}

fn assert_calls_are_refused(rig: &Capped, arguments: Value, limit: &str) {
    let server = ScriptedServer::start().unwrap();
    server.set_fallback(move |request| {
        // A model that repeats itself would be stopped for that.
        let mut arguments = arguments.clone();
        arguments["command"] = format!("true {}", request.tool_results().len()).into();
        Reply::stream().function_call("terminal", arguments).finish()
    });
    rig.assert_server_is_refused(&server.base_url(), limit);
}

fn endless_rows(rig: &Capped) {
    let both = chunk(json!({"reasoning": "a", "content": "b"})).repeat(100);
    rig.assert_server_is_refused(&endless(200, "", move |_| both.clone()), "65536 rows");
}

fn endless_approvals(rig: &Capped) {
    let ask = json!({"id": 1, "method": "item/commandExecution/requestApproval", "params": {}});
    rig.assert_agent_is_refused(&format!("yes '{ask}' & cat > /dev/null"), "65536 rows");
}

fn full_queue(rig: &Capped) {
    rig.sandbox.server.push(Reply::stream().delta("Working").wait(&Gate::new()));
    let gateway = rig.gateway();
    let mut session = gateway.session();
    session.submit("First", "queue");
    session.until("input.accepted");
    let prompt = json!({"text": words(MIB), "mode": "queue"});
    for _ in 0..256 {
        session.call("prompt.submit", prompt.clone());
        session.events.clear();
    }
    assert_eq!(session.refusal("prompt.submit", prompt.clone()), "queue_full");
    rig.note_peak(gateway.pid);
    let shown = rig.shown();
    let kept = items(&shown["submissions"]).iter().filter(|it| it["text"] == prompt["text"]);
    assert_eq!(kept.count(), 256);
}

fn densest_message(rig: &Capped) {
    let gateway = rig.gateway();
    let mut session = gateway.session();
    let values = r#"{"a":0},"#.repeat(MIB - 16);
    let request =
        format!(r#"{{"jsonrpc":"2.0","id":0,"method":"session.list","params":[{values}0]}}"#);
    session.socket.send(request.into()).unwrap();
    assert_eq!(session.answer(&json!(0)).unwrap()["error"]["message"], "invalid_params");
    session.ask("Hello");
    rig.note_peak(gateway.pid);
}

fn command_flood(rig: &Capped) {
    let command = format!("yes a line of output | head -c {FLOOD}; echo The end");
    let arguments = json!({"command": command, "timeout_seconds": 600});
    rig.sandbox.server.push(Reply::stream().function_call("terminal", arguments).finish());
    rig.run(&["run", "--approve", "allow", "Hello"]).ok();
    let result = &rig.sandbox.server.requests()[1].tool_results()[0];
    assert!(result.contains("The end") && result.len() < 16_200, "{} bytes", result.len());
    assert_tail_is_kept(rig);
}

fn agent_command_flood(rig: &Capped) {
    let item = json!({"item": {"type": "commandExecution", "id": "c", "command": "make"}});
    let notice = |method: &str, params: &Value| json!({"method": method, "params": params});
    let prints = |text: String| {
        notice("item/commandExecution/outputDelta", &json!({"itemId": "c", "delta": text}))
    };
    rig.use_agent(&format!(
        "echo '{}'; yes '{}' | head -n {}; echo '{}'; echo '{}'",
        notice("item/started", &item),
        prints(words(8192)),
        FLOOD / 8192,
        prints("The end".to_owned()),
        notice("item/completed", &item),
    ));
    // Only the gateway has the threads to read an agent faster than it records.
    let gateway = rig.gateway();
    let mut session = gateway.session();
    session.submit("Hello", "queue");
    session.until("execution.exit");
    rig.note_peak(gateway.pid);
    assert_tail_is_kept(rig);
}

fn assert_tail_is_kept(rig: &Capped) {
    let shown = rig.shown();
    let ids = [&shown["session_id"], &shown["messages"][1]["execution_id"]];
    let [session, execution] = ids.map(|id| id.as_str().unwrap());
    let kept = rig.run(&["history", session, execution]).ok().stdout;
    assert!(kept.trim_end().ends_with("The end"), "the tail is missing");
    assert!(kept.len().abs_diff(8 * MIB) <= 1, "{} bytes are kept", kept.len());
}

fn agent_stderr_flood(rig: &Capped) {
    rig.use_agent(&format!("head -c {FLOOD} /dev/zero >&2"));
    rig.run(&["run", "Hello"]).ok();
}

/// One line, and one key that never ends.
fn redact_flood(rig: &Capped) {
    let start = format!("before -----BEGIN {} KEY-----", "PRIVATE");
    let input = start.as_bytes().chain(io::repeat(b'A').take(FLOOD as u64));
    let masked = rig.feed(&["redact"], input).ok().stdout;
    assert!(masked.starts_with("before [redacted:") && masked.len() < 100, "{masked:.100}");
}

fn fill_history(
    rig: &Capped,
    commands: usize,
    bytes: usize,
    kept: std::ops::RangeInclusive<usize>,
) {
    let gateway = rig.gateway();
    let mut session = gateway.session();
    let run = json!({"command": format!("yes a line of output | head -c {bytes}")});
    let ran: Vec<Value> = (0..commands)
        .map(|_| {
            session.call("shell.run", run.clone());
            session.until("execution.exit")["execution_id"].take()
        })
        .collect();
    let listed = session.call("execution.list", json!({}));
    let listed: Vec<Value> =
        items(&listed["executions"]).iter().map(|it| it["execution_id"].clone()).collect();
    assert!(kept.contains(&listed.len()) && ran.ends_with(&listed), "{} are kept", listed.len());
    session.ask("Hello");
    rig.note_peak(gateway.pid);
}
