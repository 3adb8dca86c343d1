//! What every provider guarantees.

use turnkeep_ports::provider::{Answer, Outcome, Report};

use super::driver::Driver;
use super::{Fixture, Script, short_reply, stall};
use crate::contract::run::{Checked, ensure, same, wide_text, within};

pub async fn a_message_opens_one_turn_which_completes(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(short_reply()).await;
    let mut agent = Driver::new(&fixture).await?;
    agent.exchange("a").await?;
    let answer = agent.answer("a");
    let is_taken = agent.can.stateless || matches!(answer, Some(Answer::Taken));
    ensure(is_taken, format!("the start was answered with {answer:?}"))
}

pub async fn a_reply_arrives_whole_and_in_order(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    // More than the channel of reports holds.
    replies(fixture, (0..600).map(|number| format!("{} ", number / 2)).collect()).await
}

pub async fn no_character_is_split(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    replies(fixture, wide_text()).await
}

pub async fn one_turn_follows_another(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    let fixture = fixture(short_reply()).await;
    let mut agent = Driver::new(&fixture).await?;
    let (reply, turn) = (agent.exchange("a").await?, agent.turn.handle.clone());
    same("the second reply", agent.exchange("b").await?, reply)?;
    ensure(agent.turn.handle != turn, "both turns have the same handle")
}

pub async fn text_is_reported_before_the_turn_ends(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(stall()).await;
    Driver::new(&fixture).await?.busy("a").await.map(drop)
}

pub async fn an_interrupt_ends_the_turn_and_the_next_one_opens(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(stall()).await;
    let mut agent = Driver::new(&fixture).await?;
    for id in ["a", "b"] {
        agent.busy(id).await?;
        agent.interrupt().await?;
    }
    Ok(())
}

pub async fn a_failure_is_reported_as_one(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    let agent = fails(fixture(Script::Fail).await).await?;
    ensure(agent.turn.text().is_empty(), "a failure was reported as a reply, which proves delivery")
}

pub async fn a_turn_that_breaks_off_does_not_complete(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let agent = fails(fixture(Script::BreakOff("Half a".to_owned())).await).await?;
    let is_untaken = matches!(agent.answer("a"), Some(Answer::Refused(_) | Answer::Busy(_)));
    ensure(!is_untaken, "a message that got part of a reply was reported as not taken")
}

pub async fn a_new_connection_resumes_the_thread(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(short_reply()).await;
    let mut agent = Driver::new(&fixture).await?;
    let reply = agent.exchange("a").await?;
    let mut agent = Driver::connect(&fixture, agent.close().await?).await?;
    same("the thread", &agent.connected.thread, &agent.setup.thread)?;
    same("the reply, with nothing replayed", agent.exchange("b").await?, reply)
}

pub async fn a_kill_ends_a_busy_agent(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    let fixture = fixture(stall()).await;
    let mut agent = Driver::new(&fixture).await?;
    agent.busy("a").await?;
    within("`kill`", agent.connected.connection.kill()).await??;
    ends_when_dropped(agent).await
}

pub async fn dropping_the_connection_ends_the_agent(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(stall()).await;
    let mut agent = Driver::new(&fixture).await?;
    agent.busy("a").await?;
    ends_when_dropped(agent).await
}

async fn replies(fixture: impl AsyncFn(Script) -> Fixture, pieces: Vec<String>) -> Checked {
    let whole = pieces.concat();
    let fixture = fixture(Script::Reply(pieces)).await;
    same("the reply", Driver::new(&fixture).await?.exchange("a").await?, whole)
}

async fn fails(fixture: Fixture) -> Checked<Driver> {
    let mut agent = Driver::new(&fixture).await?;
    agent.start("a").await?;
    let outcome = agent.outcome().await?;
    ensure(matches!(outcome, Outcome::Failed(_)), format!("the turn ended as {outcome:?}"))?;
    Ok(agent)
}

async fn ends_when_dropped(agent: Driver) -> Checked {
    let Driver { connected, mut reports, .. } = agent;
    drop(connected);
    let exit = async { while !matches!(reports.next().await, None | Some(Report::Exited(_))) {} };
    within("an exit, or for every reporter to be dropped", exit).await
}
