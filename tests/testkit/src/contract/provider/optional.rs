//! What a provider guarantees by declaring a capability.

use std::collections::BTreeSet;

use turnkeep_ports::provider::{Answer, Choice, Decision, Outcome, Setup};

use super::driver::{Driver, Turn};
use super::{Fixture, Script, short_reply, stall};
use crate::contract::run::{Checked, ensure, fresh_session, same, within};

pub async fn it_has_the_declared_capabilities(
    declared: &[&str],
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fields = serde_json::json!(fixture(short_reply()).await.provider.capabilities());
    let held = fields.as_object().into_iter().flatten().filter(|(_, value)| **value == true);
    let held: BTreeSet<&str> = held.map(|(name, _)| name.as_str()).collect();
    same("`capabilities`", held, declared.iter().copied().collect::<BTreeSet<_>>())
}

pub async fn a_message_is_echoed_exactly_once(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    let fixture = fixture(short_reply()).await;
    let mut agent = Driver::new(&fixture).await?;
    // An echo may come late, so a third turn gives those of the first two their time.
    for id in ["a", "b", "c"] {
        agent.exchange(id).await?;
    }
    let echoes: Vec<&str> = agent.echoes.iter().take(2).map(|id| id.as_str()).collect();
    same("the echoes", echoes, ["a", "b"])
}

pub async fn a_steer_joins_its_turn_and_no_other(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(stall()).await;
    let mut agent = Driver::new(&fixture).await?;
    let ended = agent.busy("a").await?;
    agent.interrupt().await?;
    if agent.can.stateless {
        agent.respond(&["b", "steer"]).await?;
        agent.until("the first text", |it| (!it.turn.text().is_empty()).then_some(())).await?;
    } else {
        let running = agent.busy("b").await?;
        for (turn, id, is_wanted) in [(ended, "stale", false), (running, "steer", true)] {
            let message = agent.message(id)?;
            within("`steer` to return", agent.connected.connection.steer(turn, message)).await?;
            let answer = agent.until("the steer's answer", |it| it.answer(id)).await?;
            let is_taken = matches!(answer, Answer::Taken);
            ensure(is_taken == is_wanted, format!("message {id} was answered with {answer:?}"))?;
        }
    }
    let is_echoed = |agent: &Driver, id| agent.echoes.iter().any(|it| it.as_str() == id);
    if agent.can.echo {
        agent.until("the steer's echo", |it| is_echoed(it, "steer").then_some(())).await?;
    }
    agent.interrupt().await?;
    ensure(!is_echoed(&agent, "stale"), "a steer for an ended turn entered the next one")
}

pub async fn an_approval_reaches_the_agent(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    decides(fixture(Script::Ask).await, Choice::Once, "allowed", 1).await
}

pub async fn a_denial_reaches_the_agent(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    decides(fixture(Script::Ask).await, Choice::Deny, "denied", 0).await
}

pub async fn an_interrupt_ends_a_turn_that_waits_for_approval(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(Script::Ask).await;
    let mut agent = Driver::new(&fixture).await?;
    agent.start("a").await?;
    agent.until("a request for approval", |it| it.turn.asked.clone()).await?;
    agent.interrupt().await?;
    ensure(agent.tool.runs() == 0 && agent.turn.text() != "allowed", "it counted as an approval")
}

pub async fn a_compaction_is_a_turn_of_its_own(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(short_reply()).await;
    let mut agent = Driver::new(&fixture).await?;
    agent.exchange("a").await?;
    let conversation = agent.can.stateless.then(|| agent.conversation());
    agent.turn = Turn::default();
    within("`compact` to return", agent.connected.connection.compact(conversation)).await?;
    agent.completes().await?;
    same("the number of `Compacted` reports", agent.turn.compactions.len(), 1)?;
    ensure(!agent.can.stateless || agent.turn.compactions == [true], "it gave no summary")
}

pub async fn only_delivered_messages_are_found_in_history(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(short_reply()).await;
    let mut agent = Driver::new(&fixture).await?;
    agent.exchange("not asked for").await?;
    agent.exchange("delivered").await?;
    let mut setup = agent.close().await?;
    setup.unknown = vec!["never sent".parse()?, "delivered".parse()?];
    let agent = Driver::connect(&fixture, setup).await?;
    same("what was found", agent.connected.found.as_slice(), &agent.setup.unknown[1..])
}

pub async fn a_fork_is_a_thread_of_its_own(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    let fixture = fixture(short_reply()).await;
    let mut agent = Driver::new(&fixture).await?;
    let reply = agent.exchange("a").await?;
    let mut setup = Setup::new(fresh_session(), fixture.cwd.clone());
    (setup.fork_of, setup.ephemeral) = (agent.connected.thread.clone(), true);
    let mut fork = Driver::connect(&fixture, setup).await?;
    ensure(fork.connected.forked, "it does not say that it forked")?;
    ensure(fork.connected.thread != agent.connected.thread, "it is the same thread")?;
    same("the fork's reply", fork.exchange("b").await?, reply)
}

async fn decides(fixture: Fixture, choice: Choice, reply: &str, runs: usize) -> Checked {
    let mut agent = Driver::new(&fixture).await?;
    agent.start("a").await?;
    let request = agent.until("a request for approval", |it| it.turn.asked.clone()).await?;
    same("the tool's runs before the decision", agent.tool.runs(), 0)?;
    let decision = agent.connected.connection.decide(request, Decision::Choice(choice));
    within("`decide` to return", decision).await?;
    if agent.can.stateless {
        let outcome = agent.outcome().await?;
        ensure(matches!(outcome, Outcome::Continues), format!("the turn ended as {outcome:?}"))?;
        return same("the tool's runs", agent.tool.runs(), runs);
    }
    agent.completes().await?;
    same("the reply", agent.turn.text(), reply)
}
