//! What a tool can declare, and what the model is then told of its calls.

use std::collections::HashSet;
use std::time::Duration;

use turnkeep::{NewTask, OnRestart, StopOutcome, TurnStatus};
use turnkeep_ports::tool::{MockTool, ToolSpec};

use super::clerk::{Clerk, WORK, settle};
use crate::support::client::Client;

/// A client whose turn `a` is in its first call.
async fn mid_call(clerk: &Clerk) -> Client {
    let client = Client::new(clerk.host()).await;
    client.send("a").await;
    settle().await;
    assert_eq!(clerk.runs().len(), 1);
    client
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_a_repeatable_call_runs_again_under_its_key() {
    let clerk = Clerk::new(&["+", "done"]).declaring(ToolSpec::repeatable);
    let mut client = clerk.crash(mid_call(&clerk).await).await;
    client.turn_end().await;
    let [first, second] = clerk.runs().try_into().unwrap();
    assert_eq!((&first.call_key, first.turn.as_str()), (&second.call_key, "a"));
    assert_eq!(client.view.messages[1].tool.as_ref().unwrap().call_key, Some(first.call_key));
    assert_eq!(clerk.context(), ["a", "", "paid"]);
}

#[tokio::test(start_paused = true)]
async fn any_other_call_that_had_started_is_not_run_again_and_the_next_one_is() {
    for (before, after) in [(false, false), (false, true), (true, false)] {
        let mut clerk = Clerk::new(&["++", "done"]);
        clerk.spec.is_repeatable = before;
        let client = mid_call(&clerk).await;
        clerk.spec.is_repeatable = after;
        clerk.crash(client).await.turn_end().await;
        let [first, second] = clerk.runs().try_into().unwrap();
        assert_ne!(first.call_key, second.call_key);
        let context = clerk.context();
        assert!(context[2].contains("may have run in part") && context[3] == "paid", "{context:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_is_never_used_again_not_even_after_a_compaction_or_in_a_side_agent() {
    let clerk = Clerk::new(&["+", "done", "summary", "+", "done", "+", "done"]);
    let mut client = Client::new(clerk.host()).await;
    client.ask("a").await;
    client.host.compact(&client.session).await.unwrap();
    client.turn_end().await;
    client.ask("b").await;
    let task = client.start_task(NewTask::background("c")).await;
    client.task_end().await;
    let runs = clerk.runs();
    assert_eq!(runs.iter().map(|run| &run.call_key).collect::<HashSet<_>>().len(), 3);
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.turn.as_str())), ["a", "b", task.as_str()]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_and_a_shutdown_wait_for_a_call_that_must_finish() {
    for is_stop in [true, false] {
        let clerk = Clerk::new(&["++", "next"]).declaring(|spec| spec.must_finish(2 * WORK));
        let client = mid_call(&clerk).await;
        if is_stop {
            assert_eq!(client.stop().await.unwrap(), StopOutcome::Ended);
        } else {
            client.host.shutdown().await;
        }
        assert!(clerk.runs().len() == 1 && clerk.runs()[0].is_stopping());
        drop(client.host);
        let host = clerk.builder(OnRestart::Reject).build();
        Client::open(host, &client.session).await.ask("b").await;
        let context = clerk.context();
        assert!(context[2] == "paid" && context[3].contains("never started"), "{context:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_during_a_call_that_must_finish_holds_through_a_crash() {
    let clerk = Clerk::new(&["+"]).declaring(|spec| spec.must_finish(2 * WORK).repeatable());
    let client = mid_call(&clerk).await;
    let stop = client.stop();
    settle().await;
    stop.abort();
    settle().await;
    let turn = clerk.crash(client).await.turn_end().await;
    assert_eq!((turn.status, turn.failure, clerk.runs().len()), (TurnStatus::Interrupted, None, 1));
}

#[tokio::test(start_paused = true)]
async fn a_time_limit_ends_a_call_even_if_it_must_finish() {
    for declare in [ToolSpec::time_limit, ToolSpec::must_finish] {
        let clerk =
            Clerk::new(&["+", "done"]).declaring(|spec| declare(spec, Duration::from_secs(3)));
        mid_call(&clerk).await.turn_end().await;
        assert!(clerk.context()[2].contains("time limit of 3 s"), "{:?}", clerk.context());
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_looks_out_for_a_stop_gives_its_own_result() {
    let mut clerk = Clerk::new(&["+", "next"]);
    clerk.heeds_stop = true;
    let mut client = mid_call(&clerk).await;
    client.stop().await.unwrap();
    assert_eq!(client.turn_end().await.status, TurnStatus::Interrupted);
    client.ask("b").await;
    assert_eq!(clerk.context()[2], "rolled back");
}

#[tokio::test(start_paused = true)]
async fn a_mock_that_expects_only_the_first_releases_methods_still_works() {
    let (clerk, mut tool) = (Clerk::new(&["+", "done"]), MockTool::new());
    tool.expect_spec().return_const(clerk.spec.clone());
    tool.expect_approval().once().returning(|_, _| Ok(None));
    tool.expect_run().once().returning(|_, _| Ok("mocked".to_owned()));
    Client::new(clerk.builder(OnRestart::Reject).tool(tool).build()).await.ask("a").await;
    assert_eq!(clerk.context()[2], "mocked");
}
