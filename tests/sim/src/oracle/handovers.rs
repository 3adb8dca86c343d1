//! Checks of what the host says to the provider, and of Stop.

use turnkeep_domain::ids::{ExecutionId, InputId, TurnId};
use turnkeep_domain::machine::ProviderCall;
use turnkeep_domain::provider::Conversation;

use super::ledger::State;
use super::{Invariant, Oracle, Verdict, ensure};
use crate::coverage::Situation;
use crate::env::Env;
use crate::provider::{last_word, user_texts};

/// A Stop that is not answered yet, with what was under way when it came.
pub struct Stopping {
    messages: Vec<InputId>,
    commands: Vec<ExecutionId>,
}

impl Oracle {
    /// The host passes `call` on, while these Stops wait for their answers.
    pub fn called(&mut self, call: &ProviderCall, stops: &[Stopping], env: &mut Env) -> Verdict {
        match call {
            ProviderCall::Interrupt(_) => return self.ends_turn(),
            ProviderCall::Decide(request, decision) => {
                return self.decided(None, (request, decision), !stops.is_empty(), env);
            }
            ProviderCall::Start(message) => {
                self.check_handover(&message.input_id)?;
                self.opener = Some(message.input_id.clone());
            }
            ProviderCall::Steer(turn, message) => {
                let later = &message.input_id;
                self.check_handover(later)?;
                self.opener = None;
                for (earlier, _) in self.ledger.all_in(State::Sent) {
                    if self.steered.get(earlier) == Some(turn) {
                        self.raced.insert((earlier.clone(), later.clone()));
                    }
                }
                self.steered.insert(later.clone(), turn.clone());
            }
            ProviderCall::Respond(conversation) => {
                conversation.sending.iter().try_for_each(|input| self.check_handover(input))?;
                self.check_context(conversation, env)?;
                self.check_unfinished(conversation, env)?;
                let is_first = self.ledger.live_turn.is_none();
                let has_steers = !is_first && !conversation.sending.is_empty();
                env.count_if(has_steers, Situation::ContextWithSteers);
                self.opener = conversation.sending.first().filter(|_| is_first).cloned();
            }
            ProviderCall::Compact(Some(conversation)) => self.check_context(conversation, env)?,
            ProviderCall::Compact(None) => {}
        }
        self.may_interrupt = false;
        ensure(stops.is_empty(), Invariant::Stop, || "work begins before a Stop is over".to_owned())
    }

    /// The host interrupts or kills. Whatever was handed over since it was asked to is a later turn.
    pub fn ends_turn(&self) -> Verdict {
        ensure(self.may_interrupt, Invariant::Stop, || {
            "a turn is ended that no Stop was meant for".to_owned()
        })
    }

    /// Whether `turn` is the live one or, without one, the one that a sent message will open.
    pub fn is_current(&self, turn: &TurnId) -> bool {
        match &self.ledger.live_turn {
            Some(live) => live == turn,
            None => self.held_by().is_some_and(|opener| opener.as_str() == turn.as_str()),
        }
    }

    /// A Stop came that is meant for whatever runs now.
    pub fn stop_came(&mut self, names_a_turn: bool, env: &mut Env) -> Stopping {
        let is_opening = self.ledger.live_turn.is_none() && self.held_by().is_some();
        env.count_if(is_opening, Situation::StopBeforeOpening);
        self.may_interrupt = true;
        let underway = self.ledger.all_in(State::Queued).chain(self.ledger.all_in(State::Sent));
        let messages = underway.map(|(input, _)| input.clone()).collect();
        Stopping { messages, commands: self.commands_to_stop(names_a_turn) }
    }

    /// The host shuts down, which ends the turn too.
    pub fn shutdown_came(&mut self) {
        (self.may_interrupt, self.is_leaving) = (true, true);
        self.watched(false);
    }

    /// These Stops are answered: no turn is live, and what they withdrew is never handed over.
    pub fn stops_answered(
        &mut self,
        stops: impl IntoIterator<Item = Stopping>,
        env: &mut Env,
    ) -> Verdict {
        for stop in stops {
            stop.commands.iter().try_for_each(|id| self.check_stopped(id, env))?;
            self.stopped.extend(stop.messages);
        }
        self.may_interrupt = false;
        ensure(self.ledger.live_turn.is_none(), Invariant::Stop, || {
            "a Stop is answered while its turn is live".to_owned()
        })
    }

    fn held_by(&self) -> Option<&InputId> {
        self.opener.as_ref().filter(|opener| self.ledger.state(opener) == Some(State::Sent))
    }

    fn check_handover(&self, input: &InputId) -> Verdict {
        let is_safe = self.ledger.messages.get(input).is_some_and(|message| {
            message.state == State::Sent && message.changed_in <= self.synced
        });
        ensure(is_safe, Invariant::SyncBeforeSend, || {
            format!("{input} is sent before its handover is synced")
        })?;
        if let Some(opener) = self.held_by().filter(|opener| *opener != input) {
            let detail = format!("{input} is sent while {opener}, which opens a turn, is unproven");
            return Err(Invariant::OpeningHold.broken(detail));
        }
        ensure(!self.stopped.contains(input), Invariant::Stop, || {
            format!("{input} is sent after a Stop that should have withdrawn it")
        })
    }

    /// A context is exactly the accepted messages, in order, and then those being sent.
    fn check_context(&self, conversation: &Conversation, env: &mut Env) -> Verdict {
        env.count_if(conversation.summary.is_some(), Situation::ContextWithSummary);
        let mut expected: Vec<_> = self.ledger.all_in(State::Accepted).map(|(_, it)| it).collect();
        expected.sort_by_key(|message| message.changed_in);
        expected.extend(conversation.sending.iter().filter_map(|id| self.ledger.messages.get(id)));
        let expected: Vec<&str> = expected.iter().map(|message| last_word(&message.text)).collect();
        let found = user_texts(conversation);
        ensure(found == expected, Invariant::Context, || {
            format!("the context has {found:?}, not {expected:?}")
        })?;
        self.check_calls_in(conversation, env)
    }
}
