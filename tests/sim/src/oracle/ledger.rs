//! The oracle's own reading of the journal, which shares no code with the fold under test.

use std::collections::{BTreeMap, BTreeSet};

use turnkeep_domain::client::{
    Approval, Choice, Decision, Delivery, Mode, RowStatus, RunningCommand, Settlement,
};
use turnkeep_domain::command::Starter;
use turnkeep_domain::ids::{ApprovalId, ExecutionId, InputId, RowId, TaskId, TurnId};
use turnkeep_domain::journal::{Entry, Record};

use super::{Invariant, Verdict, ensure};

/// What the stored records say.
#[derive(Default)]
pub struct Ledger {
    /// Every message.
    pub messages: BTreeMap<InputId, Message>,
    /// The turn that has started and not ended.
    pub live_turn: Option<TurnId>,
    /// The number of the record that last ended a turn.
    pub turn_ended_in: u64,
    /// The turns that have an accepted message.
    pub opened: BTreeSet<TurnId>,
    /// How often the live turn was continued since a reply or a call last finished.
    pub continuations: u32,
    /// The number of the last record.
    pub length: u64,
    /// Every approval. Its summary is the name of the call that it is for.
    pub asked: BTreeMap<ApprovalId, Approval>,
    /// The answer to each approval, and the number of its record.
    pub settled: BTreeMap<ApprovalId, (Settlement, u64)>,
    /// The commands that are allowed for the rest of the session.
    pub granted: BTreeSet<String>,
    /// Every tool call of the session's own provider.
    pub calls: BTreeMap<RowId, Call>,
    /// The first row that the latest summary does not stand for.
    pub summarized_before: Option<RowId>,
    /// Every command.
    pub commands: BTreeMap<ExecutionId, Command>,
    /// Every side agent's task.
    pub tasks: BTreeMap<TaskId, Task>,
}

/// A stored tool call.
pub struct Call {
    /// Its name, which no other call in the run has.
    pub name: String,
    /// The result that its provider gave.
    pub result: Option<String>,
    /// The number of the record that last said that it starts.
    pub started_in: Option<u64>,
}

/// A stored command.
pub struct Command {
    /// What it is. No other command in the run has its text.
    pub run: RunningCommand,
    /// On whose word it runs.
    pub by: Starter,
    /// The turn that was live when it began.
    pub turn: Option<TurnId>,
    /// The number of the record that began it.
    pub started_in: u64,
    /// Whether its end is stored.
    pub is_over: bool,
}

/// A stored task.
pub struct Task {
    /// What was asked, which no other task in the run has.
    pub prompt: String,
    /// The number of the record that began it.
    pub started_in: u64,
    /// The number of the record with its result.
    pub ended_in: Option<u64>,
}

/// A stored message.
pub struct Message {
    /// Its mode.
    pub mode: Mode,
    /// Its text.
    pub text: String,
    /// Whether the host wrote it to take the live turn up again, ahead of the queue.
    pub resumes: bool,
    /// Its state.
    pub state: State,
    /// The number of the record that queued it, which is also its place in the order.
    pub queued_in: u64,
    /// The number of the record that gave it its state.
    pub changed_in: u64,
}

/// A [`Delivery`] without its details.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Queued,
    Sent,
    Accepted,
    Rejected,
    Unknown,
}

impl Ledger {
    /// Reads one more record, and refuses a change of state that the rules do not have.
    pub fn read(&mut self, record: &Record) -> Verdict {
        use State::{Accepted, Queued, Rejected, Sent, Unknown};
        let seq = record.stamp.seq;
        self.length = seq;
        match &record.entry {
            Entry::Queued { input, mode, content, continues, .. } => {
                let (mode, text) = (*mode, content.text().into_owned());
                let resumes = continues.is_some() && *continues == self.live_turn;
                let new =
                    Message { mode, text, resumes, state: Queued, queued_in: seq, changed_in: seq };
                let is_new = self.messages.insert(input.clone(), new).is_none();
                ensure(is_new, Invariant::NeverTwice, || format!("{input} is stored twice"))?;
            }
            Entry::Waiting { input, .. } => self.change(input, &[Queued, Sent], Queued, seq)?,
            Entry::Sent { input, .. } => self.change(input, &[Queued], Sent, seq)?,
            Entry::Accepted { input, turn } => {
                self.opened.insert(turn.clone());
                self.change(input, &[Sent, Unknown], Accepted, seq)?;
            }
            Entry::Rejected { input, .. } => self.change(input, &[Queued, Sent], Rejected, seq)?,
            Entry::Unknown { input, .. } => self.change(input, &[Sent], Unknown, seq)?,
            Entry::TurnStarted { turn, .. } => {
                (self.live_turn, self.continuations) = (Some(turn.clone()), 0)
            }
            Entry::Continued { .. } => self.continuations += 1,
            Entry::TurnEnded(_) => (self.live_turn, self.turn_ended_in) = (None, seq),
            Entry::Asked(asked) => {
                self.asked.insert(asked.approval_id.clone(), Approval::clone(asked));
            }
            Entry::Settled { approval, answer } => {
                let is_new = self.settled.insert(approval.clone(), (answer.clone(), seq)).is_none();
                ensure(is_new, Invariant::Approval, || format!("{approval} is settled twice"))?;
                if answer.decision == Decision::Choice(Choice::Session) {
                    self.granted.extend(self.asked.get(approval).map(|it| it.detail.clone()));
                }
            }
            Entry::Row { text, tool: Some(_), .. } => {
                self.calls.insert(
                    RowId::of_record(seq),
                    Call { name: text.clone(), result: None, started_in: None },
                );
            }
            Entry::CallStarted { row, .. } => {
                self.calls.entry(*row).and_modify(|call| call.started_in = Some(seq));
            }
            Entry::RowEnded { row, text, status } => {
                self.continuations *= u32::from(*status == RowStatus::Interrupted);
                self.calls.entry(*row).and_modify(|call| call.result = text.clone());
            }
            Entry::Summarized { keep_from, .. } => self.summarized_before = Some(*keep_from),
            Entry::CommandStarted { command, by } => self.start_command(command, by, seq)?,
            Entry::CommandEnded { execution, .. } => self.end_command(execution)?,
            Entry::TaskStarted { task, request } => self.start_task(task, &request.prompt, seq)?,
            Entry::TaskEnded(result) => self.end_task(&result.task_id, seq)?,
            _ => {}
        }
        Ok(())
    }

    /// The state of `input`, if it is stored.
    pub fn state(&self, input: &InputId) -> Option<State> {
        self.messages.get(input).map(|message| message.state)
    }

    /// The messages that are in `state`.
    pub fn all_in(&self, state: State) -> impl Iterator<Item = (&InputId, &Message)> {
        self.messages.iter().filter(move |(_, message)| message.state == state)
    }

    /// Whether `task` has begun, and has no result yet.
    pub fn is_running(&self, task: &TaskId) -> bool {
        self.tasks.get(task).is_some_and(|task| task.ended_in.is_none())
    }

    /// The commands that have begun and not ended.
    pub fn running_commands(&self) -> impl Iterator<Item = (&ExecutionId, &Command)> {
        self.commands.iter().filter(|(_, command)| !command.is_over)
    }

    fn start_command(&mut self, run: &RunningCommand, by: &Starter, started_in: u64) -> Verdict {
        let is_new = self.commands.values().all(|known| known.run.command != run.command);
        let (by, turn) = (by.clone(), self.live_turn.clone());
        let command = Command { run: run.clone(), by, turn, started_in, is_over: false };
        self.commands.insert(run.execution_id.clone(), command);
        ensure(is_new, Invariant::Command, || format!("{} is started twice", run.command))
    }

    fn end_command(&mut self, id: &ExecutionId) -> Verdict {
        let running = self.commands.get_mut(id).filter(|command| !command.is_over);
        let not_running = || Invariant::Command.broken(format!("{id} ends, but is not running"));
        running.ok_or_else(not_running)?.is_over = true;
        Ok(())
    }

    fn start_task(&mut self, id: &TaskId, prompt: &str, started_in: u64) -> Verdict {
        let is_new = self.tasks.values().all(|known| known.prompt != prompt);
        let task = Task { prompt: prompt.to_owned(), started_in, ended_in: None };
        self.tasks.insert(id.clone(), task);
        ensure(is_new, Invariant::SideAgent, || format!("{prompt} is started twice"))
    }

    fn end_task(&mut self, id: &TaskId, seq: u64) -> Verdict {
        let running = self.tasks.get_mut(id).filter(|task| task.ended_in.is_none());
        let not_running = || Invariant::SideAgent.broken(format!("{id} ends, but is not running"));
        running.ok_or_else(not_running)?.ended_in = Some(seq);
        Ok(())
    }

    fn change(&mut self, input: &InputId, from: &[State], to: State, seq: u64) -> Verdict {
        let Some(message) = self.messages.get_mut(input) else {
            return Err(Invariant::NothingLost.broken(format!("{input} was never queued")));
        };
        let was = message.state;
        (message.state, message.changed_in) = (to, seq);
        ensure(from.contains(&was), Invariant::FinalIsFinal, || {
            format!("{input} goes from {was:?} to {to:?}")
        })
    }
}

impl From<&Delivery> for State {
    fn from(delivery: &Delivery) -> Self {
        match delivery {
            Delivery::Queued { .. } => Self::Queued,
            Delivery::Sent => Self::Sent,
            Delivery::Accepted { .. } => Self::Accepted,
            Delivery::Rejected { .. } => Self::Rejected,
            Delivery::Unknown { .. } => Self::Unknown,
        }
    }
}
