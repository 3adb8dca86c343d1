//! The journals of sessions that begin with a past: forks, imports, and those given a history.

mod fork;
mod history;
mod import;

use std::collections::BTreeSet;

pub use fork::{ForkReader, ForkSettings};

use super::parts::Ending;
use super::{Effect, Machine, Now, Rules};
use crate::attachment::Attachment;
use crate::client::SessionChanges;
use crate::ids::{Digest, ExecutionId, Fence, SessionId};
use crate::journal::{Entry, Record};
use crate::state::SessionState;

/// A whole journal, to be stored under a new id.
pub struct Seed {
    /// It is a draft until all but the last are stored. That one changes nothing, and is there
    /// to carry the summary.
    pub records: Vec<Record>,
    pub state: SessionState,
}

/// A journal that is being made, and the machine that adds to it.
struct Draft {
    records: Vec<Record>,
    machine: Machine,
}

/// The attachments and the commands that some records name.
#[derive(Default)]
pub struct References {
    pub attachments: BTreeSet<Digest>,
    pub commands: Vec<ExecutionId>,
}

impl References {
    pub fn add(&mut self, record: &Record) {
        let digest = |file: &Attachment| file.digest().clone();
        match &record.entry {
            Entry::Queued { content, .. } => {
                self.attachments.extend(content.attachments().map(digest))
            }
            Entry::Attached { attachments, .. } => {
                self.attachments.extend(attachments.iter().map(digest))
            }
            Entry::CommandStarted { command, .. } => {
                self.commands.push(command.execution_id.clone())
            }
            _ => {}
        }
    }
}

impl Draft {
    fn new(id: SessionId, mut records: Vec<Record>, unix_ms: u64) -> Self {
        // A fence counts the owners of one session in one store.
        records.iter_mut().for_each(|record| record.stamp.fence = Fence::default());
        let (state, now) = (SessionState::fold(id, &records), Now { unix_ms, ..Now::default() });
        Self { records, machine: Machine::idle(state, Rules::default(), Fence::default(), now) }
    }

    /// Ends whatever was running where the records stop.
    fn close(&mut self) {
        self.machine.end_turn(Ending::Interrupted);
        self.machine.lose_commands();
    }

    fn finish(self) -> Seed {
        let Self { mut records, mut machine } = self;
        let whole_at = Some(machine.state.latest.seq);
        machine.record(Entry::Updated(SessionChanges::default()));
        records.extend(machine.effects.into_iter().filter_map(|effect| match effect {
            Effect::Store(record) => Some(record),
            _ => None,
        }));
        if let Some(Record { entry: Entry::Created { origin, .. }, .. }) = records.first_mut() {
            origin.whole_at = whole_at;
        }
        machine.state.origin.whole_at = whole_at;
        Seed { records, state: machine.state }
    }
}
