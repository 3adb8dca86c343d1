//! What only a provider with a conversation of its own brings: `unknown` messages and questions.

use rustix::process::Signal;
use serde_json::json;

use super::rig::assert_has;
use crate::support::codex::{installed, open_turn};
use crate::support::gateway::Gateway;

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn after_a_kill_what_was_sent_is_unknown_until_a_person_resolves_it() {
    let (sandbox, codex, _folder) = installed();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    session.submit("First", "steer");
    open_turn(&codex).await;
    for text in ["Resent", "Dismissed"] {
        session.submit(text, "steer");
        drop(codex.expect("turn/steer").await);
    }
    drop(gateway);
    codex.gone().await;

    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.join(&session.id);
    assert_eq!(session.submit("Resent", "steer")["state"], "unknown");
    let resolve = |input: &str, action: &str| json!({"input_id": input, "action": action});
    assert_has(
        &session.call("prompt.resolve", resolve("Dismissed", "dismiss")),
        json!({"state": "unknown", "dismissed": true}),
    );
    let resent = session.call("prompt.resolve", resolve("Resent", "resend"));
    assert_eq!(resent["resent_as"], open_turn(&codex).await);
    codex.complete();
    session.until("turn.complete");
    assert_eq!(session.call("prompt.resolve", resolve("Resent", "resend")), resent);
    for input in ["Dismissed", "First"] {
        assert_eq!(
            session.refusal("prompt.resolve", resolve(input, "resend")),
            "operation_conflict"
        );
    }
    assert_eq!(codex.conversation(), ["First", "Resent"]);

    gateway.signal(Signal::TERM).ok();
    codex.gone().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_clients_answers_to_a_question_reach_the_provider() {
    let (sandbox, codex, _folder) = installed();
    let gateway = Gateway::start(&sandbox);
    let mut session = gateway.session();
    session.submit("Paint it", "steer");
    open_turn(&codex).await;
    let question = json!({"id": "colour", "header": "Colour", "question": "Which one?"});
    let asked =
        codex.ask("item/tool/requestUserInput", json!({"itemId": "ask", "questions": [question]}));
    let approval = session.until("approval.request");
    assert_eq!(approval["kind"], "question");
    let answers = json!({"colour": ["Red"]});
    let params = json!({"approval_id": approval["approval_id"], "answers": answers});
    assert_eq!(session.call("approval.respond", params)["answers"], answers);
    assert_eq!(asked.answer().await["result"]["answers"]["colour"]["answers"], json!(["Red"]));
}
