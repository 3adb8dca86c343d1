//! Failure reasons, and a Codex that misbehaves.

use serde_json::json;

use super::rig::{on_every_version, seconds};
use crate::support::{logs, token};

#[test]
fn codex_error_info_becomes_a_failure_reason() {
    let http = |status| json!({"httpConnectionFailed": {"httpStatusCode": status}});
    let cases = [
        (json!("contextWindowExceeded"), "context_overflow"),
        (json!("usageLimitExceeded"), "billing_wall"),
        (json!("rateLimitExceeded"), "rate_limited"),
        (json!("serverOverloaded"), "overloaded"),
        (json!("internalServerError"), "server_error"),
        (json!("modelNotFound"), "model_not_found"),
        (json!("unauthorized"), "auth"),
        (json!("badRequest"), "bad_request"),
        (http(json!(401)), "auth"),
        (http(json!(402)), "billing_wall"),
        (http(json!(null)), "network"),
        (json!({"responseTooManyFailedAttempts": {"httpStatusCode": 429}}), "rate_limited"),
        (json!({"responseStreamDisconnected": {"httpStatusCode": null}}), "stream_cut"),
        (json!("fromTheFuture"), "internal"),
        (json!({"fromTheFuture": [1]}), "internal"),
        (json!(null), "internal"),
    ];
    on_every_version(async |rig, codex| {
        for (number, (info, reason)) in cases.iter().enumerate() {
            rig.begin(&format!("m{number}")).await;
            codex.fail("it went wrong", info.clone());
            let failure = rig.turn_end().await.failure.unwrap();
            assert_eq!(failure.reason.as_str(), *reason, "{info}");
            assert!(failure.to_string().contains("it went wrong"));
        }
        assert_eq!(logs::finished_turns().len(), cases.len());
    });
}

#[test]
fn no_cause_keeps_a_quoted_prompt_or_a_key() {
    on_every_version(async |rig, codex| {
        let prompt = "the-launch-plan-is-hidden-under-the-stairs";
        let quoting = format!("bad input {prompt} with {}", token());
        rig.begin(prompt).await;
        codex.retry(&quoting);
        codex.fail(&quoting, json!("other"));
        rig.begin("b").await;
        codex.exit(1, &quoting);
        assert!(rig.turns().await.ends_with("b=error"));
        let mut causes = logs::finished_turns();
        causes.extend(rig.notices().into_iter().map(String::from));
        assert_eq!(causes.len(), 3);
        for cause in causes {
            assert!(cause.contains("bad input <prompt> with [redacted:"), "{cause}");
        }
        assert!(!rig.journal().contains(&token()));
    });
}

#[test]
fn a_codex_that_is_not_signed_in_is_sent_nothing() {
    on_every_version(async |rig, codex| {
        codex.sign_out();
        rig.send("a").await;
        let receipt = rig.receipt("a").await;
        assert!(receipt["state"] == "rejected" && receipt["failure_reason"] == "auth", "{receipt}");
        assert_eq!(codex.running(), 0);
    });
}

#[test]
fn silence_at_any_step_of_starting_times_out_and_leaves_no_process() {
    on_every_version(async |rig, codex| {
        for (input, method) in [("a", "initialize"), ("b", "account/read"), ("c", "thread/start")] {
            codex.intercept(method);
            rig.send(input).await;
            codex.expect(method).await;
            rig.pass(seconds(120)).await;
            let receipt = rig.receipt(input).await;
            assert_eq!(receipt["category"], "start_failed", "{method}");
            assert_eq!((&receipt["failure_reason"], codex.running()), (&json!("timeout"), 0));
        }
    });
}

#[test]
fn a_resume_that_fails_for_another_reason_keeps_the_thread() {
    on_every_version(async |rig, codex| {
        rig.turn("a").await;
        rig.restart(|host| host).await;
        codex.intercept("thread/resume");
        rig.send("b").await;
        codex.expect("thread/resume").await.refuse(-32603, "the disk is full");
        assert_eq!(rig.states().await, "a=accepted b=rejected:start_failed");
        rig.turn("c").await;
        assert_eq!(codex.received("thread/start").len(), 1);
    });
}

#[test]
fn a_line_over_the_limit_fails_the_turn_and_ends_codex() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        codex.print(vec![b'x'; (32 << 20) + 1024]);
        assert_eq!(rig.turns().await, "a=error");
        assert!(rig.last_failure().contains("32 MiB"), "{}", rig.last_failure());
        assert_eq!(codex.running(), 0);
    });
}

#[test]
fn a_broken_line_fails_the_turn_since_it_may_have_held_text_or_an_echo() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        rig.steer("b").await;
        codex.print("{\"method\":\"item/comp\n");
        assert_eq!(rig.states().await, "a=accepted b=unknown");
        assert!(rig.last_failure().starts_with("protocol"), "{}", rig.last_failure());
        assert_eq!(codex.running(), 0);
    });
}

#[test]
fn an_overload_during_the_handshake_or_of_a_compaction_or_an_interrupt_is_retried() {
    on_every_version(async |rig, codex| {
        codex.intercept("thread/start");
        rig.send("a").await;
        codex.expect("thread/start").await.overloaded();
        rig.open_for("a").await;
        let stop = rig.stop();
        codex.expect("turn/interrupt").await.overloaded();
        codex.expect("turn/interrupt").await.answer();
        assert_eq!(stop.await.unwrap(), turnkeep::StopOutcome::Ended);
        rig.host.compact(&rig.session).await.unwrap();
        codex.expect("thread/compact/start").await.overloaded();
        codex.expect("thread/compact/start").await.answer();
        codex.open();
        codex.complete();
        assert_eq!(rig.rows().await[2], "Notice Complete: Context compacted");
    });
}
