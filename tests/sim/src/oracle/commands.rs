//! Checks of commands: each is synced before it runs, runs once, and is stored as it ended.

use std::collections::{BTreeMap, BTreeSet};

use turnkeep_domain::command::{End, Starter};
use turnkeep_domain::ids::ExecutionId;
use turnkeep_domain::journal::Entry;

use super::ledger::Command;
use super::{Invariant, Oracle, Verdict, ensure};
use crate::coverage::Situation;
use crate::env::Env;

/// What is known of commands beyond the journal.
#[derive(Default)]
pub struct Commands {
    /// Those of the session's present owner. Any other has ended with its host.
    pub lives: BTreeMap<ExecutionId, Life>,
    ever_run: BTreeSet<ExecutionId>,
    killed: BTreeSet<ExecutionId>,
}

/// How far a command has really come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Running,
    ToldToEnd,
    Over(End),
}

impl Oracle {
    /// The host starts a command, or starts to record a provider's.
    pub fn command_began(&mut self, id: &ExecutionId) -> Verdict {
        let is_safe = self.ledger.commands.get(id).is_some_and(|it| it.started_in <= self.synced);
        ensure(is_safe, Invariant::Command, || format!("{id} runs before it is synced"))?;
        self.commands.lives.insert(id.clone(), Life::Running);
        ensure(self.commands.ever_run.insert(id.clone()), Invariant::Command, || {
            format!("{id} runs a second time")
        })
    }

    /// A client asks for a command's end.
    pub fn kill_came(&mut self, id: ExecutionId) {
        // Only its side agent's end can end a command that a side agent's provider runs.
        let command = self.ledger.commands.get(&id).filter(|it| it.by == Starter::Provider);
        if let Some(task) = command.filter(|it| !it.is_over).and_then(|it| it.run.task_id.clone()) {
            self.cancel_came(task);
        }
        self.commands.killed.insert(id);
    }

    /// The host tells a command to end. Only a client or a shutdown ends one in the background.
    pub fn command_told_to_end(&mut self, id: &ExecutionId, env: &mut Env) -> Verdict {
        if let Some(life @ Life::Running) = self.commands.lives.get_mut(id) {
            *life = Life::ToldToEnd;
        }
        let is_killed = self.commands.killed.contains(id);
        env.count_if(is_killed, Situation::CommandKilled);
        let is_foreground = self.ledger.commands.get(id).is_some_and(|it| !it.run.background);
        ensure(
            is_foreground || is_killed || self.is_leaving || self.cuts.is_draining,
            Invariant::Command,
            || format!("{id} runs in the background, and is ended unasked"),
        )
    }

    /// A command is really over.
    pub fn command_over(&mut self, id: ExecutionId, end: End) {
        self.commands.lives.insert(id, Life::Over(end));
    }

    pub(super) fn check_command_entry(&self, entry: &Entry, env: &mut Env) -> Verdict {
        match entry {
            Entry::CommandStarted { command, by } => {
                env.count_if(command.task_id.is_some(), Situation::TaskCommand);
                env.count(match by {
                    Starter::Client { .. } => Situation::ClientCommand,
                    Starter::Model => Situation::ModelCommand,
                    Starter::Provider => Situation::ProviderCommand,
                });
                Ok(())
            }
            Entry::CommandEnded { execution, finished, answers } => {
                env.count_if(answers.is_some(), Situation::StoppedCallAnswered);
                let life = self.commands.lives.get(execution).copied();
                env.count_if(life.is_none(), Situation::CommandLostWithHost);
                env.count_if(life == Some(Life::Over(End::Lost)), Situation::CommandLostWithAgent);
                let is_true = life.unwrap_or(Life::Over(End::Lost)) == Life::Over(finished.end);
                ensure(is_true, Invariant::Command, || {
                    format!(
                        "{execution} is stored as {:?}, which is not how it ended",
                        finished.end
                    )
                })
            }
            _ => Ok(()),
        }
    }

    /// What the journal has as running does run, and a call's command ends with its turn or task.
    pub(super) fn check_running_commands(&self) -> Verdict {
        self.ledger.running_commands().try_for_each(|(id, command)| {
            let is_wanted = match (&command.by, &command.run.task_id) {
                _ if command.run.background => true,
                (Starter::Model, Some(task)) => self.ledger.is_running(task),
                (Starter::Model, None) => command.turn == self.ledger.live_turn,
                _ => true,
            };
            let problem = match self.commands.lives.get(id) {
                None | Some(Life::Over(_)) => "is over, but stored as running",
                Some(Life::Running) if !is_wanted => "outlives the turn or task that ran it",
                Some(Life::Running | Life::ToldToEnd) => return Ok(()),
            };
            Err(Invariant::Command.broken(format!("{id} {problem}")))
        })
    }

    /// The session's foreground commands. A Stop that names a turn spares a client's.
    pub(super) fn commands_to_stop(&self, names_a_turn: bool) -> Vec<ExecutionId> {
        let is_meant = |Command { run, by, .. }: &Command| {
            !run.background && run.task_id.is_none() && (*by == Starter::Model || !names_a_turn)
        };
        let meant = self.ledger.running_commands().filter(|(_, command)| is_meant(command));
        meant.map(|(id, _)| id.clone()).collect()
    }

    /// A Stop that was meant for this command is answered.
    pub(super) fn check_stopped(&self, id: &ExecutionId, env: &mut Env) -> Verdict {
        let life = self.commands.lives.get(id);
        env.count_if(life == Some(&Life::Over(End::Stopped)), Situation::CommandStopped);
        ensure(life != Some(&Life::Running), Invariant::Command, || format!("{id} outlives a Stop"))
    }
}
