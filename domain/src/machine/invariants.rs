//! What is true of the machine between any two inputs, whatever a provider or a client does.

use super::Machine;
use super::parts::{Phase, Purpose, Stop};

impl Machine {
    /// Panics if the machine contradicts itself or its journal. Debug builds and the simulation
    /// run this after each input, so that a mistake shows where it is made.
    pub fn check_invariants(&self) {
        self.check_messages();
        self.check_turn();
        self.check_approvals();
        self.check_commands_and_tasks();
    }

    fn check_messages(&self) {
        let sent = || self.state.submissions.sent();
        assert!(
            sent().count() == self.in_flight.iter().count()
                && sent().all(|sent| self.in_flight.iter().any(|it| it.input == sent.id)),
            "the messages in flight are those that the journal has as sent"
        );
        let openers = self.in_flight.iter().filter(|it| it.purpose == Purpose::Open).count();
        assert!(openers <= 1, "one message at a time opens a turn");
    }

    fn check_turn(&self) {
        let transcript = &self.state.transcript;
        let is_killing = self.stop.as_ref().is_some_and(Stop::is_killing);
        match self.phase {
            Phase::Idle => assert!(transcript.live.is_none(), "an idle session has no live turn"),
            Phase::Paused => assert!(transcript.live.is_some(), "a pause has its turn"),
            Phase::CompactionDue { .. } => {
                assert!(transcript.is_compacting(), "a compaction that is due has its turn");
            }
            Phase::CompactionOpening { .. } | Phase::Opening | Phase::Running(_) => {
                assert!(self.link.is_up() || is_killing, "a turn has a provider");
            }
        }
        assert!(
            transcript.streaming.is_empty() || transcript.live.is_some(),
            "only a live turn has rows that stream"
        );
        assert!(!is_killing || self.link.is_ending(), "a Stop that kills waits for that end");
        assert!(
            self.stop.is_none() || self.phase != Phase::Idle || self.commands.has_ending(),
            "a Stop has something to wait for"
        );
    }

    fn check_approvals(&self) {
        for approval in &self.state.approvals.pending {
            let id = &approval.approval_id;
            let is_awaited = match &approval.task_id {
                None if self.phase == Phase::Paused => approval.waits,
                None => self.progress.awaited_approvals().any(|awaited| awaited == id),
                Some(task) => self.side_agent(task).is_some_and(|agent| agent.awaits(id)),
            };
            assert!(is_awaited, "somebody waits for the answer to each pending approval");
        }
        assert!(
            self.progress.awaited_approvals().all(|id| self.state.approvals.get(id).is_some()),
            "a provider waits only for approvals that can still be answered"
        );
    }

    fn check_commands_and_tasks(&self) {
        assert!(
            self.commands.ids().all(|id| self.state.commands.get(id).is_some()),
            "a command that is tracked is running"
        );
        let unreported = self.side_agents.iter().filter(|agent| !agent.has_reported());
        assert!(
            unreported.map(|agent| agent.id()).eq(self.state.tasks.running().map(|it| &it.task_id)),
            "each running task has its side agent"
        );
    }
}
