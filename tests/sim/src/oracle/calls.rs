//! Checks of tool calls: each is stored, then allowed, runs at most once, and has a result.

use std::collections::{BTreeMap, BTreeSet};

use turnkeep_domain::client::{Choice, Decision, RowStatus};
use turnkeep_domain::conversation::Message;
use turnkeep_domain::ids::{RowId, TaskId};
use turnkeep_domain::journal::Entry;
use turnkeep_domain::provider::{Conversation, Handle};

use super::{Invariant, Oracle, Verdict, ensure};
use crate::coverage::Situation;
use crate::env::Env;
use crate::provider::Provider;

/// What is known of tool calls beyond the journal.
#[derive(Default)]
pub struct Calls {
    /// Those that need no approval, but only the host's word that they are stored.
    pub harmless: BTreeSet<Handle>,
    decided: BTreeSet<Handle>,
    allowed: BTreeSet<Handle>,
    ran: BTreeSet<Handle>,
    /// How many of each provider's calls have been checked.
    checked: BTreeMap<Option<TaskId>, usize>,
}

impl Oracle {
    /// Checks the calls that `provider` has begun to run since the last look.
    pub(super) fn check_calls_run(&mut self, provider: &Provider, env: &mut Env) -> Verdict {
        let run = &provider.truth.calls_run;
        let checked = self.calls.checked.insert(provider.task.clone(), run.len());
        run.iter().skip(checked.unwrap_or(0)).try_for_each(|call| {
            env.count(Situation::CallRan);
            ensure(self.calls.allowed.contains(call), Invariant::ToolCall, || {
                format!("{} runs, but was not allowed", call.as_str())
            })?;
            ensure(self.calls.ran.insert(call.clone()), Invariant::ToolCall, || {
                format!("{} runs a second time", call.as_str())
            })
        })
    }

    /// The host tells the provider of `task` whether `call` may run.
    pub(super) fn decided(
        &mut self,
        task: Option<&TaskId>,
        (call, decision): (&Handle, &Decision),
        is_stopping: bool,
        env: &mut Env,
    ) -> Verdict {
        let (name, is_harmless) = (call.as_str(), self.calls.harmless.contains(call));
        ensure(self.calls.decided.insert(call.clone()), Invariant::ToolCall, || {
            format!("{name} is decided a second time")
        })?;
        if !is_harmless {
            self.check_decision(call, decision)?;
        }
        if *decision == Decision::Choice(Choice::Deny) {
            env.count(if is_harmless { Situation::CallHeldBack } else { Situation::CallDeclined });
            return Ok(());
        }
        self.calls.allowed.insert(call.clone());
        ensure(!(is_harmless && is_stopping), Invariant::ToolCall, || {
            format!("{name} is allowed during a Stop")
        })?;
        // A side agent's calls have no rows.
        let mut stored = self.ledger.calls.iter();
        let is_safe = task.is_some()
            || stored
                .any(|(row, stored)| stored.name == name && *row <= RowId::of_record(self.synced));
        ensure(is_safe, Invariant::ToolCall, || format!("{name} is allowed before it is synced"))
    }

    pub(super) fn check_call_entry(&self, entry: &Entry) -> Verdict {
        let Entry::RowEnded { row, status: RowStatus::Complete, .. } = entry else { return Ok(()) };
        let Some(call) = self.ledger.calls.get(row) else { return Ok(()) };
        ensure(self.calls.ran.contains(&Handle::new(&call.name)), Invariant::ToolCall, || {
            format!("{} is stored as complete, but never ran", call.name)
        })
    }

    /// A context has every call since the summary, once and in order, each with its result.
    pub(super) fn check_calls_in(&self, conversation: &Conversation, env: &mut Env) -> Verdict {
        let messages: Vec<&Message> =
            conversation.earlier_turns.iter().flatten().chain(&conversation.current_turn).collect();
        let first = self.ledger.summarized_before.unwrap_or(RowId::of_record(0));
        let stored = || self.ledger.calls.range(first..).map(|(_, call)| call);
        let expected = || stored().map(|call| &call.name);
        let made = messages.iter().flat_map(|message| &message.calls).map(|call| &call.id);
        let answered = messages.iter().filter_map(|message| message.call_id.as_ref());
        ensure(made.eq(expected()) && answered.eq(expected()), Invariant::ToolCall, || {
            format!("the context's calls are not {:?}", expected().collect::<Vec<_>>())
        })?;
        let results = messages.iter().filter(|message| message.call_id.is_some());
        stored().zip(results).try_for_each(|(call, result)| {
            env.count_if(call.result.is_none(), Situation::CutCallInContext);
            let found = result.content.text();
            let is_right = call.result.as_ref().map_or(!found.is_empty(), |it| *it == found);
            ensure(is_right, Invariant::ToolCall, || {
                format!("{} has the result {found:?}", call.name)
            })
        })
    }
}
