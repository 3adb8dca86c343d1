//! One run: faults while the clients act, then calm until everything has settled.

use std::panic::{AssertUnwindSafe, catch_unwind};

use turnkeep_domain::client::{Delivery, RowStatus, TurnStatus};
use turnkeep_domain::journal::{Entry, Origin, Record, Route, Stamp};
use turnkeep_domain::state::Extent;

use crate::clients::Clients;
use crate::env::Env;
use crate::host::Host;
use crate::oracle::{Invariant, Oracle, Verdict, check_checkpoints, check_forks};
use crate::provider::{Provider, Providers};
use crate::store::Store;

/// Simulated milliseconds from the last fault until everything must have settled. The time of slow
/// tools is added, since a queue of turns can call any number of them.
const SETTLE_WITHIN: u64 = 180_000;

/// Far more than any run needs. This ends a loop that takes no simulated time.
const MOST_STEPS: u32 = 100_000;

/// Everything that takes part in a run.
pub struct World {
    /// The clock, the dice and the trace.
    pub env: Env,
    /// The journal.
    pub store: Store,
    /// The host, with the machine under test.
    pub host: Host,
    /// The providers of the session and of its side agents.
    pub providers: Providers,
    /// The clients.
    pub clients: Clients,
    /// The judge.
    pub oracle: Oracle,
}

#[derive(Clone, Copy)]
enum Actor {
    Host,
    Provider,
    Clients,
}

impl World {
    /// A new session in the world that `env` has drawn.
    pub fn new(env: Env) -> Self {
        let route = Route { capabilities: env.config.kind.capabilities(), ..Route::default() };
        let entry =
            Entry::Created { origin: Origin { source: "sim".into(), ..Origin::default() }, route };
        Self {
            store: Store::new(Record { stamp: Stamp { seq: 1, ..Stamp::default() }, entry }),
            host: Host::default().successor(0),
            providers: Providers::default(),
            clients: Clients::new(env.config.actions),
            oracle: Oracle::default(),
            env,
        }
    }

    /// Runs until everything has settled or an invariant breaks.
    pub fn run(&mut self) -> Verdict {
        catch_unwind(AssertUnwindSafe(|| self.run_steps()))
            .unwrap_or_else(|_| Err(Invariant::NoPanic.broken("see the message above".to_owned())))
    }

    fn run_steps(&mut self) -> Verdict {
        let mut settle_by = None;
        for _ in 0..MOST_STEPS {
            self.step()?;
            match settle_by {
                None if self.clients.are_calm() => {
                    self.env.heal();
                    settle_by = Some(self.clients.due + SETTLE_WITHIN);
                }
                Some(_) if self.unsettled().is_none() => {
                    check_checkpoints(&self.store, &mut self.env)?;
                    return check_forks(&self.store, &mut self.env);
                }
                Some(limit) if self.env.now > limit + self.env.tool_ms => break,
                _ => {}
            }
        }
        let what = self.unsettled().unwrap_or("the clients never finished");
        Err(Invariant::Settles.broken(what.to_owned()))
    }

    /// Moves the clock to whoever is due first, and lets it act. Chance breaks a tie.
    fn step(&mut self) -> Verdict {
        let mut actors = [
            (self.host_due(), Actor::Host),
            (self.providers.due(), Actor::Provider),
            (Some(self.clients.due), Actor::Clients),
        ];
        actors.rotate_left(self.env.up_to(2));
        let now = self.env.now;
        let due = actors.into_iter().filter_map(|(due, actor)| Some((due?.max(now), actor)));
        let Some((due, actor)) = due.min_by_key(|(due, _)| *due) else { return Ok(()) };
        self.env.now = due;
        match actor {
            Actor::Host => self.step_host()?,
            Actor::Provider => self.providers.first_by(Provider::due).step(&mut self.env),
            Actor::Clients => self.host.inbox.extend(self.clients.act(&mut self.env)),
        }
        self.oracle.inspect(&self.providers, &mut self.env)
    }

    /// The first thing that has yet to come to an end.
    fn unsettled(&self) -> Option<&'static str> {
        let session = self.host.session.as_ref().filter(|_| self.clients.is_watching);
        let Some(session) = session.filter(|_| self.host.is_idle()) else {
            return Some("the host is not ready");
        };
        let busy = [
            (!session.stops.is_empty(), "a Stop has no answer"),
            (!self.clients.are_answered(), "a send has no answer"),
            (!self.providers.all().all(Provider::is_quiet), "a provider is still in a turn"),
            (self.providers.all().any(Provider::serves_a_task), "a side agent has its provider"),
            (session.machine.has_work(), "the machine still has work"),
        ];
        first_true(busy).or_else(|| {
            let last = session.machine.snapshot(Extent::Whole);
            let is_underway =
                |it: &Delivery| matches!(it, Delivery::Queued { .. } | Delivery::Sent);
            first_true([
                (last.submissions.iter().any(|it| is_underway(&it.state)), "a message waits"),
                (last.turns.iter().any(|it| it.status == TurnStatus::Running), "a turn runs"),
                (last.messages.iter().any(|it| it.status == RowStatus::Streaming), "a row is open"),
                (!last.approvals.is_empty(), "an approval is open"),
                (!last.executions.is_empty(), "a command runs"),
                (last.tasks.iter().any(|it| it.status == TurnStatus::Running), "a task runs"),
            ])
        })
    }
}

fn first_true<const N: usize>(facts: [(bool, &'static str); N]) -> Option<&'static str> {
    facts.into_iter().find_map(|(holds, what)| holds.then_some(what))
}
