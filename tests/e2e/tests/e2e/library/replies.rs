use std::sync::Arc;

use turnkeep::adapters::demo::DemoModel;
use turnkeep::{AgentLoop, FailureReason, Host, NewSession, Prompt, ReplyError, TurnStatus};
use turnkeep_ports::ProviderError;
use turnkeep_ports::model::Model;
use turnkeep_ports::provider::{Outcome, Report};
use turnkeep_testkit::provider::ScriptedProvider;

use super::{begin_reply, builder, new_store};
use crate::support::client::{Client, id};

#[tokio::test(start_paused = true)]
async fn one_call_gives_the_whole_reply_and_the_same_again_under_its_id() {
    let model: Box<dyn Model> = Box::new(DemoModel::new());
    let host = Host::builder(Arc::new(AgentLoop::new("demo", model)), new_store()).build();
    let session = host.create_session(NewSession::new()).await.unwrap().0.session_id;
    let ask = || host.reply(&session, Prompt::new("Hello").input_id(id("a")));
    let reply = ask().await.unwrap();
    assert_eq!(ask().await.unwrap(), reply);
    let rows = host.archive().transcript(&session).await.unwrap().messages;
    assert_eq!(
        (rows.last().unwrap().text.as_str(), reply.turn.status),
        (&*reply.text, TurnStatus::Complete)
    );
    assert_eq!(rows.iter().filter(|row| row.input_id.is_some()).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_is_not_whole_is_an_error_that_says_why() {
    let provider = ScriptedProvider::new();
    let mut client = Client::new(builder(&provider, &new_store()).build()).await;
    let (host, session) = (client.host.clone(), client.session.clone());
    provider.fail_next_connect(ProviderError::new(FailureReason::Auth, "no key"));
    let refused = host.reply(&session, Prompt::new("Hello")).await.unwrap_err();
    assert_eq!(refused.to_string(), "the message was not accepted: auth: no key");

    let turn = begin_reply(&mut client, &provider).await;
    let cut = Outcome::Failed(ProviderError::new(FailureReason::StreamCut, "gone"));
    let (reply, ()) = tokio::join!(
        host.reply(&session, Prompt::new("a").input_id(id("a"))),
        provider.report(Report::Ended(turn, cut))
    );
    let Err(ReplyError::Unfinished(reply)) = reply else { panic!("{reply:?}") };
    let failure: Box<dyn std::error::Error> = reply.turn.failure.unwrap().into();
    assert_eq!((&*reply.text, &*failure.to_string()), ("half", "stream_cut: gone"));
}
