//! Starting, ending and starting again.

use std::fs;
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::json;
use turnkeep_testkit::openai::{Gate, Reply};

use super::rig::{assert_has, each, hold_next_reply, last_message, running, sandbox};
use crate::support::gateway::{Gateway, card};
use crate::support::lifeline::Lifeline;
use crate::support::sandbox::Sandbox;

#[test]
fn after_a_restart_queued_messages_are_delivered_once_with_no_client_asking() {
    for signal in [Signal::KILL, Signal::TERM] {
        let sandbox = sandbox();
        let gateway = Gateway::start(&sandbox);
        let (mut session, _gate) = (gateway.session(), hold_next_reply(&sandbox));
        session.submit("First", "steer");
        session.until("input.accepted");
        session.submit("Second", "queue");
        session.submit("Third", "queue");
        gateway.signal(signal);

        let gateway = Gateway::start(&sandbox);
        sandbox.server.wait_for_requests(3);
        let mut session = gateway.resume(&session.id, &session.first["cursor"]);
        let ends = [("First", "interrupted"), ("Second", "complete"), ("Third", "complete")];
        for (turn, status) in ends {
            assert_has(&session.until("turn.complete"), json!({"turn_id": turn, "status": status}));
        }
        gateway.signal(signal);

        let gateway = Gateway::start(&sandbox);
        let mut session = gateway.join(&session.id);
        assert_eq!(session.submit("Second", "queue")["state"], "accepted");
        session.ask("Fourth");
        let mut context = sandbox.context();
        context.retain(|message| message.starts_with("user"));
        assert_eq!(context, ["user: First", "user: Second", "user: Third", "user: Fourth"]);
        assert_eq!(sandbox.server.requests().len(), 4);
    }
}

#[test]
fn a_restart_delivers_the_queue_of_every_session() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let mut gates = Vec::new();
    for text in ["Plums", "Pears"] {
        let mut session = gateway.session();
        gates.push(hold_next_reply(&sandbox));
        session.submit("First", "steer");
        session.until("input.accepted");
        session.submit(text, "queue");
    }
    drop(gateway);

    let _gateway = Gateway::start(&sandbox);
    sandbox.server.wait_for_requests(4);
    let mut sent: Vec<String> = sandbox.server.requests()[2..].iter().map(last_message).collect();
    sent.sort();
    assert_eq!(sent, ["Pears", "Plums"]);
}

#[test]
fn a_restart_raises_the_fence_and_never_leaves_a_message_to_a_stateless_model_unknown() {
    let (sandbox, gate) = (sandbox(), Gate::new());
    let gateway = Gateway::start(&sandbox);
    let mut before = gateway.session();
    sandbox.server.push(Reply::stream().wait(&gate));
    before.submit("Hello", "steer");
    gate.wait_reached();
    drop(gateway);

    let gateway = Gateway::with(&sandbox, &["--on-restart", "reject"]);
    let mut session = gateway.join(&before.id);
    assert_has(
        &session.submit("Hello", "steer"),
        json!({"state": "rejected", "category": "undelivered", "failure_reason": "host_restarted"}),
    );
    let fenced = |fence| json!({"text": "Again", "fence": fence});
    assert_eq!(session.refusal("prompt.submit", fenced(&before.first["fence"])), "stale_fence");
    let fence = session.first["fence"].clone();
    session.call("prompt.submit", fenced(&fence));
    session.until("turn.complete");
    assert_eq!(sandbox.context(), ["user: Again"]);
}

#[test]
fn a_signal_ends_turns_and_commands_tells_the_clients_and_leaves_no_card() {
    for signal in [Signal::TERM, Signal::INT] {
        let sandbox = sandbox();
        let mut lifeline = Lifeline::new(&sandbox.folder);
        let gateway = Gateway::with(&sandbox, &["--approve", "allow"]);
        let mut session = gateway.session();
        sandbox.server.push(running(&lifeline.command()));
        session.submit("Go", "steer");
        lifeline.wait_for_start();

        gateway.send_signal(signal);
        assert_eq!(session.until("turn.complete")["status"], "interrupted");
        session.until_closed();
        assert_eq!((session.close_code, session.seen("execution.exit").len()), (Some(1001), 1));
        gateway.finish().ok();
        lifeline.wait_for_end();
        assert_eq!(card(&sandbox), None);
        assert_eq!(each(&sandbox.snapshot()["turns"], "status"), ["interrupted"]);
        assert!(sandbox.log().contains("status=interrupted"));
    }
}

#[test]
fn a_second_serve_on_one_home_says_who_has_it_and_disturbs_nothing() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox);
    let before = card(&sandbox);
    let second = sandbox.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert!(second.status.is_some_and(|status| status != 0), "{second}");
    assert!(second.stderr.contains(&gateway.pid.to_string()), "{second}");
    assert!(second.stderr.contains(gateway.address()), "{second}");
    assert!(!second.stderr.contains(&gateway.token));
    assert_eq!(card(&sandbox), before);
    gateway.session().ask("Still here");
}

#[test]
fn a_stale_or_broken_card_does_not_keep_a_gateway_from_starting() {
    let sandbox = sandbox();
    let token = Gateway::start(&sandbox).token.clone();
    let mut reused = card(&sandbox).expect("a killed gateway leaves its card");
    reused["pid"] = std::process::id().into();
    for stale in [reused.to_string(), "{".to_owned()] {
        fs::write(sandbox.home.join("gateway.json"), stale).unwrap();
        let gateway = Gateway::start(&sandbox);
        assert_eq!(gateway.token, token);
        gateway.session().ask("Hello");
    }
}

#[test]
fn a_gateway_that_cannot_serve_says_why_and_leaves_no_card() {
    let (sandbox, taken) = (sandbox(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let ran = sandbox.run(&["serve", "--listen", &address]);
    assert!(ran.status.is_some_and(|status| status != 0) && ran.stderr.contains(&address), "{ran}");
    assert_eq!(card(&sandbox), None);

    let unconfigured = Sandbox::unconfigured();
    unconfigured.run(&["serve", "--listen", "127.0.0.1:0"]).assert_fails(2, "OPENAI_API_KEY");
    assert_eq!(card(&unconfigured), None);
}

#[test]
fn a_low_limit_on_descriptors_is_raised() {
    let sandbox = sandbox();
    let gateway = Gateway::after(&sandbox, "ulimit -Sn 32");
    let mut sessions: Vec<_> = (0..40).map(|_| gateway.session()).collect();
    sessions[39].ask("Hello");
}

#[test]
fn a_message_that_cannot_be_stored_is_not_acknowledged_and_the_session_can_be_resumed() {
    let sandbox = sandbox();
    let gateway = Gateway::after(&sandbox, "trap '' XFSZ; ulimit -f 128");
    let (mut session, mut bystander) = (gateway.session(), gateway.session());
    let long = json!({"text": "plum ".repeat(50_000)});
    assert_eq!(session.refusal("prompt.submit", long), "storage_unavailable");
    assert_eq!(session.until("session.detached")["reason"], "storage_unavailable");
    assert!(session.stored().is_empty() && sandbox.server.requests().is_empty());
    bystander.ask("Still here");

    gateway.resume(&session.id, &session.first["cursor"]).ask("Shorter");
    assert_eq!(sandbox.context(), ["user: Shorter"]);
}
