//! When pending approvals run out, on the clock that never goes back.

use std::time::Duration;

use crate::client::Approval;
use crate::ids::ApprovalId;
use crate::machine::time::{Moment, Now};

#[derive(Debug, Default)]
pub struct Expiries(Vec<(ApprovalId, Moment)>);

impl Expiries {
    pub fn add(&mut self, approval: &Approval, now: Now) {
        if let Some(expires_ms) = approval.expires_ms {
            let left = Duration::from_millis(expires_ms.saturating_sub(now.unix_ms));
            self.0.push((approval.approval_id.clone(), now.moment.plus(left)));
        }
    }

    pub fn remove(&mut self, approval: &ApprovalId) {
        self.0.retain(|(id, _)| id != approval);
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.0.iter().map(|(_, at)| *at).min()
    }

    pub fn first_expired(&self, now: Moment) -> Option<ApprovalId> {
        self.0.iter().find(|(_, at)| *at <= now).map(|(id, _)| id.clone())
    }
}
