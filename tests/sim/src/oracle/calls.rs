//! Checks of tool calls: each is stored, then allowed, runs at most once unless it is safe to
//! repeat, and has a true result.

use std::collections::{BTreeMap, BTreeSet};

use turnkeep_domain::client::{Choice, Decision, RowStatus};
use turnkeep_domain::conversation::Message;
use turnkeep_domain::ids::{RowId, TaskId};
use turnkeep_domain::journal::Entry;
use turnkeep_domain::notices::{NEVER_STARTED, RAN_IN_PART};
use turnkeep_domain::provider::{Conversation, Handle};

use super::{Invariant, Oracle, Verdict, ensure};
use crate::config::Kind;
use crate::coverage::Situation;
use crate::env::Env;
use crate::provider::{Provider, terms_of};

/// What is known of tool calls beyond the journal.
#[derive(Default)]
pub struct Calls {
    /// Those that need no approval, but only the host's word that they are stored.
    pub harmless: BTreeSet<Handle>,
    decided: BTreeSet<Handle>,
    allowed: BTreeSet<Handle>,
    ran: BTreeSet<Handle>,
    /// The call that must finish, and until when it may take.
    finishing: Option<(Handle, u64)>,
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
            ensure(self.calls.allowed.remove(call), Invariant::ToolCall, || {
                format!("{} runs, but was not allowed", call.as_str())
            })?;
            let is_first = self.calls.ran.insert(call.clone());
            env.count_if(!is_first, Situation::CallRepeated);
            ensure(is_first || terms_of(call).is_repeatable, Invariant::ToolCall, || {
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
            self.check_decision(call, decision, task.is_some() || self.may_interrupt)?;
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
        let is_model = env.config.kind == Kind::Stateless;
        let is_safe = task.is_some()
            || stored.any(|(row, stored)| {
                let has_started = stored.started_in.is_some_and(|seq| seq <= self.synced);
                stored.name == name
                    && *row <= RowId::of_record(self.synced)
                    && (has_started || !is_model)
            });
        if is_model && task.is_none() {
            let limit = terms_of(call).finishes_within.as_millis() as u64;
            self.calls.finishing = Some((call.clone(), env.now + limit));
        }
        ensure(is_safe, Invariant::ToolCall, || format!("{name} is allowed before it is synced"))
    }

    /// The session's provider is started anew, and may ask about a call that an earlier one did.
    pub fn provider_started(&mut self) {
        self.calls.decided.clear();
        self.calls.finishing = None;
    }

    /// The host kills the provider.
    pub fn check_no_call_must_finish(&self, env: &Env) -> Verdict {
        let is_torn = self.calls.finishing.as_ref().is_some_and(|(call, until)| {
            let mut stored = self.ledger.calls.values();
            env.now < *until && stored.any(|it| it.name == call.as_str() && it.result.is_none())
        });
        ensure(!is_torn, Invariant::ToolCall, || "a call that must finish is killed".to_owned())
    }

    /// A call that is taken up again as allowed has an answer that says so.
    pub(super) fn check_unfinished(&self, conversation: &Conversation, env: &mut Env) -> Verdict {
        env.count_if(conversation.goes_on, Situation::CutReplyGoesOn);
        conversation.unfinished_calls.iter().try_for_each(|call| {
            env.count(Situation::CutCallTakenUp);
            env.count_if(call.allowed_by.is_some(), Situation::ApprovedAfterPause);
            call.allowed_by.iter().try_for_each(|it| self.check_decision(&call.item, it, false))
        })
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
            let denies_running = found == NEVER_STARTED || found.starts_with("not run");
            let is_right = call.result.as_ref().map_or(!found.is_empty(), |it| *it == found)
                && !(denies_running && self.calls.ran.contains(&Handle::new(&call.name)))
                && (found != RAN_IN_PART || call.started_in.is_some());
            ensure(is_right, Invariant::ToolCall, || {
                format!("{} has the result {found:?}", call.name)
            })
        })
    }
}
