//! What is known of the running commands beyond the journal.

use std::collections::{BTreeMap, BTreeSet};

use crate::ids::ExecutionId;
use crate::provider::Handle;

#[derive(Debug, Default)]
pub struct CommandTracker {
    /// Told to end, and not yet over. A Stop waits for these.
    ending: BTreeSet<ExecutionId>,
    /// The provider's own commands, which may outlast their turn.
    observed: BTreeMap<Handle, ExecutionId>,
}

impl CommandTracker {
    pub fn has_ending(&self) -> bool {
        !self.ending.is_empty()
    }

    /// Whether the command has yet to be told to end.
    pub fn begin_ending(&mut self, id: &ExecutionId) -> bool {
        self.ending.insert(id.clone())
    }

    pub fn on_ended(&mut self, id: &ExecutionId) {
        self.ending.remove(id);
    }

    pub fn observe(&mut self, item: Handle, id: ExecutionId) {
        self.observed.insert(item, id);
    }

    pub fn observed(&self, item: &Handle) -> Option<&ExecutionId> {
        self.observed.get(item)
    }

    pub fn stop_observing(&mut self, item: &Handle) -> Option<ExecutionId> {
        self.observed.remove(item)
    }

    pub fn stop_observing_all(&mut self) -> impl Iterator<Item = ExecutionId> + use<> {
        std::mem::take(&mut self.observed).into_values()
    }

    pub fn ids(&self) -> impl Iterator<Item = &ExecutionId> {
        self.ending.iter().chain(self.observed.values())
    }
}
