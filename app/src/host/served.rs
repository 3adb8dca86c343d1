//! What a gateway needs to know of its host.

use camino::Utf8PathBuf;
use turnkeep_domain::journal::Route;

use super::Host;
use crate::{ApprovalPolicy, SessionId};

impl Host {
    pub(crate) fn route(&self) -> &Route {
        &self.shared().route
    }

    pub(crate) fn approval_policy(&self) -> ApprovalPolicy {
        self.shared().rules.approvals
    }

    /// A session's folder, if that can be had without reading its journal.
    pub(crate) async fn folder_if_owned(&self, session: &SessionId) -> Option<Utf8PathBuf> {
        if !self.shared().registry.has(session) {
            return None;
        }
        self.call(session, |machine| Ok(machine.state().origin.cwd.clone())).await.ok()
    }
}
