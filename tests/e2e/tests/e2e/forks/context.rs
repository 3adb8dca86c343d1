//! A fork gives a model what the original gave it.

use fastrand::Rng;
use serde_json::{Value, json};
use turnkeep_testkit::openai::{Gate, Reply};

use crate::gateway::rig::{sandbox, seeded};
use crate::support::calls::running;
use crate::support::files::{base64, png};
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;
use crate::support::session::Session;

#[test]
fn a_fork_before_any_turn_has_exactly_the_context_that_the_original_had_there() {
    let mut random = seeded();
    for provider in ["openai", "openai-responses", "anthropic"] {
        let mut sandbox = sandbox();
        sandbox.set("ANTHROPIC_BASE_URL", &sandbox.server.base_url());
        let flags = ["--provider", provider, "--model", "a", "--approve", "allow"];
        let gateway = Gateway::with(&sandbox, &flags);
        let mut original = gateway.session();
        let turns: Vec<(Value, Value)> =
            (0..12).map(|turn| take_turn(&sandbox, &mut original, turn, &mut random)).collect();
        for (message, request) in turns {
            let asked = original.about(json!({"before_turn": message["input_id"]}));
            let mut peer = gateway.connect();
            let snapshot = peer.call("session.fork", asked);
            let mut fork = Session::new(peer, snapshot);
            fork.call("prompt.submit", message);
            fork.until("turn.complete");
            assert_eq!(sandbox.last_body(), request, "{provider}");
        }
    }
}

/// Does one thing or another, and then a turn. Gives its message, and its first request.
fn take_turn(
    sandbox: &Sandbox,
    session: &mut Session,
    turn: usize,
    random: &mut Rng,
) -> (Value, Value) {
    match random.u8(..6) {
        0 if turn > 0 => {
            sandbox.server.push(Reply::text([format!("Summary {turn}")]));
            session.call("session.compact", json!({}));
            session.until("turn.complete");
        }
        1 => _ = session.call("session.update", json!({"model": format!("m{turn}")})),
        2 => {
            session.call("shell.run", json!({"command": format!("echo own {turn}")}));
            session.until("execution.exit");
        }
        _ => {}
    }
    let mut message = json!({"input_id": format!("in{turn}"), "text": format!("Message {turn}")});
    if random.u8(..4) == 0 {
        message["attachments"] = json!([{"data": base64(&png(turn as u8))}]);
    }
    let (first, kind, gate) = (sandbox.server.requests().len(), random.u8(..5), Gate::new());
    let done = || Reply::text(["It ", "is ", "all ", "done ", "now."]);
    let held = Reply::stream().delta("Half").wait(&gate);
    let replies = match kind {
        0 => vec![running(&format!("echo call {turn}")), done()],
        1 => vec![Reply::stream().reasoning("Hm").delta("So.").finish()],
        2 => vec![held],
        3 => vec![held.finish(), done()],
        _ => vec![done()],
    };
    replies.into_iter().for_each(|reply| sandbox.server.push(reply));
    session.call("prompt.submit", message.clone());
    if kind == 2 || kind == 3 {
        session.until("message.delta");
        session.submit(&format!("more{turn}"), "steer");
    }
    match kind {
        2 => _ = session.call("session.interrupt", json!({})),
        _ => gate.open(),
    }
    session.until("turn.complete");
    (message, sandbox.server.requests()[first].json().clone())
}
