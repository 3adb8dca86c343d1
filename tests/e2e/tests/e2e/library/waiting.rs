//! Approvals that outlive their subscribers and their hosts.

use std::collections::BTreeMap;
use std::time::Duration;

use turnkeep::{
    Approval, ApprovalKind, ApprovalPolicy, Choice, Decision, Host, Mode, NewSession, OnRestart,
    Prompt, Question, ReplyError, SessionId, TurnStatus,
};
use turnkeep_ports::provider::Ask;

use super::clerk::{Clerk, WORK, settle};
use crate::support::client::{Client, id};

const ONCE: Decision = Decision::Choice(Choice::Once);

fn asking(replies: &[&'static str]) -> Clerk {
    let mut clerk = Clerk::new(replies);
    clerk.ask = Some(Ask::new(ApprovalKind::Tool, "Pay?", "40"));
    clerk
}

fn waiting_host(clerk: &Clerk) -> Host {
    clerk.builder(OnRestart::Reject).approvals(ApprovalPolicy::Wait).build()
}

fn prompt() -> Prompt {
    Prompt::new("a").input_id(id("a"))
}

async fn wait(host: &Host) -> (SessionId, Approval) {
    let session = host.create_session(NewSession::new()).await.unwrap().0.session_id;
    let Err(ReplyError::Waiting(approval)) = host.reply(&session, prompt()).await else { panic!() };
    (session, *approval)
}

#[tokio::test(start_paused = true)]
async fn an_approval_waits_with_no_owner_through_any_number_of_restarts() {
    let clerk = asking(&["+", "done", "next"]);
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let host = waiting_host(&clerk);
    let (session, approval) = wait(&host).await;
    host.submit(&session, Prompt::new("b").mode(Mode::Queue)).await.unwrap();
    settle().await;
    assert!(tasks() == 0 && !clerk.is_owned(&session).await);

    for _ in 0..5 {
        // The approval keeps the terms that it was asked under.
        let client = Client::open(clerk.builder(OnRestart::Reject).build(), &session).await;
        assert_eq!(client.view.approvals, std::slice::from_ref(&approval));
        client.host.shutdown().await;
    }
    assert_eq!(host.archive().approvals().await.unwrap(), [(session.clone(), approval.clone())]);
    host.respond(&session, &approval.approval_id, ONCE).await.unwrap();
    assert_eq!(host.reply(&session, prompt()).await.unwrap().turn.usage.unwrap().input_tokens, 20);
    settle().await;
    assert_eq!(clerk.context(), ["a", "", "paid", "done", "b"]);
    assert_eq!(host.archive().approvals().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn under_ask_with_continue_a_pending_approval_survives_a_crash() {
    let clerk = asking(&["+", "done"]);
    let mut client = Client::new(clerk.host()).await;
    client.send("a").await;
    client.until(|client| !client.view.approvals.is_empty()).await;
    let mut client = clerk.crash(client).await;
    let approval = client.view.approvals[0].approval_id.clone();
    client.host.respond(&client.session, &approval, ONCE).await.unwrap();
    assert_eq!(client.turn_end().await.status, TurnStatus::Complete);
    assert_eq!(clerk.runs().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_model_is_told_who_said_no() {
    let clerk = asking(&["+", "ok", "+", "ok", "+", "ok"]);
    let host = waiting_host(&clerk);
    let (session, approval) = wait(&host).await;
    host.respond(&session, &approval.approval_id, Decision::Choice(Choice::Deny)).await.unwrap();
    host.reply(&session, prompt()).await.unwrap();
    assert!(clerk.context()[2].contains("the user declined"));
    host.shutdown().await;

    for (policy, words) in
        [(ApprovalPolicy::Ask, "nobody was there"), (ApprovalPolicy::Deny, "every call")]
    {
        let host = clerk.builder(OnRestart::Reject).approvals(policy).build();
        host.reply(&session, Prompt::new("again")).await.unwrap();
        assert!(clerk.context().pop().unwrap().contains(words), "{:?}", clerk.context());
        host.shutdown().await;
    }
    assert_eq!(clerk.runs().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_stop_ends_a_waiting_turn_and_its_call_never_started() {
    let clerk = asking(&["+", "next"]);
    let host = waiting_host(&clerk);
    let (session, _) = wait(&host).await;
    let mut client = Client::open(host, &session).await;
    client.stop().await.unwrap();
    assert_eq!(client.turn_end().await.status, TurnStatus::Interrupted);
    client.ask("b").await;
    assert!(client.view.approvals.is_empty() && clerk.context()[2].contains("never started"));
}

#[tokio::test(start_paused = true)]
async fn answers_reach_the_tool_with_or_without_a_pause() {
    for is_watched in [true, false] {
        let mut clerk = Clerk::new(&["+", "done"]);
        let mut ask = Ask::new(ApprovalKind::Question, "One thing", "");
        ask.questions = vec![Question::new("to", "Which card?", Vec::new())];
        clerk.ask = Some(ask);
        let Client { host, session, events, .. } = Client::new(waiting_host(&clerk)).await;
        let _watcher = is_watched.then_some(events);
        host.submit(&session, prompt()).await.unwrap();
        settle().await;
        let (_, approval) = host.archive().approvals().await.unwrap().remove(0);
        let answers = BTreeMap::from([("to".to_owned(), vec!["visa".to_owned()])]);
        host.respond(&session, &approval.approval_id, Decision::Answers(answers.clone()))
            .await
            .unwrap();
        tokio::time::sleep(2 * WORK).await;
        assert_eq!(clerk.runs()[0].answers, answers);
    }
}

/// The time of an approval that nobody owns is the wall clock's, which cannot be paused.
#[tokio::test]
async fn an_approval_runs_out_though_its_session_has_no_owner() {
    for restarts in [false, true] {
        let clerk = asking(&["+", "too late"]);
        let builder = || clerk.builder(OnRestart::Reject).approvals(ApprovalPolicy::Wait);
        let mut host = builder().approval_timeout(Duration::from_millis(700)).build();
        let session = host.create_session(NewSession::new()).await.unwrap().0.session_id;
        // On a busy machine it may have run out before the session is let go.
        let _ = host.reply(&session, prompt()).await;
        if restarts {
            host.shutdown().await;
            host = builder().build();
            host.recover_queued().await.unwrap();
        }
        clerk.until_requests(2).await;
        assert!(clerk.context()[2].contains("nobody was there to approve it in time"));
    }
}
