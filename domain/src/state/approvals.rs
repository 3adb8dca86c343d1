//! The fold of approvals, their answers, and the commands allowed for the whole session.

use std::collections::{HashMap, HashSet};

use camino::Utf8PathBuf;

use crate::client::{Approval, ApprovalKind, Choice, Decision, Settlement};
use crate::ids::ApprovalId;
use crate::journal::Entry;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Approvals {
    pub pending: Vec<Approval>,
    pub settled: HashMap<ApprovalId, (Approval, Settlement)>,
    granted: HashSet<(String, Option<Utf8PathBuf>)>,
}

impl Approvals {
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Asked(approval) => self.pending.push(Approval::clone(approval)),
            Entry::Settled { approval: id, answer } => {
                let asked = self.pending.extract_if(.., |asked| asked.approval_id == *id).next();
                let Some(asked) = asked else { return };
                if answer.decision == Decision::Choice(Choice::Session) {
                    self.granted.insert((asked.detail.clone(), asked.cwd.clone()));
                }
                self.settled.insert(id.clone(), (asked, answer.clone()));
            }
            _ => {}
        }
    }

    pub fn get(&self, id: &ApprovalId) -> Option<&Approval> {
        self.pending.iter().find(|asked| asked.approval_id == *id)
    }

    pub fn is_granted(&self, approval: &Approval) -> bool {
        approval.kind == ApprovalKind::Command
            && self.granted.contains(&(approval.detail.clone(), approval.cwd.clone()))
    }
}
