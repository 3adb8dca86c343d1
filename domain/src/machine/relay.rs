//! What a side agent's effects come to in its session. Its rows and deltas come to nothing.

use super::commands::Caller;
use super::side::Side;
use super::{Audience, Effect, Machine, Observation};
use crate::client::{Approval, EventKind, TurnStatus};
use crate::command::{End, Finished, Starter};
use crate::ids::{ApprovalId, ExecutionId};

impl Machine {
    pub(super) fn relay_sides(&mut self) {
        for place in 0..self.sides.len() {
            // Relaying an effect can answer it, which gives the side agent more.
            while let Some(side) = self.sides.get_mut(place) {
                let effects = side.machine.take_effects();
                if effects.is_empty() && !self.wind_down(place) {
                    break;
                }
                effects.into_iter().for_each(|effect| self.relay(place, effect));
            }
        }
        self.sides.retain(|side| !side.machine.is_at_rest());
    }

    /// Takes a side agent that has no more work one step toward its end, if there is one to take.
    fn wind_down(&mut self, place: usize) -> bool {
        let Some(side) = self.sides.get_mut(place).filter(|side| !side.machine.has_work()) else {
            return false;
        };
        if side.has_reported {
            let is_spent = side.machine.audience == Audience::Parent && !side.runs_a_server();
            if is_spent {
                side.machine.shut_down();
            }
            return is_spent;
        }
        side.has_reported = true;
        let (mut result, duration) = (side.result(), self.now.moment.since(side.since));
        if self.audience == Audience::Leaving && result.status == Some(TurnStatus::Interrupted) {
            result.failure = Some(self.closed_failure());
        }
        self.end_task(result, duration);
        true
    }

    fn relay(&mut self, place: usize, effect: Effect) {
        let approval_id = ApprovalId::numbered(self.next_seq());
        let Some(side) = self.sides.get_mut(place) else { return };
        match effect {
            Effect::Provider(order) => {
                self.effects.push(Effect::TaskProvider(side.id.clone(), order));
            }
            Effect::Observe(own, observation) => self.relay_observation(place, own, observation),
            Effect::Log(log) => side.last_turn = Some(log),
            Effect::Publish(event) => match event.kind {
                EventKind::ApprovalRequest(asked) if side.awaits(&asked) => {
                    side.asks.insert(approval_id.clone(), asked.approval_id.clone());
                    let task_id = Some(side.id.clone());
                    self.ask(Approval { approval_id, row_id: None, task_id, ..asked });
                }
                EventKind::ApprovalSettled { approval, .. } => {
                    let closed =
                        side.asks.extract_if(.., |_, own| *own == approval.approval_id).next();
                    if let Some((id, _)) = closed {
                        self.close_approval(id);
                    }
                }
                _ => {}
            },
            // The session runs a side agent's commands itself, and stores only its result.
            Effect::Store(_)
            | Effect::Sync
            | Effect::Stopped(_)
            | Effect::TaskProvider(..)
            | Effect::Execute { .. }
            | Effect::EndCommand(_) => {}
        }
    }

    fn relay_observation(&mut self, place: usize, own: ExecutionId, observation: Observation) {
        let Some(side) = self.sides.get_mut(place) else { return };
        let id = match &observation {
            Observation::Began(launch) => {
                let caller = Caller::Task(side.id.clone());
                let id = self.record_command_start(launch, Starter::Provider, caller);
                if let Some(side) = self.sides.get_mut(place) {
                    side.commands.insert(own, id.clone());
                }
                Some(id)
            }
            Observation::Output(_) => side.commands.get(&own).cloned(),
            Observation::Exited { .. } | Observation::Lost => {
                side.machine.command_ended(&own, Finished::bare(End::Exited));
                side.commands.remove(&own)
            }
        };
        self.effects.extend(id.map(|id| Effect::Observe(id, observation)));
    }
}

impl Side {
    fn awaits(&self, approval: &Approval) -> bool {
        self.machine.state.approvals.pending.contains(approval)
    }
}
