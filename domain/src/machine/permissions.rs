//! What a session's tools may do unasked, from its host's rules and its own settings.

use super::parts::{Need, Phase};
use super::{Effect, Machine, Rules};
use crate::client::{
    Approval, ApprovalKind, ApprovalPolicy, Error, ErrorKind, Isolation, SessionChanges,
};
use crate::command_prefix::is_allowed;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Permissions {
    pub approvals: ApprovalPolicy,
    pub isolation: Isolation,
}

impl Rules {
    /// Those of a session with these settings. It can neither leave its host's sandbox, nor be
    /// allowed anything by a host that declines all.
    pub fn permissions(
        &self,
        approve: Option<ApprovalPolicy>,
        isolation: Option<Isolation>,
    ) -> Permissions {
        let own = approve.filter(|_| self.approvals != ApprovalPolicy::Deny);
        let approvals = own.unwrap_or(self.approvals);
        let implied = (approvals == ApprovalPolicy::Auto).then_some(Isolation::Workspace);
        Permissions {
            approvals,
            isolation: isolation.max(implied).unwrap_or_default().max(self.isolation),
        }
    }
}

impl Machine {
    pub fn permissions(&self) -> Permissions {
        let own = self.rules.permissions(self.state.approve, self.state.isolation);
        match own.approvals {
            ApprovalPolicy::Ask if self.state.origin.approvals_wait => {
                Permissions { approvals: ApprovalPolicy::Wait, ..own }
            }
            _ => own,
        }
    }

    pub(super) fn do_approvals_outlive_host(&self) -> bool {
        self.rules.lets_turns_outlive_their_host() || self.permissions().approvals.waits()
    }

    pub(super) fn can_turn_outlive_host(&self) -> bool {
        self.do_approvals_outlive_host() || !self.state.origin.client_tools.is_empty()
    }

    /// Whether the host's list allows the command. It never lets one out of the sandbox, or run in
    /// another folder, where the same words could do something else.
    pub(super) fn is_listed_command(&self, approval: &Approval) -> bool {
        let is_here = |cwd: &camino::Utf8PathBuf| {
            cwd.starts_with(&self.state.origin.cwd) && cwd.iter().all(|part| part != "..")
        };
        approval.kind == ApprovalKind::Command
            && (approval.sandboxed || self.permissions().isolation == Isolation::None)
            && approval.cwd.as_ref().is_none_or(is_here)
            && is_allowed(&self.rules.allowed_commands, &approval.detail)
    }

    /// Refuses a policy or an isolation that would not hold, and completes one that will.
    pub(super) fn prepare_permissions(
        &mut self,
        changes: &mut SessionChanges,
    ) -> Result<(), Error> {
        let SessionChanges { approve, isolation, .. } = *changes;
        if approve.is_none() && isolation.is_none() {
            return Ok(());
        }
        // A call may have been let through for its sandbox, so no change of policy takes that away.
        let before = self.permissions();
        let after = self
            .rules
            .permissions(approve.or(self.state.approve), isolation.or(Some(before.isolation)));
        let refuse = |why: String| Err(Error::new(ErrorKind::InvalidParams, why));
        if approve.is_some_and(|policy| policy != after.approvals) {
            return refuse("this host declines every approval, which no session can change".into());
        } else if isolation.is_some_and(|isolation| isolation != after.isolation) {
            let least = after.isolation.as_str();
            return refuse(format!("the host or the policy `auto` needs the isolation `{least}`"));
        }
        changes.isolation = Some(after.isolation);
        let must_ask_more = after.approvals != before.approvals
            && (before.approvals == ApprovalPolicy::Allow
                || after.approvals == ApprovalPolicy::Deny);
        if self.provider().is_sent_the_conversation()
            || !(must_ask_more || after.isolation != before.isolation)
        {
            return Ok(());
        }
        // An agent is told both when it starts.
        self.restart_provider()
    }

    /// Lets the provider go, so that its next start has the session's new settings.
    pub fn restart_provider(&mut self) -> Result<(), Error> {
        if self.phase != Phase::Idle || self.has_work() || self.state.has_running_tasks() {
            let detail = "the provider has to start again for that, and is still working";
            return Err(Error::new(ErrorKind::SessionBusy, detail).with_hint("stop it, or wait"));
        }
        let retire = self.link.retire_if_idle(Need::None, self.now.moment);
        self.effects.extend(retire.map(Effect::Provider));
        Ok(())
    }
}
