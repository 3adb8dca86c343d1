//! Leaves out of what a user is sent whatever tells of the machine: paths, endpoints and hosts.
//!
//! A cause is somebody else's free text, so none of it is kept. Its stable word is.

use camino::Utf8PathBuf;

use super::{
    Approval, Delivery, Error, ErrorKind, Event, EventKind, MessagePage, Receipt, Row, RowKind,
    RunningCommand, Settlement, Snapshot, Turn,
};
use crate::failure::Failure;
use crate::history::{Changes, Execution, Observation, Page};
use crate::notices::{COMPACTION_FAILED, TOOLS_MISSING};

/// How much is left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Concealment {
    Everything,
    /// For somebody who may run commands there, and has to know where.
    AllButFolders,
}

pub trait Conceal {
    fn conceal(&mut self, concealment: Concealment);
}

/// What a user gets in the place of `event`, unless that is fit for them as it is.
pub fn concealed_event(event: &Event, concealment: Concealment) -> Option<Event> {
    // These are the frequent and the long ones, which all subscribers should share.
    let is_plain = match &event.kind {
        EventKind::MessageDelta { .. }
        | EventKind::ReasoningDelta { .. }
        | EventKind::InputQueued(_)
        | EventKind::InputSent(_)
        | EventKind::InputAccepted(_) => true,
        EventKind::RowPut { row, .. } => row.kind != RowKind::Notice,
        _ => false,
    };
    (!is_plain).then(|| {
        let mut event = event.clone();
        event.kind.conceal(concealment);
        event
    })
}

impl Conceal for EventKind {
    fn conceal(&mut self, concealment: Concealment) {
        match self {
            Self::InputQueued(receipt)
            | Self::InputSent(receipt)
            | Self::InputAccepted(receipt)
            | Self::InputRejected(receipt)
            | Self::InputUnknown(receipt) => receipt.conceal(concealment),
            // A notice has its failure at the end, in parentheses.
            Self::TurnNotice { text, .. } => text.truncate(text.find(" (").unwrap_or(text.len())),
            Self::RowPut { row, .. } => row.conceal(concealment),
            Self::ApprovalRequest(approval) | Self::ApprovalSettled { approval, .. } => {
                approval.conceal(concealment);
            }
            Self::ExecutionStart(command) => command.conceal(concealment),
            Self::TurnComplete(turn) => turn.conceal(concealment),
            Self::TaskStart(task) => task.failure.conceal(concealment),
            Self::BackgroundComplete(result)
            | Self::BtwComplete(result)
            | Self::PreviewRestartComplete(result) => result.failure.conceal(concealment),
            Self::TurnStart { .. }
            | Self::MessageDelta { .. }
            | Self::ReasoningDelta { .. }
            | Self::ExecutionOutput(_)
            | Self::ExecutionExit { .. }
            | Self::SessionUpdated(_)
            | Self::ToolRequest(_)
            | Self::ToolSettled { .. }
            | Self::SessionDeleted {}
            | Self::AgentCommands { .. } => {}
        }
    }
}

impl Conceal for Snapshot {
    fn conceal(&mut self, concealment: Concealment) {
        (self.endpoint, self.key_origin) = (None, None);
        self.damage.fill("part of the session cannot be read".to_owned());
        self.cwd.conceal(concealment);
        self.messages.conceal(concealment);
        self.turns.conceal(concealment);
        self.submissions.conceal(concealment);
        self.approvals.conceal(concealment);
        self.tasks.iter_mut().for_each(|task| task.failure.conceal(concealment));
        self.executions.conceal(concealment);
        self.last_failure.conceal(concealment);
    }
}

impl Conceal for Error {
    fn conceal(&mut self, _: Concealment) {
        let (detail, hint) = match self.kind {
            ErrorKind::StorageUnavailable => {
                ("the storage is unavailable", "send the request again under the same id")
            }
            ErrorKind::SessionLocked => ("the session is in use elsewhere", "try again shortly"),
            _ => return,
        };
        *self = Self::new(self.kind, detail).with_hint(hint);
    }
}

impl Conceal for Failure {
    fn conceal(&mut self, _: Concealment) {
        self.cause = None;
    }
}

/// Released clients need a string there.
impl Conceal for Utf8PathBuf {
    fn conceal(&mut self, concealment: Concealment) {
        if concealment == Concealment::Everything {
            self.clear();
        }
    }
}

impl Conceal for Row {
    fn conceal(&mut self, _: Concealment) {
        for start in [COMPACTION_FAILED, TOOLS_MISSING] {
            if self.kind == RowKind::Notice && self.text.starts_with(start) {
                self.text.truncate(start.len());
            }
        }
    }
}

impl Conceal for Receipt {
    fn conceal(&mut self, concealment: Concealment) {
        if let Delivery::Rejected { failure, .. } | Delivery::Unknown { failure } = &mut self.state
        {
            failure.conceal(concealment);
        }
    }
}

impl Conceal for Approval {
    fn conceal(&mut self, concealment: Concealment) {
        self.cwd.take_if(|_| concealment == Concealment::Everything);
    }
}

impl Conceal for Observation {
    fn conceal(&mut self, concealment: Concealment) {
        for item in &mut self.items {
            item.record.conceal(concealment);
            if let Err(error) = &mut item.page {
                error.conceal(concealment);
            }
        }
    }
}

impl Conceal for super::ToolAnswer {
    fn conceal(&mut self, _: Concealment) {}
}

impl Conceal for Settlement {
    fn conceal(&mut self, _: Concealment) {}
}

/// What a command printed is part of the conversation.
impl Conceal for Page {
    fn conceal(&mut self, _: Concealment) {}
}

macro_rules! conceal_field {
    ($($type:ty: $field:ident),*) => {$(
        impl Conceal for $type {
            fn conceal(&mut self, concealment: Concealment) {
                self.$field.conceal(concealment);
            }
        }
    )*};
}

conceal_field!(Turn: failure, MessagePage: messages);
conceal_field!(RunningCommand: cwd, Execution: cwd, Changes: records);

impl<T: Conceal> Conceal for Option<T> {
    fn conceal(&mut self, concealment: Concealment) {
        self.iter_mut().for_each(|item| item.conceal(concealment));
    }
}

impl<T: Conceal> Conceal for Vec<T> {
    fn conceal(&mut self, concealment: Concealment) {
        self.iter_mut().for_each(|item| item.conceal(concealment));
    }
}
