//! What is asked of the agents. Where one falls short, the case says how.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use turnkeep::{ApprovalKind, Choice, NewTask, TurnStatus};
use turnkeep_ports::provider::Provider;

use super::model::{GREETING, STALLED, is_for_the_turn};
use super::rig::Rig;
use super::settings::Agent;
use crate::acp::talking::{answer, submit};
use crate::support::files::{PDF, base64, png};
use crate::support::lifeline::Lifeline;

pub fn a_conversation_goes_on_in_the_next_run(agent: Agent) {
    let rig = Rig::new(agent);
    assert_eq!(rig.run(&["run", "MARK-one GREET"]).ok().stdout.trim(), GREETING);
    assert_eq!(rig.run(&["run", "-c", "MARK-two GREET"]).ok().stdout.trim(), GREETING);
    assert_eq!(rig.marks_seen(), ["one", "two"]);
}

#[tokio::main]
pub async fn an_approval_is_given_and_another_declined(agent: Agent) {
    let mut rig = Rig::new(agent);
    if agent == Agent::OpenCode {
        rig.set("OPENCODE_PERMISSION", r#"{"bash": "ask", "edit": "ask"}"#);
    }
    let mut client = rig.client().await;
    let asked = answer(&mut client, "RUN<<touch given>>", Choice::Once).await;
    assert_eq!((asked.kind, &*asked.detail), (ApprovalKind::Command, "touch given"));
    assert!(rig.has_file("given"));

    let asked = answer(&mut client, &rig.write_order("written"), Choice::Once).await;
    assert_eq!(asked.kind, ApprovalKind::FileChange);
    assert_eq!(asked.detail.matches("plums").count(), 1, "{}", asked.detail);
    assert!(rig.has_file("written"));

    answer(&mut client, "RUN<<touch declined>>", Choice::Deny).await;
    assert!(!rig.has_file("declined"));
    assert_eq!(client.view.turns.last().unwrap().status, TurnStatus::Complete);
}

pub fn deny_holds_on_stock_settings_or_the_user_is_told(agent: Agent) {
    let rig = Rig::new(agent);
    let ran = rig.run(&["run", "--approve", "deny", "RUN<<touch ran>>"]).ok();
    let wrote = rig.run(&["run", "-c", "--approve", "deny", &rig.write_order("wrote")]).ok();
    assert!(ran.stderr.contains("$ touch ran"), "{ran}");
    for (run, file) in [(ran, "ran"), (wrote, "wrote")] {
        if agent == Agent::OpenCode {
            assert!(run.stderr.starts_with("note: turnkeep cannot make this agent ask"), "{run}");
        } else {
            assert!(run.stderr.contains("declined") && !rig.has_file(file), "{run}");
        }
    }
}

/// The first turn is stopped, and then a later one.
pub fn a_stopped_turn_reaches_the_model_once(agent: Agent) {
    let rig = Rig::new(agent);
    for (stopped, next, note) in [
        (&["run", "MARK-one STALL"][..], "MARK-two GREET", "had not saved this conversation"),
        (&["run", "-c", "MARK-three STALL"], "MARK-four GREET", "had forgotten"),
    ] {
        let mut running = rig.start(stopped);
        running.expect(STALLED);
        running.signal(Signal::INT).assert_fails(130, "interrupted");
        let ran = rig.run(&["run", "-c", next]).ok();
        assert_eq!(ran.stderr.contains(note), agent == Agent::Gemini, "{ran}");
    }
    assert_eq!(rig.marks_seen(), ["one", "two", "three", "four"]);
}

#[tokio::main]
pub async fn a_stopped_turn_reaches_the_model_once_in_the_same_process(agent: Agent) {
    let rig = Rig::new(agent);
    let mut client = rig.client().await;
    submit(&client, "MARK-one STALL").await;
    client.until(|client| client.rows().concat().contains(STALLED)).await;
    client.stop().await.unwrap();
    assert_eq!(client.turn_end().await.status, TurnStatus::Interrupted);
    for prompt in ["MARK-two GREET", "MARK-three GREET"] {
        submit(&client, prompt).await;
        assert_eq!(client.turn_end().await.status, TurnStatus::Complete);
    }
    assert_eq!(rig.marks_seen(), ["one", "two", "three"]);
}

pub fn a_killed_host_leaves_no_command_and_the_next_run_goes_on(agent: Agent) {
    let rig = Rig::asking(agent);
    let mut running = rig.start(&["run", "MARK-one STALL"]);
    running.expect(STALLED);
    running.signal(Signal::KILL);

    let mut lifeline = Lifeline::new(&rig.folder);
    // Claude refuses a command that begins with a long sleep.
    let order = format!("MARK-two RUN<<echo begun; {}>>", lifeline.command());
    let running = rig.start(&["run", "-c", "--approve", "allow", &order]);
    let (started, start) = mpsc::channel();
    thread::spawn(move || {
        lifeline.wait_for_start();
        let _ = started.send(lifeline);
    });
    let mut lifeline = start.recv_timeout(Duration::from_secs(120)).expect("the command never ran");
    running.signal(Signal::KILL);
    lifeline.wait_for_end();

    assert_eq!(rig.run(&["run", "-c", "MARK-three GREET"]).ok().stdout.trim(), GREETING);
    assert_eq!(rig.marks_seen(), ["one", "two", "three"]);
}

pub fn a_wrong_key_is_named(agent: Agent) {
    let rig = Rig::with_key(agent, Some("another-key"));
    rig.run(&["run", "GREET"]).assert_fails(1, "error: auth: ");
    assert!(!rig.server.requests().is_empty());
}

pub fn doctor_notices_a_missing_sign_in(agent: Agent) {
    let ran = Rig::with_key(agent, None).run(&["doctor"]);
    assert!(ran.status == Some(1) && ran.stdout.contains("problem  provider: auth: "), "{ran}");
}

pub fn a_command_is_in_the_history(agent: Agent) {
    let (rig, command) = (Rig::asking(agent), "echo out-$((6*7)); exit 3");
    rig.run(&["run", "--approve", "allow", &format!("RUN<<{command}>>")]).ok();
    let session = &rig.sessions()[0];
    let listed = rig.run(&["history", session]).ok();
    assert!(listed.stdout.lines().count() == 1 && listed.stdout.contains(command), "{listed}");
    // Gemini CLI tells only its model of the status.
    assert_eq!(listed.stdout.contains("exit status 3"), agent != Agent::Gemini, "{listed}");
    let execution = listed.stdout.split_whitespace().next().unwrap();
    let output = rig.run(&["history", session, execution]).ok();
    assert_eq!(output.stdout.matches("out-42").count(), 1, "{output}");
}

#[tokio::main]
pub async fn a_side_question_changes_nothing(agent: Agent) {
    let rig = Rig::new(agent);
    let mut client = rig.client().await;
    for order in ["RUN<<touch made>>".to_owned(), rig.write_order("made")] {
        client.start_task(NewTask::btw(order)).await;
        let failure = client.task_end().await.failure.map(|failure| failure.to_string());
        match agent {
            Agent::OpenCode => assert!(failure.unwrap().contains("takes no side question")),
            _ => assert_eq!(failure, None),
        }
    }
    assert_eq!(rig.server.requests().is_empty(), agent == Agent::OpenCode);
    assert!(!rig.has_file("made"));
}

#[tokio::main]
pub async fn its_modes_and_commands_are_reached(agent: Agent) {
    let (rig, mode) = (Rig::new(agent), if agent == Agent::Codex { "agent" } else { "plan" });
    let commands = rig.provider().commands(&rig.folder).await.unwrap();
    assert!(
        commands.len() > 1 && commands[0].hint.as_ref().unwrap().contains(mode),
        "{commands:?}"
    );
    for args in [&["run", &format!("/mode {mode}")][..], &["run", "-c", "/mode"]] {
        let ran = rig.run(args).ok();
        assert!(ran.stderr.contains(&format!("mode is {mode}.")), "{ran}");
    }
}

pub fn a_rate_limit_fails_the_turn(agent: Agent) {
    let ran = Rig::new(agent).run(&["run", "THROTTLE"]);
    ran.assert_fails(75, "rate_limited");
    assert_eq!(ran.stdout, "");
}

fn is_sent(rig: &Rig, bytes: &[u8]) -> bool {
    let request = rig.server.requests().into_iter().rfind(is_for_the_turn).unwrap();
    request.json().to_string().contains(&base64(bytes))
}

pub fn an_attached_image_reaches_the_model_and_still_does_after_a_kill(agent: Agent) {
    let rig = Rig::new(agent);
    rig.write("grey.png", png(1));
    rig.run(&["run", "--attach", "grey.png", "MARK-one GREET"]).ok();
    assert!(is_sent(&rig, &png(1)));
    let mut running = rig.start(&["run", "-c", "MARK-two STALL"]);
    running.expect(STALLED);
    running.signal(Signal::KILL);
    rig.run(&["run", "-c", "MARK-three GREET"]).ok();
    assert_eq!(
        (is_sent(&rig, &png(1)), rig.marks_seen().pop().unwrap()),
        (true, "three".to_owned())
    );
}

pub fn an_attached_pdf_reaches_the_model_and_costs_no_image_its_place(agent: Agent) {
    let rig = Rig::new(agent);
    rig.write("grey.png", png(1));
    rig.write("bill.pdf", PDF);
    let both = rig.run(&["run", "--attach", "bill.pdf", "--attach", "grey.png", "GREET"]);
    if agent == Agent::Gemini {
        both.assert_fails(1, "send them in two messages");
        rig.run(&["run", "--attach", "bill.pdf", "GREET"]).ok();
    } else {
        assert!(is_sent(&rig, &png(1)), "{both}");
    }
    assert!(is_sent(&rig, PDF));
}

pub fn an_mcp_server_is_passed_on(agent: Agent) {
    let mut rig = Rig::new(agent);
    // Gemini CLI starts no server in a folder that its user has not trusted.
    rig.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let servers = serde_json::json!({"shop": crate::mcp::scripted_server(&rig, &[])});
    rig.run(&[&["run", "GREET"][..], &crate::mcp::flags_for(&rig, servers)].concat()).ok();
    let requests = rig.server.requests();
    let asked = requests.iter().rfind(|request| is_for_the_turn(request)).unwrap();
    assert!(asked.json().to_string().contains("vanish"), "{:?}", asked.tool_names());
}

pub fn a_fact_told_to_codex_goes_round_every_kind_of_provider(agent: Agent) {
    let mut rig = Rig::new(agent);
    let (url, home) = (rig.server.base_url(), rig.root.join("codex"));
    std::fs::create_dir(&home).unwrap();
    let config = include_str!("../../codex_real/config.toml").replace("SERVER", &url);
    std::fs::write(home.join("config.toml"), config).unwrap();
    rig.set("CODEX_HOME", home.as_str());
    rig.server.set_fallback(|_| turnkeep_testkit::openai::Reply::text(["Noted."]));
    let codex = format!("'{}'", std::env::var("TURNKEEP_TEST_CODEX").unwrap());
    let codex = ["--provider", "codex", "--provider-command", &codex];
    rig.run(&[&["run", "The word is MARK-plum"][..], &codex].concat()).ok();

    let chat = ["--provider", "openai", "--model", "a", "--base-url", &url];
    let mut marks = vec!["plum".to_owned()];
    for (name, flags) in [("chat", &chat[..]), ("acp", &["--profile", "agent"]), ("back", &codex)] {
        let id = crate::forks::fork(&rig, &rig.sessions()[0], flags);
        for time in ["first", "second"] {
            marks.push(format!("{name}{time}"));
            rig.run(&["run", "--session", &id, &format!("And MARK-{name}{time}")]).ok();
            assert_eq!(rig.marks_seen(), marks);
        }
    }
}
