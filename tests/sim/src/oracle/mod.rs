//! The judge. It holds the journal, the provider's ground truth and what clients were told
//! against each other, and asks the machine nothing.

mod approvals;
mod calls;
mod checkpoints;
mod commands;
mod cuts;
mod forks;
mod handovers;
mod invariant;
mod ledger;
mod promises;
mod side_agents;

use std::collections::{BTreeMap, BTreeSet};

use turnkeep_domain::client::{Delivery, Mode, WaitingFor};
use turnkeep_domain::failure::FailureReason;
use turnkeep_domain::ids::{InputId, TaskId};
use turnkeep_domain::journal::{Entry, Record};
use turnkeep_domain::provider::{Handle, Outcome, Report};

use self::approvals::Approvals;
use self::calls::Calls;
pub use self::checkpoints::check_checkpoints;
use self::commands::Commands;
use self::cuts::Cuts;
pub use self::forks::check_forks;
pub use self::handovers::Stopping;
pub use self::invariant::{Invariant, Verdict, Violation, ensure};
use self::ledger::{Ledger, State};
use self::side_agents::SideAgents;
use crate::config::Kind;
use crate::coverage::Situation;
use crate::env::Env;
use crate::provider::Providers;

/// Everything that has been observed.
#[derive(Default)]
pub struct Oracle {
    ledger: Ledger,
    /// How many records are synced.
    synced: u64,
    /// The provider's conversation, as far as it has been checked.
    delivered: Vec<InputId>,
    /// The last state that a client was shown of each message.
    shown: BTreeMap<InputId, Delivery>,
    /// The message last sent to open a turn, until another is sent.
    opener: Option<InputId>,
    /// The provider's turn that each message was last steered into.
    steered: BTreeMap<InputId, Handle>,
    /// Steers, each with a later one that went to the same turn while it was still `sent`.
    raced: BTreeSet<(InputId, InputId)>,
    /// Messages that were under way at a Stop which has been answered.
    stopped: BTreeSet<InputId>,
    /// Whether somebody wants the turn ended, and nothing was handed over since.
    may_interrupt: bool,
    /// Whether the session's owner is shutting down.
    is_leaving: bool,
    approvals: Approvals,
    calls: Calls,
    commands: Commands,
    cuts: Cuts,
    side_agents: SideAgents,
}

impl Oracle {
    /// A record was stored.
    pub fn stored(&mut self, record: &Record, env: &mut Env) -> Verdict {
        if let Some(situation) = self.situation_of(&record.entry) {
            env.count(situation);
        }
        self.check_cut_entry(&record.entry, env)?;
        self.ledger.read(record)?;
        self.check_approval_entry(&record.entry, env)?;
        self.check_call_entry(&record.entry)?;
        self.check_command_entry(&record.entry, env)?;
        self.check_task_entry(&record.entry, env)?;
        match &record.entry {
            Entry::Queued { mode: Mode::Interrupt, .. } => self.may_interrupt = true,
            Entry::Accepted { input, .. } => {
                ensure(self.delivered.contains(input), Invariant::AcceptedIsDelivered, || {
                    format!("{input} is accepted, but is not in the conversation")
                })?;
            }
            Entry::Rejected { input, .. } => self.check_rejection(input, env)?,
            _ => {}
        }
        Ok(())
    }

    /// The first `count` records are synced.
    pub fn synced(&mut self, count: usize) {
        self.synced = count as u64;
    }

    /// The host hears `report` from the provider of `task`.
    pub fn heard(&mut self, task: Option<&TaskId>, report: &Report) {
        match report {
            Report::AboutToRun(call) => self.calls.harmless.extend([call.clone()]),
            Report::Asked(call, _) => drop(self.calls.harmless.remove(call)),
            Report::Ended(_, Outcome::Completed) => {
                self.side_agents.completed.extend(task.cloned())
            }
            _ => {}
        }
    }

    /// Checks what the providers have really done since the last look.
    pub fn inspect(&mut self, providers: &Providers, env: &mut Env) -> Verdict {
        self.check_delivered(&providers.own.truth.conversation, env)?;
        providers.all().try_for_each(|provider| {
            let is_once = provider.task.is_none() || provider.truth.conversation.len() <= 1;
            ensure(is_once, Invariant::SideAgent, || "a task is delivered twice".to_owned())?;
            self.check_calls_run(provider, env)
        })
    }

    /// The session's owner has let it go or died, and its commands and side agents with it.
    pub fn owner_gone(&mut self) {
        self.commands.lives.clear();
        self.side_agents.alive.clear();
        (self.is_leaving, self.approvals.is_watched) = (false, false);
        (self.cuts.is_recovering, self.cuts.is_draining) = (true, false);
    }

    /// A power loss left only `records`. Of what clients were shown, it may undo an unsynced
    /// `accepted`, but no acknowledgement and no `rejected`.
    pub fn lost_power(&mut self, records: &[Record], env: &mut Env) -> Verdict {
        let before = std::mem::take(&mut self.ledger);
        records.iter().try_for_each(|record| self.ledger.read(record))?;
        self.synced(records.len());
        for (input, _) in before.all_in(State::Accepted) {
            if self.ledger.state(input) != Some(State::Accepted)
                && let Some(shown @ Delivery::Accepted { .. }) = self.shown.get_mut(input)
            {
                env.count(Situation::PowerLossUndidAccepted);
                *shown = Delivery::Sent;
            }
        }
        Ok(())
    }

    /// Whether any message is queued.
    pub fn has_queue(&self) -> bool {
        self.ledger.all_in(State::Queued).next().is_some()
    }

    /// Whether `input` is stored.
    pub fn knows(&self, input: &InputId) -> bool {
        self.ledger.state(input).is_some()
    }

    fn check_delivered(&mut self, conversation: &[InputId], env: &mut Env) -> Verdict {
        for input in conversation.iter().skip(self.delivered.len()) {
            // A model keeps nothing of a request whose first token the journal lacks.
            let goes_again =
                env.config.kind == Kind::Stateless && self.cuts.taken_back.contains(input);
            ensure(goes_again || !self.delivered.contains(input), Invariant::NeverTwice, || {
                format!("{input} enters the conversation a second time")
            })?;
            if !self.delivered.contains(input) {
                self.check_order(input, env)?;
            }
            self.delivered.push(input.clone());
            self.check_rejection(input, env)?;
        }
        Ok(())
    }

    /// A stateless model keeps nothing, so for it the check of each context does this.
    fn check_rejection(&self, input: &InputId, env: &Env) -> Verdict {
        let is_both = env.config.kind != Kind::Stateless
            && self.ledger.state(input) == Some(State::Rejected)
            && self.delivered.contains(input);
        ensure(!is_both, Invariant::RejectedIsNotDelivered, || {
            format!("{input} is rejected, but is in the conversation")
        })
    }

    /// A steer holds nothing behind it, so one that comes back may find that a later one, which
    /// was handed over meanwhile, has been taken. No other message may be passed in its mode.
    fn check_order(&self, input: &InputId, env: &mut Env) -> Verdict {
        let Some(message) = self.ledger.messages.get(input) else {
            return Err(Invariant::NothingLost.broken(format!("{input} is not stored")));
        };
        for ahead in &self.delivered {
            let other = self.ledger.messages.get(ahead).filter(|other| !other.resumes);
            if other.is_some_and(|it| it.mode == message.mode && it.queued_in > message.queued_in) {
                let has_raced = self.raced.contains(&(input.clone(), ahead.clone()));
                ensure(has_raced, Invariant::Order, || format!("{ahead} has passed {input}"))?;
                env.count(Situation::SteerOvertaken);
            }
        }
        Ok(())
    }

    fn situation_of(&self, entry: &Entry) -> Option<Situation> {
        Some(match entry {
            Entry::Queued { resend_of: Some(_), .. } => Situation::UnknownResent,
            Entry::Queued { waiting_for: WaitingFor::TurnOpen, .. } => Situation::HeldForOpener,
            Entry::Queued { waiting_for: WaitingFor::Compaction, .. } => {
                Situation::QueuedBehindCompaction
            }
            Entry::Dismissed { .. } => Situation::UnknownDismissed,
            Entry::Accepted { input, .. } if self.ledger.state(input) == Some(State::Unknown) => {
                Situation::UnknownThenAccepted
            }
            Entry::TurnEnded(turn) if turn.failure.as_ref()?.reason == FailureReason::Timeout => {
                Situation::CompactionTimedOut
            }
            _ => return None,
        })
    }
}
