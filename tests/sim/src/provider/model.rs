//! A stateless model behind the agent loop: each request is reported as a turn.

use std::collections::VecDeque;
use std::time::Duration;

use turnkeep_domain::client::{Choice, Decision, RowStatus};
use turnkeep_domain::command::Launch;
use turnkeep_domain::conversation::{Content, Message, Role};
use turnkeep_domain::failure::FailureReason;
use turnkeep_domain::ids::{CallKey, InputId};
use turnkeep_domain::limits;
use turnkeep_domain::machine::ProviderCall;
use turnkeep_domain::notices::GO_ON;
use turnkeep_domain::provider::{CallTerms, Conversation, Handle, Outcome, Report};

use super::wire::{Wire, error};
use super::{Mind, Reply};
use crate::coverage::{Fault, Situation};

/// Longer than a Stop waits for anything else.
const MUST_FINISH_MS: u64 = 20_000;

/// The agent loop of one connection.
#[derive(Default)]
pub struct Model {
    request: Option<Request>,
    requests: u32,
}

struct Request {
    handle: Handle,
    stage: Stage,
    due: u64,
    reply: Plan,
    /// An interrupt waits for the running call.
    is_interrupted: bool,
}

/// What is left of a reply.
#[derive(Default)]
struct Plan {
    /// What the first fragment proves.
    sending: Vec<InputId>,
    summary: Option<Content>,
    fragments: usize,
    /// They run one at a time, the first first.
    calls: VecDeque<Handle>,
    /// Those of them that need no more approval.
    allowed: Vec<Handle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Replying,
    BetweenCalls,
    AwaitingDecision { runs_a_command: bool },
    AwaitingCommand,
    RunningCall,
}

/// The text of each client message in a context, in order. A summary lists those it stands for.
pub fn user_texts(conversation: &Conversation) -> Vec<String> {
    let mut texts = earlier_texts(conversation);
    texts.extend(conversation.current_turn.iter().filter_map(user_text));
    texts
}

impl Mind for Model {
    fn hear(&mut self, call: ProviderCall, _: Reply, wire: &mut Wire<'_>) {
        match call {
            ProviderCall::Respond(conversation) if !conversation.unfinished_calls.is_empty() => {
                let unfinished = || conversation.unfinished_calls.iter();
                let allowed = unfinished().filter(|it| it.has_started || it.allowed_by.is_some());
                let allowed = allowed.map(|call| call.item.clone()).collect();
                let calls = unfinished().map(|call| call.item.clone()).collect();
                self.begin(Plan { calls, allowed, ..Plan::default() }, wire);
                self.request.iter_mut().for_each(|request| request.announce_calls(wire));
            }
            ProviderCall::Respond(conversation) => {
                let summary = summarize(&conversation).filter(|_| wire.env.one_in(8));
                wire.env.count_if(summary.is_some(), Situation::AutomaticCompaction);
                let (fragments, calls) = (1 + wire.env.up_to(3), next_calls(&conversation, wire));
                let (sending, allowed) = (conversation.sending, Vec::new());
                self.begin(Plan { sending, summary, fragments, calls, allowed }, wire);
            }
            ProviderCall::Compact(conversation) => {
                let summary = conversation.as_ref().and_then(summarize);
                self.begin(Plan { summary, ..Plan::default() }, wire);
            }
            ProviderCall::Decide(call, decision) => {
                if let Some(request) = self.request_at(&call) {
                    request.on_decision(call, &decision, wire);
                }
            }
            ProviderCall::Interrupt(turn) => match &mut self.request {
                Some(request) if request.handle == turn && request.must_finish() => {
                    wire.env.count(Situation::CallOutlastedInterrupt);
                    request.is_interrupted = true;
                }
                Some(request) if request.handle == turn => self.end(Outcome::Interrupted, wire),
                _ => {}
            },
            _ => {}
        }
    }

    fn on_command_over(&mut self, call: &Handle, wire: &mut Wire<'_>) {
        if let Some(request) = self.request_at(call) {
            request.end_call(RowStatus::Complete, wire);
        }
    }

    fn work(&mut self, wire: &mut Wire<'_>) {
        let Some(request) = &mut self.request else { return };
        request.due = wire.soon();
        let outcome = match request.stage {
            Stage::Replying => request.go_on_replying(wire),
            Stage::BetweenCalls if request.is_interrupted => Some(Outcome::Interrupted),
            Stage::BetweenCalls => request.propose_next_call(wire),
            Stage::RunningCall => return request.end_call(RowStatus::Complete, wire),
            Stage::AwaitingDecision { .. } | Stage::AwaitingCommand => None,
        };
        if let Some(outcome) = outcome {
            self.end(outcome, wire);
        }
    }

    fn due(&self) -> Option<u64> {
        let Request { stage, due, .. } = self.request.as_ref()?;
        (!matches!(stage, Stage::AwaitingDecision { .. } | Stage::AwaitingCommand)).then_some(*due)
    }

    fn has_turn(&self) -> bool {
        self.request.is_some()
    }
}

impl Model {
    fn begin(&mut self, reply: Plan, wire: &mut Wire<'_>) {
        self.end(Outcome::Interrupted, wire);
        self.requests += 1;
        let handle = Handle::new(format!("t{}", self.requests));
        wire.report(Report::Opened(handle.clone()));
        let due = wire.env.within_unless(wire.env.config.provider_pace, Fault::SlowOpening);
        self.request =
            Some(Request { handle, stage: Stage::Replying, due, reply, is_interrupted: false });
    }

    fn end(&mut self, outcome: Outcome, wire: &mut Wire<'_>) {
        if let Some(request) = self.request.take() {
            wire.report(Report::Ended(request.handle, outcome));
        }
    }

    /// The request, if it has come to `call`. One that was stopped no longer listens.
    fn request_at(&mut self, call: &Handle) -> Option<&mut Request> {
        self.request.as_mut().filter(|request| request.reply.calls.front() == Some(call))
    }
}

impl Request {
    fn go_on_replying(&mut self, wire: &mut Wire<'_>) -> Option<Outcome> {
        if wire.env.strikes(Fault::FailedTurn) {
            return Some(Outcome::Failed(error(FailureReason::ServerError)));
        }
        for input in self.reply.sending.drain(..) {
            wire.enter(&input);
            wire.report(Report::Echoed(input));
        }
        if let Some(summary) = self.reply.summary.take() {
            wire.report(Report::Compacted(Some(summary)));
        }
        let item = Handle::new("reply");
        if self.reply.fragments > 0 {
            self.reply.fragments -= 1;
            wire.speak(item);
        } else if self.reply.calls.is_empty() {
            return Some(Outcome::Completed);
        } else {
            wire.report(Report::Replied(Some(item), None));
            self.announce_calls(wire);
        }
        None
    }

    fn announce_calls(&mut self, wire: &mut Wire<'_>) {
        self.reply.calls.iter().for_each(|call| wire.make_call(call, Some(terms_of(call))));
        self.stage = Stage::BetweenCalls;
    }

    fn must_finish(&self) -> bool {
        let running = self.reply.calls.front().filter(|_| self.stage == Stage::RunningCall);
        running.is_some_and(|call| !terms_of(call).finishes_within.is_zero())
    }

    fn propose_next_call(&mut self, wire: &mut Wire<'_>) -> Option<Outcome> {
        let Some(call) = self.reply.calls.front() else { return Some(Outcome::Continues) };
        let runs_a_command = kind_of(call) < 2;
        match kind_of(call) < 3 && !self.reply.allowed.contains(call) {
            true => wire.ask(call),
            false => wire.report(Report::AboutToRun(call.clone())),
        }
        self.stage = Stage::AwaitingDecision { runs_a_command };
        None
    }

    fn on_decision(&mut self, call: Handle, decision: &Decision, wire: &mut Wire<'_>) {
        let Stage::AwaitingDecision { runs_a_command } = self.stage else { return };
        if *decision != Decision::Choice(Choice::Once) {
            return self.end_call(RowStatus::Error, wire);
        }
        wire.run_call(&call);
        if runs_a_command {
            let timeout = (!wire.env.one_in(4)).then_some(limits::COMMAND_TIMEOUT);
            let command = call.as_str().to_owned();
            let launch = Launch { timeout, ..Launch::new(command, "/".into()) };
            wire.launches.push((call, launch), wire.env);
            self.stage = Stage::AwaitingCommand;
        } else {
            (self.stage, self.due) = (Stage::RunningCall, wire.soon());
            // So that a cut often meets a call which has started.
            if wire.env.one_in(2) {
                self.due = wire.env.within(MUST_FINISH_MS);
                wire.env.tool_ms += self.due - wire.env.now;
            }
        }
    }

    fn end_call(&mut self, status: RowStatus, wire: &mut Wire<'_>) {
        if let Some(call) = self.reply.calls.pop_front() {
            wire.end_call(call, status);
        }
        (self.stage, self.due) = (Stage::BetweenCalls, wire.soon());
    }
}

/// What the tool of `call` declares. Its key is its name.
pub fn terms_of(call: &Handle) -> CallTerms {
    let must_finish = matches!(kind_of(call), 2 | 4);
    CallTerms {
        key: call.as_str().parse().unwrap_or(CallKey::from_number(0)),
        is_repeatable: matches!(kind_of(call), 2 | 3),
        is_unmasked: false,
        finishes_within: Duration::from_millis(if must_finish { MUST_FINISH_MS } else { 0 }),
    }
}

/// A call's name picks its tool, so that every owner finds the same one. The first two run a
/// command, and the first three need approval.
fn kind_of(call: &Handle) -> usize {
    call.as_str().bytes().map(usize::from).sum::<usize>() % 6
}

/// A model knows its calls only from its context, so it makes one again if that leaves it out.
/// `m3.2` is the second call of the turn `m3`.
fn next_calls(conversation: &Conversation, wire: &mut Wire<'_>) -> VecDeque<Handle> {
    let turn = conversation.turn.as_ref().map(ToString::to_string).unwrap_or_default();
    let rounds = conversation.current_turn.iter().map(|it| it.calls.len());
    let rounds: Vec<usize> = rounds.filter(|calls| *calls > 0).collect();
    wire.env.count_if(rounds.len() == 2, Situation::ThirdRound);
    let (made, more) = (rounds.iter().sum::<usize>(), wire.env.one_of([0, 0, 0, 1, 2]));
    (made + 1..=made + more).map(|number| Handle::new(format!("{turn}.{number}"))).collect()
}

fn summarize(conversation: &Conversation) -> Option<Content> {
    (!conversation.earlier_turns.is_empty()).then(|| earlier_texts(conversation).join(" ").into())
}

fn earlier_texts(conversation: &Conversation) -> Vec<String> {
    let summary = conversation.summary.as_ref().map(Content::text).unwrap_or_default();
    let earlier = conversation.earlier_turns.iter().flatten().filter_map(user_text);
    summary.split_whitespace().map(str::to_owned).chain(earlier).collect()
}

/// The client's own text is one word, after whatever the host has put before it.
pub fn last_word(text: &str) -> &str {
    text.split_whitespace().next_back().unwrap_or_default()
}

fn user_text(message: &Message) -> Option<String> {
    let text = message.content.text();
    (message.role == Role::User && text != GO_ON).then(|| last_word(&text).to_owned())
}
