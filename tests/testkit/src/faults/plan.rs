//! Which calls are to go wrong.

use tokio::sync::watch;

use super::{Fault, Operation, Write};

pub(super) const CAUSE: &str = "an injected fault";

#[derive(Clone, Default)]
pub(super) struct Plan(watch::Sender<State>);

/// What is left to do with a call once any waiting is over.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Pass,
    Fail,
    LoseAnswer,
}

#[derive(Default)]
struct State {
    rules: Vec<Rule>,
    healings: u64,
    has_struck: bool,
    writes: Vec<Write>,
}

struct Rule {
    /// Without one, the rule is for all.
    operation: Option<Operation>,
    fault: Fault,
    is_single: bool,
}

impl Plan {
    pub(super) fn add(&self, operation: Option<Operation>, fault: Fault, is_single: bool) {
        self.change(|state| state.rules.push(Rule { operation, fault, is_single }));
    }

    pub(super) fn heal(&self) {
        self.change(|state| {
            state.rules.clear();
            (state.healings, state.has_struck) = (state.healings + 1, false);
        });
    }

    pub(super) async fn struck(&self) {
        self.wait(|state| state.has_struck).await;
    }

    pub(super) fn on_write(&self, write: Write) {
        self.change(|state| state.writes.push(write));
    }

    pub(super) fn take_writes(&self) -> Vec<Write> {
        self.change(|state| std::mem::take(&mut state.writes))
    }

    pub(super) async fn judge(&self, operation: Operation) -> Verdict {
        match self.change(|state| (state.strike(operation), state.healings)) {
            (Some(Fault::Fail), _) => return Verdict::Fail,
            (Some(Fault::LoseAnswer), _) => return Verdict::LoseAnswer,
            (Some(Fault::Hang), healings) => self.wait(|state| state.healings > healings).await,
            (Some(Fault::Delay(time)), _) => tokio::time::sleep(time).await,
            (None, _) => {}
        }
        Verdict::Pass
    }

    /// Runs a call that answers by returning.
    pub(super) async fn guard<T, E, Call: Future<Output = Result<T, E>>>(
        &self,
        operation: Operation,
        error: fn() -> E,
        call: impl FnOnce() -> Call,
    ) -> Result<T, E> {
        match self.judge(operation).await {
            Verdict::Pass => call().await,
            Verdict::Fail => Err(error()),
            Verdict::LoseAnswer => call().await.and_then(|_| Err(error())),
        }
    }

    async fn wait(&self, is_done: impl FnMut(&State) -> bool) {
        // This is a sender itself, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(is_done).await;
    }

    fn change<T: Default>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = T::default();
        self.0.send_modify(|state| result = change(state));
        result
    }
}

impl State {
    fn strike(&mut self, operation: Operation) -> Option<Fault> {
        let applies = |rule: &Rule| rule.operation.is_none_or(|only| only == operation);
        let index = self.rules.iter().rposition(applies)?;
        let Rule { fault, is_single, .. } = self.rules[index];
        if is_single {
            self.rules.remove(index);
        }
        self.has_struck = true;
        Some(fault)
    }
}
