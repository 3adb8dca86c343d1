//! The fold of approvals, their answers, and what is allowed for the whole session.

use std::collections::{HashMap, HashSet};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::client::{Approval, ApprovalKind, Choice, Decider, Decision, Settlement};
use crate::ids::{ApprovalId, RowId};
use crate::journal::Entry;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Approvals {
    pub pending: Vec<Approval>,
    pub settled: HashMap<ApprovalId, (Approval, Settlement)>,
    granted: HashSet<Grant>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Grant {
    Command { text: String, cwd: Option<Utf8PathBuf>, sandboxed: bool },
    Tool(String),
}

impl Grant {
    fn of(approval: &Approval) -> Option<Self> {
        let Approval { detail, cwd, sandboxed, .. } = approval;
        match &approval.tool {
            Some(tool) => Some(Self::Tool(tool.clone())),
            None => (approval.kind == ApprovalKind::Command).then(|| Self::Command {
                text: detail.clone(),
                cwd: cwd.clone(),
                sandboxed: *sandboxed,
            }),
        }
    }
}

impl Approvals {
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Asked(approval) => self.pending.push(Approval::clone(approval)),
            Entry::Settled { approval: id, answer } => {
                let asked = self.pending.extract_if(.., |asked| asked.approval_id == *id).next();
                let Some(asked) = asked else { return };
                if answer.decision == Decision::Choice(Choice::Session) {
                    self.granted.extend(Grant::of(&asked));
                }
                self.settled.insert(id.clone(), (asked, answer.clone()));
            }
            _ => {}
        }
    }

    pub fn get(&self, id: &ApprovalId) -> Option<&Approval> {
        self.pending.iter().find(|asked| asked.approval_id == *id)
    }

    /// The answer that the call in `row` has, unless its approval was closed without one.
    pub fn answer_for(&self, row: RowId) -> Option<&Settlement> {
        self.settled_for(row).map(|(_, answer)| answer)
    }

    pub fn settled_for(&self, row: RowId) -> Option<&(Approval, Settlement)> {
        let mut settled = self.settled.values();
        settled.find(|(asked, answer)| asked.row_id == Some(row) && answer.by != Decider::Closed)
    }

    pub fn is_granted(&self, approval: &Approval) -> bool {
        Grant::of(approval).is_some_and(|grant| self.granted.contains(&grant))
    }

    /// The pending ones, less the calls that a client is to run.
    pub fn for_people(&self) -> impl Iterator<Item = &Approval> {
        self.pending.iter().filter(|approval| !approval.is_for_client)
    }
}
