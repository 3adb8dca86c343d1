use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use turnkeep::{AgentLoop, FailureReason, Host, StopOutcome, TurnStatus, Usage};
use turnkeep_ports::ProviderError;
use turnkeep_ports::model::{Model, ModelError, ModelEvent, ModelRequest, Output, Repeat};

use super::new_store;
use crate::support::client::Client;
use crate::support::logs;

enum Step {
    Send(ModelEvent),
    Pause(u64),
    Fail(ModelError),
    Panic,
}

/// Answers each request with the next list of steps.
#[derive(Clone, Default)]
struct Script {
    replies: Arc<Mutex<VecDeque<Vec<Step>>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

#[async_trait]
impl Model for Script {
    async fn generate(&self, request: &ModelRequest, output: &Output) -> Result<(), ModelError> {
        let last_words = request
            .messages
            .iter()
            .map(|message| message.content.text().split_whitespace().last().unwrap().to_owned());
        self.requests.lock().unwrap().push(last_words.collect::<Vec<_>>().join(" "));
        let steps = self.replies.lock().unwrap().pop_front().expect("an unscripted request");
        for step in steps {
            match step {
                Step::Send(event) => output.send(event).await,
                Step::Pause(seconds) => tokio::time::sleep(Duration::from_secs(seconds)).await,
                Step::Fail(error) => return Err(error),
                Step::Panic => panic!("out of order"),
            }
        }
        Ok(())
    }
}

impl Script {
    /// Each request as the last word of each message. A request for a summary ends in `on.`.
    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn say(text: &str) -> Step {
    Step::Send(ModelEvent::Text(text.to_owned()))
}

fn think(text: &str) -> Step {
    Step::Send(ModelEvent::Reasoning(text.to_owned()))
}

fn fail(reason: FailureReason) -> Step {
    Step::Fail(ProviderError::new(reason, "because").into())
}

fn overflow() -> Vec<Step> {
    vec![fail(FailureReason::ContextOverflow)]
}

async fn start(replies: impl Into<VecDeque<Vec<Step>>>) -> (Client, Script) {
    start_with(replies, |agent| agent).await
}

async fn start_with(
    replies: impl Into<VecDeque<Vec<Step>>>,
    adjust: fn(AgentLoop) -> AgentLoop,
) -> (Client, Script) {
    logs::capture();
    let script = Script { replies: Arc::new(Mutex::new(replies.into())), ..Script::default() };
    let provider = Arc::new(adjust(AgentLoop::new("script", script.clone())));
    (Client::new(Host::builder(provider, new_store()).build()).await, script)
}

#[tokio::test(start_paused = true)]
async fn a_passing_failure_is_retried_twice_and_then_rejects_the_message() {
    let (mut client, script) = start([(); 3].map(|()| vec![fail(FailureReason::Overloaded)])).await;
    let began = Instant::now();
    client.ask("a").await;
    assert!((1125..=1502).contains(&began.elapsed().as_millis()), "{:?}", began.elapsed());
    assert_eq!((client.states().as_str(), script.requests().len()), ("a=rejected:transport", 3));
    assert!(client.notices()[1].starts_with("retry 2 of 2 in "));
    assert!(client.notices()[1].ends_with("(overloaded: because)"));
    let line = r#"status=error error_retained=true failure_reason=overloaded cause="because""#;
    assert_eq!(logs::finished_turns(), [line]);
}

#[tokio::test(start_paused = true)]
async fn the_providers_wait_is_kept_up_to_two_minutes() {
    let limited = |seconds| {
        let error = ProviderError::new(FailureReason::RateLimited, "slow down");
        vec![Step::Fail(ModelError::new(error, Repeat::After(Duration::from_secs(seconds))))]
    };
    let (mut client, _) = start([limited(120), vec![say("one")], limited(121)]).await;
    let began = Instant::now();
    client.ask("a").await;
    client.ask("b").await;
    assert_eq!(began.elapsed().as_secs(), 120);
    assert_eq!(
        client.last_failure(),
        "rate_limited: the provider asks for a wait of 121 s: slow down"
    );
    assert_eq!(logs::finished_turns()[0], "status=complete");
}

#[tokio::test(start_paused = true)]
async fn a_retry_may_follow_reasoning_but_never_reply_text() {
    let cut = || fail(FailureReason::StreamCut);
    let (mut client, script) =
        start([vec![think("hm"), cut()], vec![think("so"), say("half"), cut()]]).await;
    client.ask("a").await;
    assert_eq!(
        client.rows(),
        [
            "User Complete: a",
            "Reasoning Error: hm",
            "Reasoning Complete: so",
            "Assistant Error: half"
        ]
    );
    assert_eq!(script.requests(), ["a", "a"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_is_accepted_at_the_first_fragment_and_a_long_silence_is_shown() {
    let fragment = Step::Send(ModelEvent::ToolCallFragment);
    let (mut client, _) = start([vec![say(""), Step::Pause(40), fragment, Step::Pause(1)]]).await;
    client.send("a").await;
    client.until(|client| client.notices().len() == 2).await;
    assert_eq!(
        (client.states().as_str(), client.notices()[1]),
        ("a=sent", "waiting for the model, silent for 30 s")
    );
    client.until_states("a=accepted").await;
    assert_eq!(client.turn_end().await.failure.unwrap().reason, FailureReason::Protocol);
}

#[tokio::test(start_paused = true)]
async fn a_steer_gets_one_more_request_in_the_same_turn_and_usage_adds_up() {
    let used = |tokens| Step::Send(ModelEvent::Usage(Usage::new(tokens, 1)));
    let (mut client, script) =
        start([vec![say("one"), used(9), Step::Pause(1), used(10)], vec![say("two"), used(20)]])
            .await;
    client.send("a").await;
    client.until_text("one").await;
    client.send("b").await;
    assert_eq!(client.turn_end().await.usage, Some(Usage::new(30, 2)));
    assert_eq!(script.requests(), ["a", "a one b"]);
}

#[tokio::test(start_paused = true)]
async fn stop_drops_the_request_at_once() {
    let (mut client, script) =
        start([vec![Step::Pause(9)], vec![say("half"), Step::Pause(9)], vec![say("done")]]).await;
    let began = Instant::now();
    client.send("a").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(client.stop().await.unwrap(), StopOutcome::Ended);
    client.send("b").await;
    client.until_text("half").await;
    assert_eq!(client.stop().await.unwrap(), StopOutcome::Ended);
    assert_eq!(client.turn_end().await.status, TurnStatus::Interrupted);
    client.ask("c").await;
    assert_eq!(
        (script.requests(), began.elapsed().as_secs()),
        (["a", "b", "b half c"].map(String::from).into(), 1)
    );
    assert_eq!(client.states(), "a=rejected:withdrawn b=accepted c=accepted");
}

#[tokio::test(start_paused = true)]
async fn an_overflow_compacts_once_dropping_old_turns_until_the_summary_fits() {
    let turns = [vec![say("one")], vec![say("two")]];
    let compaction =
        [overflow(), overflow(), vec![say("gist")], vec![say("three")], vec![say("four")]];
    let (mut client, script) = start(Vec::from_iter(turns.into_iter().chain(compaction))).await;
    for text in ["a", "b", "c", "d"] {
        client.ask(text).await;
    }
    assert_eq!(
        script.requests()[2..],
        ["a one b two c", "a one b two on.", "b two on.", "gist c", "gist c three d"]
    );
    assert_eq!(
        client.rows()[4..7],
        [
            "User Complete: c",
            "Notice Complete: Context compacted",
            "Notice Complete: The oldest turn did not fit, and is not in the summary"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_message_that_can_never_fit_is_rejected_and_costs_no_history() {
    let (mut client, script) = start([
        overflow(),
        vec![say("one")],
        overflow(),
        vec![say("gist")],
        overflow(),
        vec![say("two")],
    ])
    .await;
    for text in ["huge", "a", "vast", "b"] {
        client.ask(text).await;
    }
    assert_eq!(script.requests(), ["huge", "a", "a one vast", "a one on.", "gist vast", "a one b"]);
    assert_eq!(
        client.states(),
        "huge=rejected:content a=accepted vast=rejected:content b=accepted"
    );
}

#[tokio::test(start_paused = true)]
async fn a_known_context_window_compacts_before_the_model_complains() {
    let long = "word ".repeat(50) + "one";
    let replies = [vec![say(&long)], vec![say(&long)], vec![say("gist")], vec![say("three")]];
    let (mut client, script) = start_with(replies, |agent| agent.context_window(160)).await;
    for text in ["a", "b", "c"] {
        client.ask(text).await;
    }
    assert_eq!(script.requests(), ["a", "a one b", "b one on.", "gist c"]);
}

#[tokio::test(start_paused = true)]
async fn compaction_on_request_replaces_the_context_by_its_summary() {
    let (mut client, script) =
        start([vec![say("one")], vec![Step::Pause(1), say("gist")], vec![say("two")]]).await;
    client.ask("a").await;
    client.host.compact(&client.session).await.unwrap();
    client.send("b").await;
    client.until_text("two").await;
    assert_eq!(script.requests(), ["a", "a one on.", "gist b"]);
    assert_eq!(
        client.rows()[2..5],
        ["User Complete: /compact", "Notice Complete: Context compacted", "User Complete: b"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_adapters_own_errors_are_named_and_end_that_turn_only() {
    let raise = |error: ProviderError| vec![Step::Fail(error.into())];
    let (mut client, _) = start([
        vec![say("half"), Step::Panic],
        raise(ProviderError::internal("decoder", "")),
        raise(ProviderError::new(FailureReason::Auth, "")),
        vec![],
        vec![say("fine"), Step::Send(ModelEvent::Truncated)],
    ])
    .await;
    for text in ["a", "b", "c", "d", "e"] {
        client.ask(text).await;
    }
    insta::assert_snapshot!(logs::finished_turns().join("\n"), @r#"
    status=error error_retained=true failure_reason=internal cause="panic: out of order"
    status=error error_retained=true failure_reason=internal cause="decoder"
    status=error error_retained=true failure_reason=auth
    status=error error_retained=true failure_reason=protocol cause="the model's reply is empty"
    status=complete
    "#);
    assert_eq!(client.rows()[1], "Assistant Error: half");
    assert_eq!(client.rows()[4], "Notice Complete: The reply stopped at the model's length limit");
}

#[tokio::test(start_paused = true)]
async fn a_cause_does_not_quote_a_summary_that_is_not_stored_yet() {
    let summary = "The user keeps a secret plum orchard";
    let quoting = ProviderError::new(FailureReason::BadRequest, format!("bad: {summary}"));
    let replies =
        [vec![say("one")], overflow(), vec![say(summary)], vec![Step::Fail(quoting.into())]];
    let (mut client, _) = start(replies).await;
    client.ask("a").await;
    client.ask("b").await;
    assert_eq!(client.last_failure(), "bad_request: bad: <prompt>");
}

#[tokio::test(start_paused = true)]
async fn a_reply_without_words_is_no_success() {
    let (mut client, _) =
        start([vec![say("\n\n")], vec![think("hm"), Step::Send(ModelEvent::Truncated)]]).await;
    client.ask("a").await;
    assert_eq!(client.last_failure(), "protocol: the model's reply is empty");
    client.ask("b").await;
    assert_eq!(
        client.last_failure(),
        "protocol: the model reached its length limit before it replied"
    );
}
