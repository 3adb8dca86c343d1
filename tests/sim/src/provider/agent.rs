//! An agent that keeps its own conversation: Codex with each version's quirks, or a plain one.

use std::mem::replace;

use turnkeep_domain::client::{Choice, Decision, RowStatus};
use turnkeep_domain::failure::FailureReason;
use turnkeep_domain::ids::InputId;
use turnkeep_domain::limits;
use turnkeep_domain::machine::ProviderCall;
use turnkeep_domain::provider::{Answer, Handle, Outcome, Report, TextKind};

use super::wire::{Wire, error};
use super::{Mind, Reply};
use crate::config::Kind;
use crate::coverage::{Fault, Situation};

/// One process of an agent. Like Codex, it never notices that it has seen an id before.
pub struct Agent {
    kind: Kind,
    turn: Option<Turn>,
    names: u32,
}

struct Turn {
    handle: Handle,
    stage: Stage,
    due: u64,
    is_compaction: bool,
    /// Taken, but not yet in the conversation.
    opener: Option<InputId>,
    /// Likewise.
    steers: Vec<InputId>,
    steps_left: usize,
    streaming: Option<Handle>,
}

#[derive(PartialEq, Eq)]
enum Stage {
    Opening,
    Working,
    Asking(Handle),
    Interrupted,
}

impl Mind for Agent {
    fn hear(&mut self, call: ProviderCall, reply: Reply, wire: &mut Wire<'_>) {
        match call {
            ProviderCall::Start(message) => {
                let input = message.input_id;
                let answer = refusal(wire).unwrap_or_else(|| self.start(&input, wire));
                if arrives(&answer, reply, wire) {
                    wire.report(Report::Answered(input, answer));
                }
            }
            ProviderCall::Steer(turn, message) => {
                let input = message.input_id;
                let answer = refusal(wire).unwrap_or_else(|| self.steer(&turn, &input, wire));
                if !arrives(&answer, reply, wire) {
                    return;
                }
                let report = Report::Answered(input, answer);
                match wire.env.strikes(Fault::LateAnswer) {
                    true => wire.delayed.push((wire.env.within(2000), report)),
                    false => wire.report(report),
                }
            }
            ProviderCall::Compact(_) => self.compact(wire),
            ProviderCall::Interrupt(turn) => self.interrupt(turn, wire),
            ProviderCall::Decide(request, decision) => self.resume(request, &decision, wire),
            ProviderCall::Respond(_) => {}
        }
    }

    fn work(&mut self, wire: &mut Wire<'_>) {
        let Some(mut turn) = self.turn.take() else { return };
        turn.due = wire.soon();
        let outcome = match turn.stage {
            Stage::Opening if wire.env.strikes(Fault::FailureBeforeOpening) => {
                return wire.report(Report::FailedBeforeOpening(error(FailureReason::Auth)));
            }
            Stage::Opening => {
                wire.report(Report::Opened(turn.handle.clone()));
                turn.stage = Stage::Working;
                None
            }
            Stage::Interrupted => Some(self.yield_to_interrupt(&mut turn, wire)),
            _ if wire.env.strikes(Fault::FailedTurn) => Some(self.fail(&mut turn, wire)),
            _ => self.advance(&mut turn, wire),
        };
        match outcome {
            Some(outcome) => end(turn, outcome, wire),
            None => self.turn = Some(turn),
        }
    }

    fn due(&self) -> Option<u64> {
        let turn = self.turn.as_ref()?;
        (!matches!(turn.stage, Stage::Asking(_))).then_some(turn.due)
    }

    fn has_turn(&self) -> bool {
        self.turn.is_some()
    }
}

impl Agent {
    /// An idle agent.
    pub fn new(kind: Kind) -> Self {
        Self { kind, turn: None, names: 0 }
    }

    fn start(&mut self, input: &InputId, wire: &mut Wire<'_>) -> Answer {
        match &mut self.turn {
            None => self.begin(Some(input.clone()), wire),
            Some(turn) if turn.is_compaction && self.kind == Kind::Codex147 => {
                wire.env.count(Situation::DroppedDuringCompaction);
            }
            Some(turn) if turn.is_compaction || self.kind == Kind::Plain => {
                wire.env.count_if(turn.is_compaction, Situation::RefusedDuringCompaction);
                return busy();
            }
            Some(turn) => {
                wire.env.count(Situation::StartActedAsSteer);
                turn.steers.push(input.clone());
            }
        }
        Answer::Taken
    }

    fn steer(&mut self, meant: &Handle, input: &InputId, wire: &mut Wire<'_>) -> Answer {
        let (situation, answer) = match self.open_turn(meant) {
            None => (Situation::SteerMissedItsTurn, busy()),
            Some(turn) if turn.is_compaction => (Situation::RefusedDuringCompaction, busy()),
            Some(turn) => {
                turn.steers.push(input.clone());
                (Situation::SteerTaken, Answer::Taken)
            }
        };
        wire.env.count(situation);
        answer
    }

    /// Codex does not refuse this while a turn runs: it ends that turn.
    fn compact(&mut self, wire: &mut Wire<'_>) {
        if let Some(mut turn) = self.turn.take() {
            wire.env.count(Situation::CompactionEndedATurn);
            if turn.stage == Stage::Opening {
                wire.report(Report::Opened(turn.handle.clone()));
            }
            let outcome = self.yield_to_interrupt(&mut turn, wire);
            end(turn, outcome, wire);
        }
        self.begin(None, wire);
    }

    fn interrupt(&mut self, meant: Handle, wire: &mut Wire<'_>) {
        let answers_late_ones = !matches!(self.kind, Kind::Codex157 | Kind::Codex147);
        match self.open_turn(&meant) {
            None => {
                wire.env.count(Situation::InterruptAfterTheEnd);
                if answers_late_ones || wire.env.one_in(2) {
                    wire.report(Report::InterruptFailed(meant));
                }
            }
            Some(_) if wire.env.strikes(Fault::HungInterrupt) => {}
            Some(_) if wire.env.strikes(Fault::FailedInterrupt) => {
                wire.report(Report::InterruptFailed(meant));
            }
            Some(turn) => {
                turn.due = wire.soon();
                if let Stage::Asking(request) = replace(&mut turn.stage, Stage::Interrupted)
                    && wire.env.one_in(2)
                {
                    wire.env.count(Situation::ApprovalWithdrawn);
                    wire.report(Report::AskWithdrawn(request));
                }
            }
        }
    }

    fn resume(&mut self, call: Handle, decision: &Decision, wire: &mut Wire<'_>) {
        let asking = Stage::Asking(call.clone());
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.stage == asking) else { return };
        (turn.stage, turn.due) = (Stage::Working, wire.soon());
        if *decision == Decision::Choice(Choice::Deny) {
            return wire.end_call(call, RowStatus::Error);
        }
        wire.run_call(&call);
        if self.kind.is_codex() {
            // Codex tells of its own commands, which may outlast their turn.
            wire.report(Report::CommandBegan(call.clone(), call.as_str().to_owned(), None));
            let ends_at = wire.env.within_unless(wire.env.config.provider_pace, Fault::SlowCommand);
            wire.delayed.push((ends_at, Report::CommandExited(call.clone(), Some(0), None)));
        }
        wire.end_call(call, RowStatus::Complete);
    }

    /// A turn that has not opened refuses interrupts and steers, and then runs.
    fn open_turn(&mut self, handle: &Handle) -> Option<&mut Turn> {
        self.turn.as_mut().filter(|turn| turn.handle == *handle && turn.stage != Stage::Opening)
    }

    fn begin(&mut self, opener: Option<InputId>, wire: &mut Wire<'_>) {
        let mut due = wire.env.within_unless(wire.env.config.provider_pace, Fault::SlowOpening);
        if opener.is_none() && wire.env.strikes(Fault::StuckCompaction) {
            due += limits::COMPACTION_OPEN_WAIT.as_millis() as u64;
        }
        self.turn = Some(Turn {
            handle: self.name("t"),
            stage: Stage::Opening,
            due,
            is_compaction: opener.is_none(),
            opener,
            steers: Vec::new(),
            steps_left: wire.env.up_to(4),
            streaming: None,
        });
    }

    fn advance(&mut self, turn: &mut Turn, wire: &mut Wire<'_>) -> Option<Outcome> {
        if turn.is_compaction {
            wire.report(Report::Compacted(None));
            return Some(Outcome::Completed);
        }
        if let Some(opener) = turn.opener.take() {
            if self.kind == Kind::Plain {
                // With no echo, a message counts as delivered with the first output or a good end.
                wire.enter(&opener);
                wire.env.count(Situation::AcceptedWithoutEcho);
                return self.reply(turn, wire);
            }
            if wire.env.one_in(10) {
                wire.env.count(Situation::AutomaticCompaction);
                wire.report(Report::Compacted(None));
                turn.opener = Some(opener);
            } else {
                take_in([opener], wire);
            }
            return None;
        }
        if turn.steers.is_empty() || (turn.streaming.is_some() && self.kind != Kind::Codex177) {
            return self.reply(turn, wire);
        }
        if wire.env.strikes(Fault::LateEcho) {
            turn.steers.iter().for_each(|input| wire.enter(input));
            return Some(Outcome::Completed);
        }
        let steer = turn.steers.remove(0);
        if !wire.env.strikes(Fault::DroppedSteer) {
            take_in([steer], wire);
            // The item that a steer cuts is never completed.
            (turn.streaming, turn.steps_left) = (None, turn.steps_left.max(1));
        }
        None
    }

    fn reply(&mut self, turn: &mut Turn, wire: &mut Wire<'_>) -> Option<Outcome> {
        let Some(steps_left) = turn.steps_left.checked_sub(1) else {
            let Some(item) = turn.streaming.take() else { return Some(Outcome::Completed) };
            wire.report(Report::Text(item, TextKind::Reply, wire.word().repeat(2)));
            return None;
        };
        turn.steps_left = steps_left;
        if wire.env.one_in(5) {
            let call = Handle::new(format!("call{}", wire.env.serial_number()));
            wire.make_call(&call, None);
            wire.ask(&call);
            turn.stage = Stage::Asking(call);
        } else {
            wire.speak(turn.streaming.get_or_insert_with(|| self.name("item")).clone());
        }
        None
    }

    /// Steers are dropped without a word. Only the newest Codex is sure to keep the opener.
    fn yield_to_interrupt(&self, turn: &mut Turn, wire: &mut Wire<'_>) -> Outcome {
        if self.kind == Kind::Codex177 || (self.kind.is_codex() && wire.env.one_in(2)) {
            take_in(turn.opener.take(), wire);
        }
        wire.env.count_if(turn.opener.is_some(), Situation::OpenerLostToInterrupt);
        wire.env.count_if(!turn.steers.is_empty(), Situation::SteerDroppedByInterrupt);
        turn.steers.clear();
        Outcome::Interrupted
    }

    /// Codex echoes and keeps what it had taken, but 0.147 can lose the opener.
    fn fail(&self, turn: &mut Turn, wire: &mut Wire<'_>) -> Outcome {
        if self.kind.is_codex() {
            let keeps_opener = self.kind != Kind::Codex147 || wire.env.one_in(2);
            let opener = turn.opener.take().filter(|_| keeps_opener);
            take_in(opener.into_iter().chain(turn.steers.drain(..)), wire);
        }
        Outcome::Failed(error(FailureReason::ServerError))
    }

    fn name(&mut self, prefix: &str) -> Handle {
        self.names += 1;
        Handle::new(format!("{prefix}{}", self.names))
    }
}

fn take_in(inputs: impl IntoIterator<Item = InputId>, wire: &mut Wire<'_>) {
    for input in inputs {
        wire.enter(&input);
        wire.report(Report::Echoed(input));
    }
}

/// Any steer still on the turn's list is in the conversation, and its echo is late.
fn end(turn: Turn, outcome: Outcome, wire: &mut Wire<'_>) {
    wire.report(Report::Ended(turn.handle, outcome));
    turn.steers.into_iter().for_each(|input| wire.report(Report::Echoed(input)));
}

fn refusal(wire: &mut Wire<'_>) -> Option<Answer> {
    if wire.env.strikes(Fault::Busy) {
        return Some(busy());
    }
    wire.env.strikes(Fault::Refused).then(|| Answer::Refused(error(FailureReason::BadRequest)))
}

fn arrives(answer: &Answer, reply: Reply, wire: &mut Wire<'_>) -> bool {
    let is_taken = matches!(answer, Answer::Taken);
    wire.env.count_if(is_taken && reply == Reply::Lost, Situation::LostSendTaken);
    reply == Reply::Arrives
}

fn busy() -> Answer {
    Answer::Busy(error(FailureReason::Overloaded))
}
