use std::fs;

use insta::assert_snapshot;
use rustix::process::Signal;
use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply, Request};

use crate::support::calls::{calling, running};
use crate::support::lifeline::Lifeline;
use crate::support::sandbox::{PROGRAM, Ran, Sandbox};
use crate::support::token;

const APIS: [&str; 2] = ["openai", "openai-responses"];

fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("PATH", "/usr/bin:/bin");
    sandbox
}

fn allowed(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.server.push(Reply::text(["Done."]));
    sandbox.run(&[&["run", "--approve", "allow"], args, &["Go"]].concat()).ok()
}

/// What the last request gave the model, with execution ids and paths made stable.
fn results(sandbox: &Sandbox) -> Vec<String> {
    let stable = |result: &String| {
        let mut pieces = result.split("exec_");
        let first = pieces.next().unwrap().to_owned();
        let text = pieces
            .fold(first, |text, rest| text + "ID" + rest.trim_start_matches(char::is_numeric));
        text.replace(sandbox.root.as_str(), "ROOT")
    };
    sandbox.server.requests().last().unwrap().tool_results().iter().map(stable).collect()
}

fn history(sandbox: &Sandbox) -> Value {
    sandbox.run(&["history", &sandbox.sessions()[0], "--json"]).last_json()
}

fn output(sandbox: &Sandbox, place: usize) -> String {
    let id = history(sandbox)[place]["execution_id"].as_str().unwrap().to_owned();
    sandbox.run(&["history", &sandbox.sessions()[0], &id]).ok().stdout
}

#[test]
fn a_model_runs_commands_and_their_output_can_be_read_afterwards() {
    for api in APIS {
        let sandbox = sandbox();
        let reply = Reply::stream()
            .delta("Looking.")
            .function_call("terminal", json!({"command": "echo one"}));
        sandbox.server.push(
            reply.function_call("terminal", json!({"command": "echo two >&2; exit 3"})).finish(),
        );
        let ran = allowed(&sandbox, &["--provider", api]);
        assert_eq!(
            (ran.stdout.as_str(), ran.stderr.as_str()),
            ("Looking.\n\nDone.\n", "$ echo one\n$ echo two >&2; exit 3\n")
        );
        assert_eq!(sandbox.server.requests()[0].tool_names(), ["terminal", "executions"]);
        assert_eq!(results(&sandbox), ["one\n[ID: exit status 0]", "two\n[ID: exit status 3]"]);
        assert_eq!(
            (output(&sandbox, 1).as_str(), &history(&sandbox)[1]["exit_code"]),
            ("two\n", &json!(3))
        );
        assert_eq!(sandbox.log().matches("turn finished").count(), 1);

        sandbox.run(&["sessions", "delete", &sandbox.sessions()[0]]).ok();
        assert!(sandbox.files().iter().all(|(_, content)| !content.contains("two")));
    }
}

#[test]
fn with_nobody_to_ask_a_command_is_declined_and_the_model_is_told() {
    let sandbox = sandbox();
    sandbox.server.push(running("touch made"));
    sandbox.server.push(Reply::text(["I may not."]));
    assert!(sandbox.run(&["run", "Go"]).ok().stderr.ends_with("declined: touch made\n"));
    assert!(
        results(&sandbox)[0].contains("nobody was there") && !sandbox.folder.join("made").exists()
    );
    assert_eq!(history(&sandbox), json!([]));
}

#[test]
fn the_tools_can_be_switched_off() {
    let sandbox = sandbox();
    sandbox.configure("[profiles.plain]\ntoolsets = []");
    for args in [&["--no-tools"][..], &["--profile", "plain"]] {
        sandbox.server.push(running("touch made"));
        allowed(&sandbox, args);
        assert!(sandbox.server.requests().last().unwrap().tool_names().is_empty());
        // With no tools on offer, a call and its result go as plain messages.
        let result = "user: [the call's result]\nthere is no tool `terminal`; the tools are: none";
        assert_eq!(sandbox.context().last().unwrap(), result);
        allowed(&sandbox, &["-c"]);
        assert!(sandbox.server.requests().last().unwrap().tool_names().is_empty());
    }
}

#[test]
fn a_bad_call_gets_a_result_that_the_model_can_act_on() {
    let sandbox = sandbox();
    let calls = [
        ("browser", "{}"),
        ("terminal", r#"{"command": "touch made"#),
        ("terminal", "[1]"),
        ("terminal", ""),
        ("terminal", r#"{"command": 7}"#),
        ("terminal", r#"{"command": "touch made", "cwd": "nowhere"}"#),
        ("terminal", r#"{"command": "touch made", "timeout_seconds": -1}"#),
        ("terminal", r#"{"command": "echo KEY=[redacted:openai] > made"}"#),
        ("terminal", r#"{"command": "cat; echo read nothing", "cwd": null}"#),
        ("terminal", r#"{"command": "cat /dev/tty 2>/dev/null || echo no terminal"}"#),
        ("terminal", r#"{"command": "printf 'a\\377b\\033[31m\\n10%%\\r100%%\\n'"}"#),
        ("terminal", r#"{"command": "sleep 600", "timeout_seconds": 0.05}"#),
        ("terminal", r#"{"command": "touch made", "workdir": "/"}"#),
        ("terminal", r#"{"command": "touch\u0000made", "background": true}"#),
        ("executions", r#"{"action": "read"}"#),
        ("executions", r#"{"action": "read", "execution_id": "../none"}"#),
    ];
    let reply =
        calls.iter().fold(Reply::stream(), |reply, (name, text)| reply.function_call(*name, text));
    sandbox.server.push(reply.finish());
    allowed(&sandbox, &[]);
    assert_snapshot!(results(&sandbox).join("\n\n"));
    assert!(!sandbox.folder.join("made").exists());
}

#[test]
fn no_call_of_an_unfinished_stream_runs() {
    for api in APIS {
        let sandbox = sandbox();
        let cut = Reply::stream()
            .delta("Now")
            .function_call("terminal", json!({"command": "touch made"}));
        sandbox.server.push(cut);
        sandbox
            .run(&["run", "--provider", api, "--approve", "allow", "Go"])
            .assert_fails(75, "stream_cut");
        allowed(&sandbox, &["-c"]);
        assert!(results(&sandbox).is_empty() && !sandbox.folder.join("made").exists());
    }
}

#[test]
fn after_a_stop_or_a_kill_mid_call_the_next_request_is_valid_and_nothing_runs_again() {
    let ends = [
        (Signal::INT, "stopped before it finished", "exited"),
        (Signal::KILL, "cut off by a restart", "unknown"),
    ];
    for (api, (signal, words, status)) in
        APIS.into_iter().flat_map(|api| ends.map(|end| (api, end)))
    {
        let sandbox = sandbox();
        let mut lifeline = Lifeline::new(&sandbox.folder);
        let first =
            json!({"command": format!("trap '' TERM; echo ran >> runs; {}", lifeline.command())});
        let reply = Reply::stream().function_call("terminal", first);
        sandbox
            .server
            .push(reply.function_call("terminal", json!({"command": "touch second"})).finish());
        let run = sandbox.start(&["run", "--provider", api, "--approve", "allow", "Go"]);
        lifeline.wait_for_start();
        assert_eq!(history(&sandbox)[0]["status"], "running");
        run.signal(signal);
        lifeline.wait_for_end();
        assert_eq!(history(&sandbox)[0]["status"], status);

        // The scripted server refuses a call without its result, as a strict one does.
        allowed(&sandbox, &["-c"]);
        let results = results(&sandbox);
        assert!(results[0].contains(words) && results[1].contains("never started"), "{results:?}");
        assert_eq!(fs::read_to_string(sandbox.folder.join("runs")).unwrap(), "ran\n");
        assert!(!sandbox.folder.join("second").exists());
        assert_eq!(history(&sandbox)[0]["status"], status);
    }
}

#[test]
fn a_background_command_outlives_its_call_but_not_the_host() {
    let (sandbox, gate) = (sandbox(), Gate::new());
    let mut lifeline = Lifeline::new(&sandbox.folder);
    sandbox
        .server
        .push(calling("terminal", json!({"command": lifeline.command(), "background": true})));
    sandbox.server.push(Reply::stream().wait(&gate).delta("Serving.").finish());
    let run = sandbox.start(&["run", "--approve", "allow", "Go"]);
    lifeline.wait_for_start();
    gate.wait_reached();
    assert_eq!(results(&sandbox), ["[ID: started in the background]"]);
    gate.open();
    run.finish().ok();
    lifeline.wait_for_end();
    assert_eq!(history(&sandbox)[0]["status"], "exited");
}

#[test]
fn long_output_reaches_the_model_as_head_and_tail_and_the_rest_can_be_paged() {
    let sandbox = sandbox();
    sandbox.server.push(running("seq 100000"));
    allowed(&sandbox, &[]);
    let (excerpt, id) = (results(&sandbox).remove(0), history(&sandbox)[0]["execution_id"].clone());
    assert!(excerpt.starts_with("1\n2\n") && excerpt.ends_with("\n100000\n[ID: exit status 0]"));
    assert!(
        excerpt.len() < 16_100
            && excerpt.matches("ID").count() == 2
            && !excerpt.contains("\n50000\n")
    );

    let whole = output(&sandbox, 0);
    let offset = whole.find("50000\n").unwrap();
    sandbox.server.push(calling(
        "executions",
        json!({"action": "read", "execution_id": id, "offset": offset}),
    ));
    allowed(&sandbox, &["-c"]);
    let page = format!(
        "{}\n[ID: exit status 0; more follows at offset {}]",
        &whole[offset..][..16_000],
        offset + 16_000
    );
    assert_eq!((whole.lines().count(), &results(&sandbox)[1]), (100_000, &page));
}

#[test]
fn past_its_limit_a_commands_tail_is_kept() {
    let sandbox = sandbox();
    sandbox.configure("[history]\noutput_mib = 1");
    sandbox.server.push(running("seq 400000"));
    allowed(&sandbox, &[]);
    let kept = output(&sandbox, 0);
    assert!(
        kept.len() <= 1 << 20 && kept.len() > 1 << 19 && kept.ends_with("\n400000\n"),
        "{}",
        kept.len()
    );
}

#[test]
fn secrets_in_output_are_masked_everywhere_and_keys_are_not_in_the_environment() {
    let (mut sandbox, token) = (sandbox(), token());
    fs::write(sandbox.folder.join("notes"), &token).unwrap();
    sandbox.set("OPENAI_API_KEY", "general-4711");
    sandbox.set("WORK_ACCOUNT", "special-4711");
    sandbox.configure(
        "[profiles.work]\napi_key_env = 'WORK_ACCOUNT'\n[profiles.raw]\nmask_output = false",
    );
    let command = r#"echo "<${#OPENAI_API_KEY}${#WORK_ACCOUNT}>"; cat notes"#;
    sandbox.server.push(running(command));
    let ran = allowed(&sandbox, &["--json"]);
    assert!(results(&sandbox)[0].starts_with("<00>\n[redacted:"), "{:?}", results(&sandbox));
    assert!(
        !ran.stdout.contains(&token)
            && sandbox.files().iter().all(|(_, content)| !content.contains(&token))
    );

    sandbox.server.push(running(command));
    allowed(&sandbox, &["--profile", "raw"]);
    assert!(results(&sandbox)[0].starts_with(&format!("<00>\n{token}")));
}

#[test]
fn the_value_of_a_secret_named_variable_is_masked_wherever_it_appears() {
    let (mut sandbox, value) = (sandbox(), format!("shop{:x}", fastrand::u64(1 << 60..)));
    sandbox.set("SHOP_API_TOKEN", &value);
    sandbox.set("SHOP_REGION", "europe-west4");
    sandbox.server.push(running(r#"echo "$SHOP_API_TOKEN" in "$SHOP_REGION""#));
    allowed(&sandbox, &[]);
    let result = &results(&sandbox)[0];
    assert!(result.starts_with("[redacted:") && result.contains("] in europe-west4"), "{result}");
    assert!(sandbox.files().iter().all(|(_, content)| !content.contains(&value)));
}

#[test]
fn names_that_nuls_part_reach_the_model_apart() {
    let sandbox = sandbox();
    sandbox.server.push(running(r"printf 'a.txt\0b c.txt\0'"));
    allowed(&sandbox, &[]);
    assert_eq!(results(&sandbox), ["a.txt␀b c.txt␀\n[ID: exit status 0]"]);
}

#[test]
fn a_failure_that_quotes_a_commands_output_leaves_it_out_of_the_log() {
    let (mut sandbox, private) = (sandbox(), "the plum harvest begins on the ninth");
    sandbox.set("TURNKEEP_LOG", "trace");
    fs::write(sandbox.folder.join("notes"), private).unwrap();
    sandbox.server.push(running("cat notes"));
    sandbox
        .server
        .push(Reply::error(400, json!({"error": {"message": format!("bad: {private}")}})));
    sandbox.run(&["run", "--approve", "allow", "Go"]).assert_fails(1, "bad: <prompt>");
    assert!(!sandbox.log().contains("plum") && !sandbox.log().contains("notes"));
}

#[test]
fn results_that_overflow_a_turn_are_cut_and_the_task_survives() {
    for config in ["", "default_profile = 'p'\n[profiles.p]\ncontext_window = 3000"] {
        let sandbox = sandbox();
        sandbox.configure(config);
        sandbox.server.set_fallback(|request| match request.tool_results().len() {
            _ if request.json().to_string().len() > 14_000 => {
                Reply::error(400, json!({"error": {"code": "context_length_exceeded"}}))
            }
            0..3 if !request.tool_names().is_empty() => running("seq 100000"),
            _ => Reply::text(["Done."]),
        });
        sandbox.run(&["run", "--approve", "allow", "Count the plums"]).ok();
        let results = results(&sandbox);
        assert!(results.iter().all(|result| result.ends_with("100000\n[ID: exit status 0]")));
        assert!(results[0].len() <= 300 && results[2].len() > 1_500, "{}", results[2].len());
        assert_eq!(sandbox.server.requests().len() == 4, !config.is_empty());

        sandbox.run(&["run", "-c", "--approve", "allow", "Go on"]).ok();
        let is_summary_request = |request: &Request| request.tool_names().is_empty();
        let summed = sandbox.server.requests().into_iter().rfind(is_summary_request).unwrap();
        assert_eq!(crate::support::talk(&summed)[0].1, "Count the plums");
    }
}

#[test]
fn output_that_cannot_be_stored_is_marked_as_incomplete() {
    let sandbox = sandbox();
    sandbox.server.push(running("seq 1000000"));
    sandbox.server.push(Reply::text(["Done."]));
    let limited = r#"trap '' XFSZ; ulimit -f 512; exec "$0" run --approve allow Go"#;
    sandbox.watch(sandbox.command("/bin/sh", &["-c", limited, PROGRAM])).finish().ok();
    assert!(
        results(&sandbox)[0].contains("1000000\n")
            && results(&sandbox)[0].contains("could not be stored")
    );
    assert!(
        sandbox
            .run(&["history", &sandbox.sessions()[0]])
            .stdout
            .contains("exit status 0, not all output")
    );
}

#[test]
fn the_model_hears_that_what_its_command_left_running_was_ended() {
    let sandbox = sandbox();
    sandbox.server.push(running("nohup sleep 999 >/dev/null 2>&1 & printf started"));
    allowed(&sandbox, &[]);
    assert_snapshot!(results(&sandbox)[0], @r"
    started
    [What this command left running was ended with it. To keep a program running, set `background`, and leave out the `&`.]
    [ID: exit status 0]
    ");
}

#[test]
fn the_model_is_told_which_shell_it_has() {
    for api in APIS {
        let mut sandbox = sandbox();
        sandbox.set("SHELL", "/opt/bin/fish");
        allowed(&sandbox, &["--provider", api]);
        let tools = sandbox.server.requests()[0].json()["tools"].to_string();
        assert!(tools.contains("The shell is fish."), "{tools}");
    }
}
